// What the messages say about earlier calls. A browser may have written them, so they only say where to ask the gate.

import type { ModelMessage, ToolResultPart } from "ai";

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
  answer?: { approved: boolean; reason?: string; at: number; isOld: boolean };
  approvalId?: string;
  /** A call that was answered more than once has several. The last counts. */
  results: { part: ToolResultPart; at: number }[];
}

/** In the model's order. As in the AI SDK, a result is for the latest call with its id. */
export function callsIn(messages: ModelMessage[] | Prompt): PastCall[] {
  const lastTurn = messages.findLastIndex(({ role }) => role === "assistant");
  const calls: PastCall[] = [];
  const latest = new Map<string, PastCall>();
  for (const [at, { content }] of messages.entries()) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call" && !part.providerExecuted) {
        const { toolCallId, toolName, input } = part;
        calls.push({
          toolCallId,
          toolName,
          input,
          callId: cardOf(part)?.callId,
          at,
          isOld: at < lastTurn,
          results: [],
        });
        latest.set(toolCallId, calls.at(-1)!);
      } else if (part.type === "tool-approval-request") {
        const call = latest.get(part.toolCallId);
        if (call) call.approvalId = part.approvalId;
      } else if (part.type === "tool-approval-response") {
        const call = calls.findLast(({ approvalId }) => approvalId === part.approvalId);
        const { approved, reason } = part;
        if (call && call.answer?.at !== at) call.answer = { approved, reason, at, isOld: at < lastTurn };
      } else if (part.type === "tool-result") {
        latest.get(part.toolCallId)?.results.push({ part: part as ToolResultPart, at });
      }
    }
  }
  return calls;
}

/** The result that counts. One that precedes the call's last answer is out of date. */
export function storedOutput({ results, answer }: PastCall) {
  return results.findLast(({ at }) => at >= (answer?.at ?? 0))?.part.output;
}

/** Follows a late answer, since a model needs something to reply to. It is in the user's role, so it holds no data. */
const LATE_ANSWER: ModelMessage = {
  role: "user",
  content: "(An earlier call has now been answered. Its result above is up to date.)",
};

/**
 * Gives each of these calls this one result, in its own turn, which is the only place where a model takes it.
 * Their answers go, as they have been dealt with.
 */
export function withResults<Message extends ModelMessage | Prompt[number]>(
  messages: Message[],
  outputs: Map<PastCall, ToolResultPart["output"]>,
): Message[] {
  /** The last of the tool messages that follow this message. */
  function endOfTurn(at: number) {
    while (messages[at + 1]?.role === "tool") at++;
    return at;
  }

  const answered = new Set([...outputs.keys()].map(({ approvalId }) => approvalId));
  const replaced = new Map<unknown, ToolResultPart[]>();
  const added = new Map<number, ToolResultPart[]>();
  const lateAnswers = new Set<number>();
  for (const [{ at, toolCallId, toolName, answer, results }, output] of outputs) {
    const end = endOfTurn(at);
    for (const { part } of results) replaced.set(part, []);
    const [first] = results;
    if (first && first.at <= end) replaced.set(first.part, [{ ...first.part, output }]);
    else added.set(at, [...(added.get(at) ?? []), { type: "tool-result", toolCallId, toolName, output }]);
    if (answer && answer.at > end) lateAnswers.add(endOfTurn(answer.at));
  }
  const rewritten = (part: { type: string; approvalId?: string }) =>
    part.approvalId && answered.has(part.approvalId) ? [] : (replaced.get(part) ?? part);
  return messages.flatMap((message, at) => [
    message.role === "tool" ? { ...message, content: message.content.flatMap<unknown>(rewritten) } : message,
    ...(added.has(at) ? [{ role: "tool", content: added.get(at) }] : []),
    ...(lateAnswers.has(at) ? [LATE_ANSWER] : []),
  ]) as Message[];
}
