// How a paused call ends, and how the model hears of it. The gate is asked, whatever the messages say.

import type { ModelMessage, Tool, ToolModelMessage, ToolResultPart } from "ai";

import { type Client, hasEnded } from "../client.ts";
import { PATIENCE_SECONDS, patiently } from "../connection.ts";
import { finish } from "../runtime.ts";
import type { Action } from "../types.ts";
import { cancelIfPending, deny, find } from "./denials.ts";
import { callsIn, type PastCall } from "./history.ts";
import type { Prompt } from "./middleware.ts";
import { forModel, type GatedResult, refused, resultOf, unknown } from "./result.ts";
import type { Conversation } from "./staging.ts";
import { asRuntimeTool, type ExecuteOptions, validated } from "./tools.ts";

export interface Scope extends Conversation {
  gating: object;
  /** The gated tools, by the model's name for each. `key` is the app's, and `toolName` the gate's. */
  writes: Map<string, { key: string; tool: Tool; toolName: string }>;
}

export interface Step {
  messages: ModelMessage[];
  toolsContext?: unknown;
}

export const NEVER_STAGED =
  "This call never reached the gate, so nobody approved it and nothing was written. Call again if it is still wanted.";

/** How long a call waits behind one that nobody claims, as when the messages have lost that one. */
const UNCLAIMED_SECONDS = 15;

const cardLost = () => unknown(new Error("the messages have lost this call's card, which is in its providerOptions"));

export function writesIn({ writes }: Scope, messages: ModelMessage[] | Prompt): PastCall[] {
  return callsIn(messages).filter(({ toolName }) => writes.has(toolName));
}

/** Waits for the earlier calls of the action's batch. True if nobody claims one of them. */
async function isHeldUp(gate: Client, { id, batchId }: Action, signal?: AbortSignal) {
  if (!batchId) return false;
  for (let wasDue: string | undefined; ;) {
    const { actions } = await patiently(PATIENCE_SECONDS, () => gate.getBatch(batchId, { signal }), signal);
    const due = actions.find(({ claimable }) => claimable)?.id;
    if (due && due === wasDue) return true;
    wasDue = due;
    const { pendingAction } = await gate.wait(id, { untilClaimable: true, timeoutSeconds: UNCLAIMED_SECONDS, signal });
    if (pendingAction.claimable || hasEnded(pendingAction)) return false;
  }
}

/** Runs the call, or waits for whoever does, if the gate has approved it. */
export async function conclude(scope: Scope, modelName: string, callId: string, given: ExecuteOptions) {
  const { gate, writes, gating } = scope;
  const { key, tool, toolName } = writes.get(modelName)!;
  const signal = given.abortSignal;
  const action = await find(scope, callId, signal);
  if (action?.toolName !== toolName) return refused(NEVER_STAGED);
  const current = await gate.wait(action.id, { timeoutSeconds: 0, signal });
  const { id, status } = current.pendingAction;
  if (status !== "executing" || (await isHeldUp(gate, current.pendingAction, signal))) return resultOf(current);
  const runtime = asRuntimeTool(key, tool, gating, given);
  return resultOf(await (runtime ? finish(gate, runtime, id, { signal }) : gate.wait(id, { signal })));
}

/** Concludes one of `calls`, after the denials in its turn. */
async function resume(scope: Scope, call: PastCall, calls: PastCall[], given: ExecuteOptions) {
  if (call.callId === undefined) return cardLost();
  // A denial cancels a pending batch whole. In an approved one, this call can't run until those before it have ended.
  // That wait has no bound of its own: a denied call that is left unclaimed could be run by a worker.
  for (const [index, { at, callId, answer }] of calls.entries()) {
    if (at !== call.at || callId === undefined || answer?.approved !== false) continue;
    const carry = index < calls.indexOf(call) ? deny : cancelIfPending;
    await carry(scope, { callId, reason: answer.reason }, given.abortSignal);
  }
  return conclude(scope, call.toolName, call.callId, given);
}

/** Whether the AI SDK calls `execute` for it, which it does only for approvals in the last message. */
export const isResumed = ({ answer, result }: PastCall, messages: ModelMessage[]) =>
  Boolean(answer?.approved && answer.at === messages.length - 1 && !result);

