// How an AI SDK tool call names its card. Pages read it too, so nothing here imports the AI SDK.

import { isObject } from "./json.ts";

export interface Card {
  /** The gate's id for the call. It is the model's, unless that was used before or the gate can't take it. */
  callId: string;
  /** As first staged. A revision has another id, which `find` and `wait` lead to. */
  actionId: string;
  /** The calls of one turn share a batch, and so a card. */
  batchId: string | null;
  approvalUrl: string;
}

/** The card of a `useChat` tool part, of a result's tool call or approval request, or of a message's tool call. */
export function cardOf(part: unknown): Card | undefined {
  if (!isObject(part)) return undefined;
  if (part.toolCall) return cardOf(part.toolCall);
  const metadata = part.callProviderMetadata ?? part.providerMetadata ?? part.providerOptions;
  const card = isObject(metadata) ? metadata.countersign : undefined;
  return isObject(card) && typeof card.callId === "string" ? (card as unknown as Card) : undefined;
}
