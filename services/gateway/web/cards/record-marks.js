// What goes beside a record's name: its tick while it can be left out, and what has become of it.

import { forScreenReaders, h } from "../lib/dom.js";
import { sentence } from "../lib/text.js";
import { badge } from "../lib/widgets.js";
import { declinedRecordIds } from "./selection.js";

/** @import { Action, Child, RecordChange } from "../lib/types.js" */
/** @import { Selection } from "./selection.js" */

const DECLINED = { code: "declined", message: "" };
const FAILURE_LABELS = new Map([
  ["declined", "Left out"],
  ["stale_version", "Stale"],
]);

export class RecordMarks {
  /** @type {WeakMap<Element, RecordChange[]>} The records that each box ticks. */
  #ticked = new WeakMap();
  #action;
  #root;
  #selection;

  /**
   * @param {Action} action
   * @param {HTMLElement} root Holds all the ticks, which follow each other.
   * @param {Selection} [selection] With one, each record has a tick.
   */
  constructor(action, root, selection) {
    this.#action = action;
    this.#root = root;
    this.#selection = selection;
    this.hasTicks = selection !== undefined;
    this.failures = new Map(action.failedRecords.map(({ recordId, error }) => [recordId, error]));
    if (action.status === "pending") declinedRecordIds(action).forEach((id) => this.failures.set(id, DECLINED));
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
    const box = h("input", { type: "checkbox", disabled: open.length === 0 });
    box.onchange = () => {
      selection.tickRecords(open, box.checked);
      for (const each of this.#root.querySelectorAll("input")) this.#showTick(each);
    };
    this.#ticked.set(box, open);
    this.#showTick(box);
    return h("label", { class: "tick" }, box, h("span", {}, forScreenReaders("Approve "), name));
  }

  /** @param {HTMLInputElement} box */
  #showTick(box) {
    const records = this.#ticked.get(box);
    if (!records) return;
    const ticked = records.filter((record) => this.#selection?.hasRecord(record)).length;
    box.checked = ticked > 0 && ticked === records.length;
    box.indeterminate = ticked > 0 && ticked < records.length;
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
