// What the messages say about earlier calls. A browser may have written them, so they only say where to ask the gate.

import type { ModelMessage } from "ai";

import { cardOf } from "../card.ts";
import type { Prompt } from "./middleware.ts";

export interface PastCall {
  toolCallId: string;
  toolName: string;
  input: unknown;
  /** At the gate. Only its card says: the model's id may also be that of a call which the messages no longer hold. */
  callId: string | undefined;
  /** The index of its message. */
  at: number;
  /** Whether the model has had a turn since. */
  isOld: boolean;
  answer?: { approved: boolean; reason?: string; at: number };
  result?: { output: { type: string; reason?: string } };
}

/** In the model's order. As in the AI SDK, an answer or a result is for the latest call with its id. */
export function callsIn(messages: ModelMessage[] | Prompt): PastCall[] {
  const lastTurn = messages.findLastIndex(({ role }) => role === "assistant");
  const calls: PastCall[] = [];
  const latest = new Map<string | undefined, PastCall>();
  const requested = new Map<string, string>();
  for (const [at, { content }] of messages.entries()) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call" && !part.providerExecuted) {
        const { toolCallId, toolName, input } = part;
        calls.push({ toolCallId, toolName, input, callId: cardOf(part)?.callId, at, isOld: at < lastTurn });
        latest.set(toolCallId, calls.at(-1)!);
      } else if (part.type === "tool-approval-request") {
        requested.set(part.approvalId, part.toolCallId);
      } else if (part.type === "tool-approval-response") {
        const call = latest.get(requested.get(part.approvalId));
        if (call && call.answer?.at !== at) call.answer = { approved: part.approved, reason: part.reason, at };
      } else if (part.type === "tool-result") {
        const call = latest.get(part.toolCallId);
        if (call) call.result = part;
      }
    }
  }
  return calls;
}
