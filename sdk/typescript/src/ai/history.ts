// What the messages say about paused calls. A browser may have written them, so they only say where to ask the gate.

import type { ModelMessage } from "ai";

import { cardOf } from "../card.ts";
import type { Prompt } from "./middleware.ts";

export interface Answer {
  toolCallId: string;
  toolName: string;
  /** At the gate. Undefined if the messages have lost it. */
  callId: string | undefined;
  approved: boolean;
  reason?: string;
}

interface CallPart {
  toolCallId: string;
  toolName: string;
}

/** The approval responses that this run resumes from, in the model's order. */
export function answersIn(messages: ModelMessage[]): Answer[] {
  const last = messages.at(-1);
  if (last?.role !== "tool") return [];
  const parts = messages.flatMap(({ role, content }) =>
    role === "assistant" && Array.isArray(content) ? content : [],
  );
  const requests = parts.filter((part) => part.type === "tool-approval-request");
  const responses = new Map<string | undefined, { approved: boolean; reason?: string }>();
  for (const part of last.content) {
    if (part.type !== "tool-approval-response") continue;
    const toolCallId = requests.findLast(({ approvalId }) => approvalId === part.approvalId)?.toolCallId;
    if (!responses.has(toolCallId)) responses.set(toolCallId, { approved: part.approved, reason: part.reason });
  }
  for (const part of last.content) {
    // The AI SDK doesn't run a call that has its result.
    if (part.type === "tool-result" && responses.get(part.toolCallId)?.approved) responses.delete(part.toolCallId);
  }
  return latest(parts.filter((part) => part.type === "tool-call")).flatMap((call) => {
    const response = responses.get(call.toolCallId);
    return response ? [{ ...call, ...response }] : [];
  });
}

/** The denials that the model is about to hear of, each with the part that tells it. */
export function denialsIn(prompt: Prompt) {
  const calls = prompt.flatMap(({ role, content }) => (role === "assistant" ? content : []));
  const known = latest(calls.filter((part) => part.type === "tool-call"));
  const unheard = prompt.slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1);
  return unheard
    .flatMap(({ role, content }) => (role === "tool" ? content : []))
    .flatMap((part) => {
      if (part.type !== "tool-result" || part.output.type !== "execution-denied") return [];
      const call = known.find(({ toolCallId }) => toolCallId === part.toolCallId);
      return call ? [{ ...call, reason: part.output.reason, part }] : [];
    });
}

/** The last call under each of the model's ids. */
function latest(calls: CallPart[]) {
  const byId = new Map<string, Pick<Answer, "toolCallId" | "toolName" | "callId">>();
  for (const call of calls) {
    const { toolCallId, toolName } = call;
    const wasUsedBefore = byId.delete(toolCallId);
    // Without its card, a reused id would lead to an earlier turn's action.
    byId.set(toolCallId, {
      toolCallId,
      toolName,
      callId: cardOf(call)?.callId ?? (wasUsedBefore ? undefined : toolCallId),
    });
  }
  return [...byId.values()];
}