/** `resume` from `execute`. Earlier calls of the turn that the AI SDK passed over can't wait for `withMissingResults`. */
export async function resumeInOrder(scope: Scope, call: PastCall, calls: PastCall[], given: ExecuteOptions) {
  for (const earlier of calls.slice(0, calls.indexOf(call))) {
    const { at, toolCallId, toolName, answer, result } = earlier;
    if (at !== call.at || result || answer?.approved === false || isResumed(earlier, given.messages)) continue;
    const { key, tool } = scope.writes.get(toolName)!;
    // `execute` is given no other tool's context, and a function gets one even if it has no `contextSchema`.
    if (toolName !== call.toolName && asRuntimeTool(key, tool, scope.gating)) break;
    await resume(scope, earlier, calls, { ...given, toolCallId });
  }
  return resume(scope, call, calls, given);
}

/** How a call stands. It changes nothing, and doesn't hold the chat up for an outage. */
async function look({ gate, conversationId }: Scope, { callId }: PastCall, signal?: AbortSignal) {
  const action = callId ? await gate.find(conversationId, callId, { signal }) : undefined;
  return action && resultOf(await gate.wait(action.id, { timeoutSeconds: 0, signal }));
}

/**
 * The AI SDK resumes only from answers in the last message, and throws on a call that has no result.
 * So this gives one to each write that a later message passed over. No history keeps it, so every request asks again.
 */
export async function withMissingResults(scope: Scope, { messages, toolsContext }: Step) {
  const calls = writesIn(scope, messages);

  async function outputOf(call: PastCall): Promise<ToolResultPart["output"]> {
    const { toolCallId, toolName, input, answer } = call;
    if (answer?.approved === false) return { type: "execution-denied", reason: answer.reason };
    const { tool } = scope.writes.get(toolName)!;
    const run = async () => {
      const context = await validated(tool.contextSchema, (toolsContext as Record<string, unknown>)?.[toolName]);
      return resume(scope, call, calls, { toolCallId, messages, context });
    };
    const output = (await (call.isOld ? look(scope, call) : run()).catch(unknown)) ?? cardLost();
    return forModel(tool)({ toolCallId, input, output });
  }

  const added = new Map<number, ToolModelMessage>();
  for (const call of calls.filter(({ result }) => !result)) {
    const { at, toolCallId, toolName } = call;
    const part = { type: "tool-result", toolCallId, toolName, output: await outputOf(call) } as const;
    added.set(at, { role: "tool", content: [...(added.get(at)?.content ?? []), part] });
  }
  if (!added.size) return undefined;
  return { messages: messages.flatMap((message, at) => (added.has(at) ? [message, added.get(at)!] : [message])) };
}

/**
 * The AI SDK calls no tool for a denial, and keeps its own word for it, though it may have come too late.
 * So this carries each new one to the gate, and in every request puts the gate's word in place of the AI SDK's.
 */
export async function withTrueResults(scope: Scope, prompt: Prompt, signal?: AbortSignal): Promise<Prompt> {
  async function truthOf(call: PastCall): Promise<GatedResult | undefined> {
    const { type, reason } = call.result?.output ?? {};
    if (type === "execution-denied" && !call.isOld) {
      if (call.callId === undefined) return cardLost();
      const outcome = await deny(scope, { callId: call.callId, reason }, signal);
      return outcome && resultOf(outcome);
    }
    // A page stores a denial as an error, and a gated tool gives none of its own.
    return type === "execution-denied" || type === "error-text" ? look(scope, call, signal) : undefined;
  }

  const told = new Map<unknown, object>();
  const correct = async (call: PastCall) => {
    const truth = await truthOf(call).catch(unknown);
    if (truth) told.set(call.result, { ...call.result, output: { type: "text", value: truth.modelMessage } });
  };
  await Promise.all(writesIn(scope, prompt).map(correct));
  return prompt.map((message) =>
    message.role === "tool" ? { ...message, content: message.content.map((part) => told.get(part) ?? part) } : message,
  ) as Prompt;
}
