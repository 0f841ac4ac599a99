// A denial in the AI SDK, carried to the gate.

import { type Client, hasEnded } from "../client.ts";
import { PATIENCE_SECONDS, patiently } from "../connection.ts";
import { hasCode } from "../errors.ts";
import { refuse } from "../runtime.ts";
import type { Action, Outcome } from "../types.ts";
import type { Conversation } from "./staging.ts";

export interface Denial {
  callId: string;
  reason?: string;
}

export function find({ gate, conversationId }: Conversation, callId: string, signal?: AbortSignal) {
  return patiently(PATIENCE_SECONDS, () => gate.find(conversationId, callId, { signal }), signal);
}

/** Whether an earlier denial still has something to end. It doesn't cover what a person staged again after an end. */
export async function isStillDeniable(gate: Client, action: Action, signal?: AbortSignal) {
  if (action.status !== "pending" && !action.claimable) return false;
  while (action.origin) {
    action = await gate.get(action.origin.actionId, { signal });
    if (!action.supersededBy) return false;
  }
  return true;
}

/** Cancels the call's action if it is pending, and with it the rest of its batch. */
export async function cancelIfPending(conversation: Conversation, denial: Denial, signal?: AbortSignal) {
  const { gate } = conversation;
  const options = { reason: denial.reason?.slice(0, 250).toWellFormed().replaceAll("\0", "") || undefined, signal };
  for (let tried: string | undefined; ;) {
    const action = await find(conversation, denial.callId, signal);
    if (action?.status !== "pending" || action.id === tried) return action;
    tried = action.id;
    const { id, batchId } = action;
    const cancel = (): Promise<unknown> => (batchId ? gate.cancelBatch(batchId, options) : gate.cancel(id, options));
    try {
      await patiently(PATIENCE_SECONDS, cancel, signal);
    } catch (error) {
      // A person decided or revised it meanwhile.
      if (!hasCode(error, "invalid_status", "expired")) throw error;
    }
  }
}

/** Ends the call's action unwritten, unless it is too late for that. Undefined if there is no such action. */
export async function deny(
  conversation: Conversation,
  denial: Denial,
  signal?: AbortSignal,
): Promise<Outcome | undefined> {
  const { gate } = conversation;
  const action = await cancelIfPending(conversation, denial, signal);
  if (!action) return undefined;
  if (action.status === "pending" || hasEnded(action)) return gate.wait(action.id, { timeoutSeconds: 0, signal });
  const outcome = await gate.wait(action.id, { untilClaimable: true, signal });
  if (!outcome.pendingAction.claimable) return outcome;
  const why = { code: "declined", message: denial.reason || "the user denied the call" };
  return (await refuse(gate, outcome.pendingAction, why)) ?? gate.wait(action.id, { signal });
}
