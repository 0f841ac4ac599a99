// What confirming would send, how the button says it, and what is still lacking.

import { deletes, isChange, recordsTo } from "../lib/change.js";
import { counted, grouped } from "../lib/text.js";
import { canPickRecords, declinedRecordIds } from "./selection.js";

/** @import { Action, Proposal, RecordChange } from "../lib/types.js" */
/** @import { Selection } from "./selection.js" */
/** @typedef {{body: {recordIds?: string[], approvedCallIds?: unknown[]}, label: string, lack?: string}} Confirmation */

/**
 * @param {Proposal} proposal
 * @param {Selection} selection
 * @returns {Confirmation}
 */
export function confirmation(proposal, selection) {
  return proposal.kind === "actions" ? ofRecords(proposal.actions[0], selection) : ofCalls(proposal, selection);
}

/**
 * @param {Proposal} proposal
 * @param {Selection} selection
 */
function ofCalls({ isPlan, actions }, selection) {
  const ticked = actions.filter((call) => selection.hasCall(call, isPlan));
  const body = { approvedCallIds: ticked.map((call) => call.callId) };
  const warning = ticked.some(deletes) ? ", with deletes" : "";
  if (!isPlan) {
    const label = `Confirm ${portion(ticked.length, actions.length, "call")}${warning}`;
    return { body, label, lack: lackOf(ticked, "call") };
  }
  const unticked = actions.flatMap((call, index) => (ticked.includes(call) ? [] : [`step ${index + 1}`]));
  const lack = unticked.length > 0 ? `A plan runs whole. Tick ${unticked.join(", ")} to confirm it.` : undefined;
  return { body, label: `Confirm plan${warning}`, lack };
}

/**
 * @param {Action} action
 * @param {Selection} selection
 */
function ofRecords(action, selection) {
  const { records } = action;
  const noun = isChange(action) ? "row" : "record";
  const toDelete = recordsTo(action, "delete");
  if (!canPickRecords(action)) {
    const hasLeftOut = records.some((record) => !selection.hasRecord(action, record));
    const lack = hasLeftOut ? "Put back what was left out, or revise or cancel this." : undefined;
    const deleting =
      isChange(action) || toDelete.length > 1 ? `and delete ${counted(toDelete.length, noun)}` : "delete";
    return { body: {}, label: deletes(action) ? `Confirm ${deleting}` : "Confirm", lack };
  }
  const declined = declinedRecordIds(action);
  const isTicked = (/** @type {RecordChange} */ record) =>
    selection.hasRecord(action, record) && !declined.has(record.recordId);
  const recordIds = records.filter(isTicked).map((record) => record.recordId);
  const body = recordIds.length < records.length ? { recordIds } : {};
  const ticked = portion(recordIds.length, records.length, noun);
  const deleted = toDelete.filter(isTicked).length;
  const label =
    toDelete.length === records.length
      ? `Confirm and delete ${ticked}`
      : `Confirm ${ticked}${deleted > 0 ? ` and delete ${grouped(deleted)} of them` : ""}`;
  return { body, label, lack: lackOf(recordIds, noun) };
}

/**
 * @param {number} ticked
 * @param {number} total
 * @param {string} noun
 */
function portion(ticked, total, noun) {
  return `${ticked < total ? `${grouped(ticked)} of ` : ""}${counted(total, noun)}`;
}

/**
 * @param {unknown[]} ticked
 * @param {string} noun
 */
function lackOf(ticked, noun) {
  return ticked.length === 0 ? `Tick at least one ${noun}, or cancel.` : undefined;
}
