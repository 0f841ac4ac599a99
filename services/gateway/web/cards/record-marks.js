// What goes beside a record's name: its tick while it can be left out, and what has become of it.

import { forScreenReaders, h } from "../lib/dom.js";
import { sentence } from "../lib/text.js";
import { badge } from "../lib/widgets.js";
import { declinedRecordIds } from "./selection.js";
import { tickBox } from "./ticks.js";

/** @import { Action, Child, RecordChange } from "../lib/types.js" */
/** @import { Selection } from "./selection.js" */

const DECLINED = { code: "declined", message: "" };
const FAILURE_LABELS = new Map([
  ["declined", "Left out"],
  ["stale_version", "Stale"],
]);

export class RecordMarks {
  #action;
  #selection;

  /**
   * @param {Action} action
   * @param {Selection} [selection] With one, each record has a tick.
   */
  constructor(action, selection) {
    this.#action = action;
    this.#selection = selection;
    this.hasTicks = selection !== undefined;
    this.failures = new Map(action.failedRecords.map(({ recordId, error }) => [recordId, error]));
    if (!["pending", "expired", "cancelled"].includes(action.status)) return;
    // An empty box says it, and can be ticked again.
    const unticked = selection ? [] : (action.leftOutRecordIds ?? []);
    for (const id of [...declinedRecordIds(action), ...unticked]) this.failures.set(id, DECLINED);
  }

  /** @param {RecordChange} record */
  isOut(record) {
    return this.failures.has(record.recordId) || this.#selection?.hasRecord(this.#action, record) === false;
  }

  /** @param {RecordChange[]} records */
  stillOpen(records) {
    return records.filter(({ recordId }) => !this.failures.has(recordId));
  }

  /**
   * @param {RecordChange[]} records One tick stands for them all.
   * @param {Child} name
   */
  withTick(records, name) {
    const selection = this.#selection;
    if (!selection) return name;
    const open = this.stillOpen(records);
    const read = () => {
      const ticked = open.filter((record) => !this.isOut(record)).length;
      return ticked > 0 && (ticked === open.length || "mixed");
    };
    const box = tickBox(read, (isTicked) => selection.tickRecords(this.#action, open, isTicked), open.length === 0);
    return h("label", { class: "tick" }, box, h("span", {}, forScreenReaders("Approve "), name));
  }

  /** @param {RecordChange} record */
  fate({ recordId }) {
    const failure = this.failures.get(recordId);
    if (!failure) return this.#action.status === "confirmed" && this.failures.size > 0 && badge("good", "Written");
    const label = FAILURE_LABELS.get(failure.code);
    if (label) return badge(failure.code === "declined" ? "neutral" : "warn", label);
    return [badge("bad", "Failed"), h("small", {}, sentence(failure.message))];
  }
}
