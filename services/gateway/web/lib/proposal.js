// An action or a batch in one shape, and where it stands.

import { request } from "./api.js";
import { counted } from "./text.js";

/** @import { Action, Address, Proposal, Tone } from "./types.js" */

/** @param {Address} address */
export function pathOf({ kind, id }) {
  return `/${kind}/${encodeURIComponent(id)}`;
}

/**
 * @param {Action} action
 * @returns {Proposal}
 */
export function proposalOf(action) {
  return { kind: "actions", id: action.id, title: action.intent.label, isPlan: false, actions: [action] };
}

/**
 * A batch's call is decided with its batch, so its id leads there.
 * @param {Address} address
 * @returns {Promise<Proposal>}
 */
export async function loadProposal(address) {
  const found = await request("GET", pathOf(address));
  if (address.kind === "actions") {
    return found.batchId ? loadProposal({ kind: "batches", id: found.batchId }) : proposalOf(found);
  }
  const title = found.title ?? `Batch of ${counted(found.actions.length, "call")}`;
  return { kind: "batches", id: found.id, title, isPlan: found.writeGate === "plan-reviewed", actions: found.actions };
}

/**
 * @param {Proposal} proposal
 * @returns {Address | undefined}
 */
export function successorOf({ kind, actions: [{ supersededBy }] }) {
  return supersededBy ? { kind, id: supersededBy } : undefined;
}

/**
 * The status that speaks for all the calls.
 * @param {Action[]} actions
 */
export function statusOf(actions) {
  const telling = /** @type {const} */ (["pending", "executing", "failed", "confirmed", "expired"]);
  return telling.find((status) => actions.some((action) => action.status === status)) ?? "cancelled";
}

/** @param {Action[]} actions */
export function hasEnded(actions) {
  return !["pending", "executing"].includes(statusOf(actions));
}

/**
 * Approved, and it gets no further until the agent's runtime claims a call.
 * @param {Action[]} actions
 */
export function awaitsAgent(actions) {
  return actions.find((action) => action.runsInRuntime && action.status === "executing")?.awaitsRuntime ?? false;
}

/**
 * @param {Action[]} actions
 * @returns {{label: string, tone: Tone}}
 */
export function standingOf(actions) {
  const status = statusOf(actions);
  if (status === "pending") return { label: "Pending", tone: "info" };
  if (awaitsAgent(actions)) return { label: "Waiting for the agent", tone: "info" };
  if (status === "executing") return { label: "Running", tone: "info" };
  if (status === "expired") return { label: "Expired", tone: "neutral" };
  if (status === "cancelled") return { label: actions[0].supersededBy ? "Replaced" : "Cancelled", tone: "neutral" };
  if (actions.some(isInDoubt)) return { label: "Outcome unknown", tone: "bad" };
  if (!actions.some((action) => action.status === "confirmed")) return { label: "Failed", tone: "bad" };
  if (actions.some((action) => action.undoneRecordCount)) {
    const isAllUndone = actions.every((action) => action.status !== "confirmed" || isUndone(action));
    return isAllUndone ? { label: "Undone", tone: "neutral" } : { label: "Partly undone", tone: "warn" };
  }
  const isWhole = actions.every(
    ({ status, failedRecords, origin }) =>
      status === "confirmed" && failedRecords.length === 0 && !origin?.notUndoneCount,
  );
  return isWhole ? { label: "Done", tone: "good" } : { label: "Partly done", tone: "warn" };
}

/**
 * Where one call of a batch stands. One that was left out, or never had its turn, has not failed.
 * @param {Action} call
 * @param {Proposal} batch
 * @returns {{label: string, tone: Tone}}
 */
export function callStanding(call, { actions }) {
  if (isDeclined(call)) return { label: "Left out", tone: "neutral" };
  const current = actions.find(({ status }) => status === "executing");
  if (call.status === "executing" && call !== current) return { label: "Waits its turn", tone: "neutral" };
  return neverRan(call) ? { label: "Not run", tone: "neutral" } : standingOf([call]);
}

/** @param {Action} call */
export function isDeclined({ approvals }) {
  return approvals.some((approval) => approval.callDeclined);
}

/** @param {Action} call */
export function neverRan(call) {
  return call.executionResult?.error?.code === "earlier_call_failed";
}

/** @param {Action} action */
export function wasNeverClaimed(action) {
  return action.executionResult?.error?.code === "never_claimed";
}

/** @param {Action} action */
export function wentStale({ executionResult, failedRecords }) {
  const failures = [executionResult?.error, ...failedRecords.map(({ error }) => error)];
  return failures.some((failure) => failure?.code === "stale_version");
}

/** @param {Action} action */
export function writtenIds({ status, records, failedRecords }) {
  const unwritten = new Set(failedRecords.map(({ recordId }) => recordId));
  return status === "confirmed" ? records.map(({ recordId }) => recordId).filter((id) => !unwritten.has(id)) : [];
}

/** @param {Action} action */
export function isUndone(action) {
  const { undoneRecordCount = 0 } = action;
  return undoneRecordCount > 0 && undoneRecordCount >= writtenIds(action).length;
}

/**
 * Whether an action that was staged from this one has run, or still may. A third could then write twice.
 * @param {Action} action
 */
export function standsRestaged({ restaged }) {
  return ["pending", "executing", "confirmed"].includes(restaged?.status ?? "");
}

/** @param {Action} action */
export function isInDoubt(action) {
  return action.executionResult?.error?.code === "outcome_unknown";
}

/**
 * Whether the gate can't know what the tool does, as its headline may say. Any records are then only a preview.
 * @param {Action} action
 */
export function isOpaque({ intent, records, runsInRuntime }) {
  return runsInRuntime || records.length === 0 || intent.label.startsWith("Run ");
}

/** @param {Action} action */
export function isDangerous(action) {
  return action.tier === "danger";
}

/**
 * Changes whenever the standing or the approvals do.
 * @param {Proposal} proposal
 */
export function progressOf({ actions }) {
  return actions
    .map((action) => [
      action.id,
      action.status,
      action.awaitsRuntime,
      action.approvals.length,
      action.undoneRecordCount,
    ])
    .join();
}
