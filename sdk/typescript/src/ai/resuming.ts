// How a paused call ends. The gate is asked, whatever the messages say.

import type { ModelMessage, Tool } from "ai";

import { type Client, hasEnded } from "../client.ts";
import { PATIENCE_SECONDS, patiently } from "../connection.ts";
import { finish } from "../runtime.ts";
import type { Action } from "../types.ts";
import { cancelIfPending, deny, find } from "./denials.ts";
import { callsIn, type PastCall, storedOutput } from "./history.ts";
import type { Prompt } from "./middleware.ts";
import { cardLost, neverStaged, resultOf } from "./result.ts";
import type { Conversation } from "./staging.ts";
import { asRuntimeTool, type ExecuteOptions } from "./tools.ts";

export interface Scope extends Conversation {
  gating: object;
  /** The gated tools, by the model's name for each. `key` is the app's, and `toolName` the gate's. */
  writes: Map<string, { key: string; tool: Tool; toolName: string }>;
}

/** How long a call waits behind one that nobody claims, as when the messages have lost that one. */
const UNCLAIMED_SECONDS = 15;

/** A call that has a card counts even if its tool has gone since, as when the agent was made read-only. */
export function writesIn({ writes }: Scope, messages: ModelMessage[] | Prompt): PastCall[] {
  return callsIn(messages).filter(({ callId, toolName }) => callId !== undefined || writes.has(toolName));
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
  if (action?.toolName !== toolName) return neverStaged();
  const current = await gate.wait(action.id, { timeoutSeconds: 0, signal });
  const { id, status } = current.pendingAction;
  if (status !== "executing" || (await isHeldUp(gate, current.pendingAction, signal))) return resultOf(current);
  const runtime = asRuntimeTool(key, tool, gating, given);
  return resultOf(await (runtime ? finish(gate, runtime, id, { signal }) : gate.wait(id, { signal })));
}

/** Concludes one of `calls`, after the denials in its turn. */
export async function resume(scope: Scope, call: PastCall, calls: PastCall[], given: ExecuteOptions) {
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
export const isResumed = (call: PastCall, messages: ModelMessage[]) =>
  Boolean(call.answer?.approved && call.answer.at === messages.length - 1 && !storedOutput(call));

/** `resume` from `execute`. Earlier calls of the turn that the AI SDK passed over can't wait for `withTrueResults`. */
export async function resumeInOrder(scope: Scope, call: PastCall, calls: PastCall[], given: ExecuteOptions) {
  for (const earlier of calls.slice(0, calls.indexOf(call))) {
    const { at, toolCallId, toolName, answer } = earlier;
    const write = scope.writes.get(toolName);
    const isPassedOver = answer?.approved !== false && !storedOutput(earlier) && !isResumed(earlier, given.messages);
    if (at !== call.at || !write || !isPassedOver) continue;
    // `execute` is given no other tool's context, and a function gets one even if it has no `contextSchema`.
    if (toolName !== call.toolName && asRuntimeTool(write.key, write.tool, scope.gating)) break;
    await resume(scope, earlier, calls, { ...given, toolCallId });
  }
  return resume(scope, call, calls, given);
}
