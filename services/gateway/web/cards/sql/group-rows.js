// The rows of one statement and table. Rows that change alike share one diff, with their names behind it.

import { newKeysOf, tableName } from "../../lib/change.js";
import { button, fill, h } from "../../lib/dom.js";
import { counted, grouped, visible } from "../../lib/text.js";
import { badge, identifier } from "../../lib/widgets.js";
import { BOTH_SIDES, diffRows, diffTable, oneSide } from "../diff-table.js";
import { Pager } from "../pager.js";
import { recordName } from "../record-name.js";

/** @import { Action, Child, Group, RecordChange } from "../../lib/types.js" */
/** @import { RecordMarks } from "../record-marks.js" */

const ALIKE_FROM = 3;
const NAMES_PER_PAGE = 24;
const PAGE_SIZE = 10;
const VERBS = { create: "Insert", update: "Update", delete: "Delete" };
const LAYOUT = { ...BOTH_SIDES, linksKeys: true };

export class GroupRows {
  #action;
  #marks;
  #namesStatements;
  #newKeys;

  /**
   * @param {Action} action
   * @param {RecordMarks} marks
   * @param {boolean} namesStatements
   */
  constructor(action, marks, namesStatements) {
    this.#action = action;
    this.#marks = marks;
    this.#namesStatements = namesStatements;
    this.#newKeys = new Map(newKeysOf(action).map(({ recordId, id }) => [recordId, id]));
  }

  /** @param {Group} group Its records may be only those that a search found. */
  section(group) {
    const { statement, table, operation, recordCount, cascadeFrom, records } = group;
    const found = records.length < recordCount ? ` · ${grouped(records.length)} found` : "";
    const heading = h(
      this.#action.batchId ? "h4" : "h3",
      {},
      h("b", {}, visible(tableName(table))),
      ` ${VERBS[operation]} ${counted(recordCount, "row")}${found} `,
      cascadeFrom && badge("warn", h("span", {}, "Cascade from ", visible(tableName(cascadeFrom)))),
      this.#namesStatements && h("small", {}, `Statement ${statement}`),
    );
    const pager = new Pager({
      name: tableName(table),
      unit: "Rows",
      size: PAGE_SIZE,
      countOf: (/** @type {RecordChange[]} */ set) => set.length,
      draw: (sets) => this.#table(group, sets),
    });
    return h("div", { class: "group", tabindex: -1 }, heading, pager.show(this.#alikeSets(records)));
  }

  /**
   * The largest sets come first, and then each row that is like no other.
   * @param {RecordChange[]} records
   */
  #alikeSets(records) {
    const { failures } = this.#marks;
    const likeness = (/** @type {RecordChange} */ { recordId, fieldDiff }) =>
      JSON.stringify([fieldDiff, failures.get(recordId)]);
    const sets = [...Map.groupBy(records, likeness).values()].filter(({ length }) => length >= ALIKE_FROM);
    const inSets = new Set(sets.flat());
    const others = records.filter((record) => !inSets.has(record)).map((record) => [record]);
    return [...sets.sort((one, other) => other.length - one.length), ...others];
  }

  /**
   * @param {Group} group
   * @param {RecordChange[][]} sets
   */
  #table(group, sets) {
    const bodies = sets.map((set) => this.#body(group, set));
    if (group.operation === "update") return diffTable(LAYOUT, bodies, true);
    const values = group.operation === "create" ? "New values" : "Values to delete";
    const head = h("tr", {}, h("th", { scope: "col", class: "record" }, "Record"), h("th", { scope: "col" }, values));
    return h("table", { class: "diff" }, h("thead", {}, head), bodies);
  }

  /**
   * @param {Group} group
   * @param {RecordChange[]} set
   */
  #body(group, set) {
    const [first] = set;
    const isUpdate = group.operation === "update";
    const title = set.length > 1 ? h("b", {}, `${counted(set.length, "row")} alike`) : this.#name(group, first);
    const [toggle, namesRow] = set.length > 1 ? foldedRow(isUpdate ? 4 : 2, () => this.#names(group, set)) : [];
    const marked = [this.#marks.withTick(set, title), " ", toggle, " ", this.#marks.fate(first)];
    const cell = h("th", { scope: "rowgroup", class: "record" }, marked);
    const rows = isUpdate ? diffRows(first.fieldDiff, LAYOUT, cell) : h("tr", {}, cell, wholeRow(group, first));
    return h("tbody", { class: this.#marks.failures.has(first.recordId) && "unwritten" }, rows, namesRow);
  }

  /**
   * @param {Group} group
   * @param {RecordChange[]} set
   */
  #names(group, set) {
    const item = (/** @type {RecordChange} */ record) =>
      h("li", {}, this.#marks.withTick([record], this.#name(group, record)));
    const draw = (/** @type {RecordChange[]} */ page) => h("ul", {}, page.map(item));
    return new Pager({ name: "rows alike", size: NAMES_PER_PAGE, draw }).show(set);
  }

  /**
   * The heading names the table, so the id goes without it. A new row keeps its number, which links refer to.
   * @param {Group} group
   * @param {RecordChange} record
   * @returns {Child}
   */
  #name({ table }, record) {
    const prefix = [`${table}:`, `${table.slice(table.indexOf(".") + 1)}:`].find((name) =>
      record.recordId.startsWith(name),
    );
    const key = record.recordId.slice(prefix?.length);
    const label = record.label || key;
    if (record.recordVersion !== null || !/^new-\d+$/.test(key)) return recordName({ ...record, recordId: key, label });
    const newKey = this.#newKeys.get(record.recordId);
    const id = h("small", {}, key, newKey !== undefined && [" · id ", identifier(newKey)]);
    return h("span", { class: "record-name" }, label !== key && h("b", {}, visible(label)), " ", id);
  }
}

/**
 * A new or a deleted row has one value a column, so they flow in a line or two and don't take a table row each.
 * @param {Group} group
 * @param {RecordChange} record
 */
function wholeRow({ operation }, { fieldDiff }) {
  if (fieldDiff.length === 0) return h("td", { class: "muted" }, "The preview lists no fields.");
  const side = operation === "create" ? "after" : "before";
  const pairs = fieldDiff.map((diff) => h("li", {}, h("small", {}, visible(diff.field)), " ", oneSide(diff, side)));
  return h("td", {}, h("ul", { class: "pairs" }, pairs));
}

/**
 * A table row that is drawn when it is first opened, and the button that opens it.
 * @param {number} colspan
 * @param {() => Child} draw
 */
function foldedRow(colspan, draw) {
  const row = h("tr", { class: "names", hidden: true });
  const flip = () => {
    if (!row.hasChildNodes()) fill(row, h("td", { colspan }, draw()));
    row.hidden = !row.hidden;
    toggle.ariaExpanded = String(!row.hidden);
  };
  const toggle = button("List them", flip, "link");
  toggle.ariaExpanded = "false";
  return [toggle, row];
}
