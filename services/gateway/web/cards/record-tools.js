// The bar above many records: search, a filter for those left unwritten, and one tick for all that match.

import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/text.js";

/** @import { Action, RecordChange } from "../lib/types.js" */
/** @import { RecordMarks } from "./record-marks.js" */

const TOOLS_FROM = 9;

export class RecordTools {
  #search = h("input", { type: "search" });
  #failedOnly = h("input", { type: "checkbox" });
  #tickAll = h("div");
  #found = h("span", { class: "muted", role: "status" });
  #action;
  #marks;
  #noun;
  #show;

  /**
   * @param {Action} action
   * @param {RecordMarks} marks
   * @param {string} noun
   * @param {(matches: RecordChange[]) => void} show Called when the filter changes.
   */
  constructor(action, marks, noun, show) {
    this.#action = action;
    this.#marks = marks;
    this.#noun = noun;
    this.#show = show;
    this.#search.placeholder = this.#search.ariaLabel = `Search ${noun}s`;
    this.#search.oninput = this.#failedOnly.onchange = () => this.#filter();
    const unwritten = action.status === "pending" ? "Only those left out" : "Only those not written";
    const hasOut = action.records.some((record) => marks.isOut(record));
    const failedOnly = hasOut && h("label", { class: "tick" }, this.#failedOnly, unwritten);
    this.element =
      action.records.length >= TOOLS_FROM &&
      h("div", { class: "tools" }, this.#tickAll, failedOnly, this.#found, this.#search);
    this.#showTickAll(action.records);
  }

  clear() {
    if (!this.#search.value && !this.#failedOnly.checked) return;
    this.#search.value = "";
    this.#failedOnly.checked = false;
    this.#filter();
  }

  #filter() {
    const { records } = this.#action;
    const wanted = this.#search.value.toLowerCase();
    const hasWanted = (/** @type {unknown} */ value) =>
      (typeof value === "string" ? value : JSON.stringify(value)).toLowerCase().includes(wanted);
    const matches = records.filter(
      (record) =>
        (!this.#failedOnly.checked || this.#marks.isOut(record)) &&
        ([record.recordId, record.label].some(hasWanted) ||
          record.fieldDiff.some((diff) => Object.values(diff).some(hasWanted))),
    );
    this.#found.textContent = matches.length < records.length ? `${counted(matches.length, this.#noun)} found` : "";
    this.#showTickAll(matches);
    this.#show(matches);
  }

  /** @param {RecordChange[]} matches */
  #showTickAll(matches) {
    if (!this.#marks.hasTicks) return;
    const noun = matches.length < this.#action.records.length ? `matching ${this.#noun}` : this.#noun;
    fill(this.#tickAll, this.#marks.withTick(matches, `All ${counted(this.#marks.stillOpen(matches).length, noun)}`));
  }
}
