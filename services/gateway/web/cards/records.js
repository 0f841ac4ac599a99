// An action's records: one as a plain diff, many as a table with search, pages and ticks.

import { button, fill, forScreenReaders, h } from "../lib/dom.js";
import { counted, grouped, sentence, visible } from "../lib/text.js";
import { badge } from "../lib/widgets.js";
import { diffRows, diffTable, isContext } from "./diff-table.js";
import { recordName } from "./record-name.js";
import { declinedRecordIds } from "./selection.js";

/** @import { Action, Failure, RecordChange } from "../lib/types.js" */
/** @import { Layout } from "./diff-table.js" */
/** @import { Selection } from "./selection.js" */

const PAGE_SIZE = 25;
const TOOLS_FROM = 9;
const DECLINED = { code: "declined", message: "" };
const FAILURE_LABELS = new Map([
  ["declined", "Left out"],
  ["stale_version", "Stale"],
]);

/**
 * @param {RecordChange} record
 * @param {Layout} layout
 */
export function singleRecord(record, layout) {
  const caption = h("p", { class: "caption" }, visible(record.entityType), " ", recordName(record));
  return [caption, diffTable(layout, h("tbody", {}, diffRows(record.fieldDiff, layout)))];
}

export class RecordsTable {
  element = h("div", { class: "records" });
  #table = h("div");
  #range = h("span", { role: "status" });
  #previous = button("Previous", () => this.#turnTo(this.#page - 1), "small");
  #next = button("Next", () => this.#turnTo(this.#page + 1), "small");
  #search = h("input", { type: "search", placeholder: "Search records", "aria-label": "Search records" });
  #failedOnly = h("input", { type: "checkbox" });
  #tickAll = h("input", { type: "checkbox" });
  #tickAllLabel = h("span");
  #page = 0;
  #action;
  #layout;
  #selection;
  #matches;
  #failures;
  #hasSeveralTypes;

  /**
   * @param {Action} action
   * @param {Layout} layout
   * @param {Selection} [selection] With one, each record has a tick.
   */
  constructor(action, layout, selection) {
    this.#action = action;
    this.#layout = layout;
    this.#selection = selection;
    this.#matches = action.records;
    this.#failures = new Map(action.failedRecords.map(({ recordId, error }) => [recordId, error]));
    if (action.status === "pending") declinedRecordIds(action).forEach((id) => this.#failures.set(id, DECLINED));
    this.#hasSeveralTypes = new Set(action.records.map((record) => record.entityType)).size > 1;
    this.#search.oninput = this.#failedOnly.onchange = () => this.#filter();
    this.#tickAll.onchange = () => {
      selection?.tickRecords(this.#matches, this.#tickAll.checked);
      this.#turnTo(this.#page);
    };
    const hasPages = action.records.length > PAGE_SIZE;
    const pager = hasPages && h("div", { class: "pager" }, this.#range, this.#previous, this.#next);
    fill(this.element, action.records.length >= TOOLS_FROM && this.#tools(), this.#table, pager);
    this.#turnTo(0);
  }

  #tools() {
    const unwritten = this.#action.status === "pending" ? "Only those left out" : "Only those not written";
    const tools = h(
      "div",
      { class: "tools" },
      this.#selection && h("label", { class: "tick" }, this.#tickAll, this.#tickAllLabel),
      this.#failures.size > 0 && h("label", { class: "tick" }, this.#failedOnly, unwritten),
      this.#search,
    );
    return [fieldTally(this.#action.records), tools];
  }

  #filter() {
    const wanted = this.#search.value.toLowerCase();
    const isMatch = (/** @type {RecordChange} */ { recordId, label, fieldDiff }) =>
      (!this.#failedOnly.checked || this.#failures.has(recordId)) &&
      [recordId, label, ...fieldDiff.flatMap(Object.values)].some((value) =>
        (typeof value === "string" ? value : JSON.stringify(value)).toLowerCase().includes(wanted),
      );
    this.#matches = this.#action.records.filter(isMatch);
    this.#turnTo(0);
  }

  /** @param {number} page */
  #turnTo(page) {
    const [first, total] = [page * PAGE_SIZE, this.#matches.length];
    const records = this.#matches.slice(first, first + PAGE_SIZE);
    const bodies = records.map((record) => this.#body(record));
    fill(this.#table, total ? diffTable(this.#layout, bodies, true) : h("p", { class: "placeholder" }, "No match."));
    this.#page = page;
    this.#range.textContent = total
      ? `${grouped(first + 1)}–${grouped(first + records.length)} of ${grouped(total)}`
      : "";
    this.#previous.disabled = page === 0;
    this.#next.disabled = first + PAGE_SIZE >= total;
    this.#showTickAll();
  }

  #showTickAll() {
    const open = this.#matches.filter(({ recordId }) => !this.#failures.has(recordId));
    const total = open.length;
    const ticked = open.filter((record) => this.#selection?.hasRecord(record)).length;
    this.#tickAll.checked = ticked > 0 && ticked === total;
    this.#tickAll.indeterminate = ticked > 0 && ticked < total;
    const noun = this.#matches.length < this.#action.records.length ? "matching record" : "record";
    this.#tickAllLabel.textContent = `All ${counted(total, noun)}`;
  }

  /** @param {RecordChange} record */
  #body(record) {
    const failure = this.#failures.get(record.recordId);
    const name = [recordName(record), this.#hasSeveralTypes && h("small", {}, visible(record.entityType))];
    const cell = h("th", { scope: "rowgroup", class: "record" }, this.#withTick(record, name), this.#fate(failure));
    return h("tbody", { class: failure && "unwritten" }, diffRows(record.fieldDiff, this.#layout, cell));
  }

  /**
   * @param {RecordChange} record
   * @param {import("../lib/types.js").Child} name
   */
  #withTick(record, name) {
    const selection = this.#selection;
    if (!selection) return name;
    const disabled = this.#failures.has(record.recordId);
    const box = h("input", { type: "checkbox", checked: !disabled && selection.hasRecord(record), disabled });
    box.onchange = () => {
      selection.tickRecords([record], box.checked);
      this.#showTickAll();
    };
    return h("label", { class: "tick" }, box, h("span", {}, forScreenReaders("Approve "), name));
  }

  /** @param {Failure | undefined} failure */
  #fate(failure) {
    if (!failure) return this.#action.status === "confirmed" && this.#failures.size > 0 && badge("good", "Written");
    const label = FAILURE_LABELS.get(failure.code);
    if (label) return badge(failure.code === "declined" ? "neutral" : "warn", label);
    return [badge("bad", "Failed"), h("small", {}, sentence(failure.message))];
  }
}

/**
 * Says which fields change how often, so that one odd record among a thousand stands out.
 * @param {RecordChange[]} records
 */
function fieldTally(records) {
  const diffs = records.flatMap((record) => record.fieldDiff).filter((diff) => !isContext(diff));
  const tallies = [...Map.groupBy(diffs, (diff) => diff.field)].map(([field, { length }]) =>
    h("li", {}, h("b", {}, visible(field)), ` in ${counted(length, "record")}`),
  );
  return h("ul", { class: "tally", "aria-label": "Fields" }, tallies);
}
