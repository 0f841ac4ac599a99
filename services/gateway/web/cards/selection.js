// The person's ticks. They live apart from the table, so paging and live updates leave them alone.

import { deletes, isChange, recordsTo } from "../lib/change.js";
import { isDangerous } from "../lib/proposal.js";
import { counted, grouped } from "../lib/text.js";

/** @import { Action, Proposal, RecordChange } from "../lib/types.js" */

export class Selection extends EventTarget {
  /** @type {Set<string>} */
  #untickedRecordIds = new Set();
  /** @type {Map<string | null, boolean>} */
  #callTicks = new Map();

  /**
   * What the person left out stays out of a newer version. What they ticked by hand, they must tick again.
   * @param {Proposal} earlier
   * @param {Proposal} newer A batch's successor has the same calls in the same order, under other ids.
   */
  carryOver(earlier, newer) {
    const leftOut = newer.actions.filter((_, index) => this.#callTicks.get(earlier.actions[index]?.callId) === false);
    this.#callTicks = new Map(leftOut.map(({ callId }) => [callId, false]));
  }

  /** @param {RecordChange} record */
  hasRecord({ recordId }) {
    return !this.#untickedRecordIds.has(recordId);
  }

  /**
   * @param {RecordChange[]} records
   * @param {boolean} isTicked
   */
  tickRecords(records, isTicked) {
    for (const { recordId } of records) this.#untickedRecordIds[isTicked ? "delete" : "add"](recordId);
    this.dispatchEvent(new Event("change"));
  }

  /**
   * A dangerous call starts unticked, as does any that a plan must name. One that was left out stays out.
   * @param {Action} call
   * @param {boolean} isPlan
   */
  hasCall(call, isPlan) {
    if (isDeclined(call)) return false;
    return this.#callTicks.get(call.callId) ?? !(isDangerous(call) || (isPlan && call.approvedByName));
  }

  /**
   * @param {Action} call
   * @param {boolean} isTicked
   */
  tickCall(call, isTicked) {
    this.#callTicks.set(call.callId, isTicked);
    this.dispatchEvent(new Event("change"));
  }

  /**
   * What confirming would send, how the button says it, and what is still lacking.
   * @param {Proposal} proposal
   * @returns {{body: object, label: string, lack?: string}}
   */
  confirmation({ kind, isPlan, actions }) {
    if (kind === "actions") return this.#ofRecords(actions[0]);
    const ticked = actions.filter((call) => this.hasCall(call, isPlan));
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

  /** @param {Action} action */
  #ofRecords(action) {
    const { records } = action;
    const noun = isChange(action) ? "row" : "record";
    const toDelete = recordsTo(action, "delete");
    if (!canPickRecords(action)) {
      if (!deletes(action)) return { body: {}, label: "Confirm" };
      return {
        body: {},
        label: isChange(action) ? `Confirm and delete ${counted(toDelete.length, noun)}` : "Confirm delete",
      };
    }
    const declined = declinedRecordIds(action);
    const isTicked = (/** @type {RecordChange} */ record) => this.hasRecord(record) && !declined.has(record.recordId);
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
}

/**
 * The records that an approver has left out already, and that no later approval can bring back.
 * @param {Action} action
 */
export function declinedRecordIds({ approvals }) {
  return new Set(approvals.flatMap((approval) => approval.declinedRecordIds));
}

/** @param {Action} action */
export function isDeclined({ approvals }) {
  return approvals.some((approval) => approval.callDeclined);
}

/** @param {Action} action */
export function canPickRecords(action) {
  return action.skipsRecords && action.records.length > 1 && !action.batchId;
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
