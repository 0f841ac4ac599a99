// What a card must say that isn't in its actions: it is in their history, or in the action that one of them repeats.

import { codeOf, request } from "../lib/api.js";
import { isInDoubt, progressOf, statusOf } from "../lib/proposal.js";

/** @import { Action, Detailed, HistoryEntry, Proposal } from "../lib/types.js" */

/**
 * @param {string} actionId
 * @returns {Promise<HistoryEntry[]>}
 */
export async function loadHistory(actionId) {
  return (await request("GET", `/actions/${actionId}/history`)).entries;
}

/**
 * @param {Proposal} proposal
 * @returns {Promise<Detailed>}
 */
export async function withBackground(proposal) {
  const { actions } = proposal;
  /** @type {Detailed} */
  const detailed = { ...proposal, findings: new Map(), repeated: new Map() };
  /** @param {string} id */
  const loadFinding = async (id) => {
    const finding = (await loadHistory(id)).findLast(({ step }) => step === "checked");
    if (finding) detailed.findings.set(id, finding);
  };
  /** @param {Action} action */
  const loadRepeated = async ({ repeat, repeatOf: id }) => {
    if (!id) return;
    if (repeat?.errorCode === "outcome_unknown") await loadFinding(id);
    else if (repeat?.status === "confirmed") detailed.repeated.set(id, await request("GET", `/actions/${id}`));
  };
  // A refusal is noted on every call of a batch, so the first speaks for all.
  const loadRefusal = async () => {
    const last = (await loadHistory(actions[0].id)).findLast(({ step }) => ["refused", "endorsed"].includes(step));
    if (last?.reason?.startsWith("stale_version: ")) detailed.staleRefusal = last;
  };
  await Promise.all([
    statusOf(actions) === "pending" && loadRefusal(),
    ...actions.filter(isInDoubt).map(({ id }) => loadFinding(id)),
    ...actions.map((action) => loadRepeated(action).catch(unlessHidden)),
  ]);
  return detailed;
}

/** @param {unknown} error An earlier action may have been pruned, or not be this person's to see. */
function unlessHidden(error) {
  if (codeOf(error) !== "pending_action_not_found") throw error;
}

/**
 * All that can change about a proposal, but for its ticks and a refusal.
 * @param {Detailed} proposal
 */
export function stateOf(proposal) {
  const { actions, findings, repeated } = proposal;
  return JSON.stringify([
    progressOf(proposal),
    actions.map(({ restaged, undo, approvalRule }) => [restaged, undo, approvalRule]),
    actions.map(({ id, repeatOf }) => [findings.get(id), findings.get(repeatOf ?? "")]),
    actions.map(({ repeatOf }) => repeated.get(repeatOf ?? "")?.undoneRecordCount),
  ]);
}

/** @param {Action} action */
export function ticksOf({ leftOutRecordIds, callLeftOut }) {
  return JSON.stringify([leftOutRecordIds ?? [], callLeftOut ?? false]);
}

/** @param {HistoryEntry} finding */
export function wasWritten({ detail }) {
  return /** @type {{written?: boolean} | null} */ (detail)?.written === true;
}
