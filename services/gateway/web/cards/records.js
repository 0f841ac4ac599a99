// An action's records: one as a plain diff, many as a table with search, pages and ticks.

import { fill, h } from "../lib/dom.js";
import { counted, visible } from "../lib/text.js";
import { diffRows, diffTable, isContext } from "./diff-table.js";
import { Pager } from "./pager.js";
import { RecordMarks } from "./record-marks.js";
import { recordName } from "./record-name.js";
import { RecordTools } from "./record-tools.js";

/** @import { Action, RecordChange } from "../lib/types.js" */
/** @import { Layout } from "./diff-table.js" */
/** @import { Selection } from "./selection.js" */

const PAGE_SIZE = 25;

/**
 * @param {RecordChange} record
 * @param {Layout} layout
 * @param {string} [newId]
 */
export function singleRecord(record, layout, newId) {
  const caption = h("p", { class: "caption" }, visible(record.entityType), " ", recordName(record, newId));
  return [caption, diffTable(layout, h("tbody", {}, diffRows(record.fieldDiff, layout)))];
}

/**
 * @param {Action} action
 * @param {Layout} layout
 * @param {Selection} [selection] With one, each record has a tick.
 */
export function recordsTable(action, layout, selection) {
  const element = h("div", { class: "records" });
  const marks = new RecordMarks(action, selection);
  const hasSeveralTypes = new Set(action.records.map((record) => record.entityType)).size > 1;
  /** @param {RecordChange} record */
  const body = (record) => {
    const name = [
      recordName(record, action.newRecordIds?.[record.recordId]),
      hasSeveralTypes && h("small", {}, visible(record.entityType)),
    ];
    const cell = h("th", { scope: "rowgroup", class: "record" }, marks.withTick([record], name), marks.fate(record));
    const rows = diffRows(record.fieldDiff, layout, cell);
    return h("tbody", { class: marks.failures.has(record.recordId) && "unwritten" }, rows);
  };
  const draw = (/** @type {RecordChange[]} */ records) => diffTable(layout, records.map(body), true);
  const pager = new Pager({ name: "records", size: PAGE_SIZE, draw });
  const tools = new RecordTools(action, marks, "record", (matches) => pager.show(matches));
  return fill(element, tools.element && [fieldTally(action.records), tools.element], pager.show(action.records));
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
