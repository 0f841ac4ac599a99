// The table of fields with their values before and after.

import { button, forScreenReaders, h, icon } from "../lib/dom.js";
import { pretty, valueAt } from "../lib/json.js";
import { isOpaque } from "../lib/proposal.js";
import { visible } from "../lib/text.js";
import { identifier } from "../lib/widgets.js";
import { added, contextValue, removed, shownChange, shownValue } from "./values.js";

/** @import { Action, Binding, Child, FieldDiff } from "../lib/types.js" */

/**
 * @typedef {object} Layout
 * @property {boolean} hasBefore
 * @property {boolean} hasAfter
 * @property {(pointer: string) => Child} boundValue Stands in for a value that a plan fills in later.
 * @property {boolean} [isOnlyRecord] The rows are the record as the preview found it, and no change.
 * @property {boolean} [linksKeys] A null may stand for a key that the database has yet to make.
 */

// A null has a display text for other reasons too, such as "JSON null".
const LINK_TEXT = /^the .+ of the new /s;
const SIDES = /** @type {const} */ (["before", "after"]);

/** @type {Layout} */
export const BOTH_SIDES = { hasBefore: true, hasAfter: true, boundValue: () => null };

/**
 * A column is left out only if it would hold nothing but nulls.
 * @param {Action} action
 * @param {Action[]} calls The action's batch.
 * @returns {Layout}
 */
export function layoutOf(action, calls) {
  if (action.httpRequest && isOpaque(action)) return { ...BOTH_SIDES, hasAfter: false, isOnlyRecord: true };
  const diffs = action.records.flatMap((record) => record.fieldDiff);
  return {
    hasBefore: action.intent.kind !== "create" || diffs.some((diff) => diff.before !== null || diff.beforeDisplay),
    hasAfter:
      action.intent.kind !== "delete" || diffs.some((diff) => diff.after !== null || diff.afterDisplay || diff.boundAt),
    boundValue: (pointer) =>
      action.bindings
        .filter((binding) => `${binding.pointer}/`.startsWith(`${pointer}/`))
        .map((binding) => bindingLink(binding, calls)),
  };
}

/**
 * Leads to the step that a value comes from. Once that has run, the value goes before it.
 * @param {Binding} binding
 * @param {Action[]} calls
 */
export function bindingLink({ fromCallId, resultPointer }, calls) {
  const position = calls.findIndex((call) => call.callId === fromCallId) + 1;
  const goToCall = () => {
    const call = link.closest(".calls")?.children[position - 1];
    if (call instanceof HTMLElement) call.focus();
  };
  const what = resultPointer === "/recordId" ? "The id" : identifier(resultPointer);
  const link = button([what, ` from step ${position}`], goToCall, "binding");
  const source = calls[position - 1];
  const value = source?.status === "confirmed" ? valueAt(source.executionResult, resultPointer) : undefined;
  return [value !== undefined && [added(value), " "], link];
}

/**
 * @param {Layout} layout
 * @param {Child} bodies
 * @param {boolean} namesRecords
 */
export function diffTable({ hasBefore, hasAfter, isOnlyRecord }, bodies, namesRecords = false) {
  const column = (/** @type {string} */ label, name = "") => h("th", { scope: "col", class: name }, label);
  const head = h(
    "tr",
    {},
    namesRecords && column("Record", "record"),
    column("Field", "field"),
    hasBefore && column(hasAfter ? "Before" : isOnlyRecord ? "Before the request" : "Value to delete"),
    hasAfter && column(hasBefore ? "After" : "New value"),
  );
  return h("table", { class: "diff" }, h("thead", {}, head), bodies);
}

/**
 * @param {FieldDiff[]} diffs
 * @param {Layout} layout
 * @param {HTMLElement} [recordCell] Spans the rows.
 */
export function diffRows(diffs, layout, recordCell) {
  recordCell?.setAttribute("rowspan", String(Math.max(diffs.length, 1)));
  if (diffs.length === 0) {
    const colspan = 1 + Number(layout.hasBefore) + Number(layout.hasAfter);
    return h("tr", {}, recordCell, h("td", { colspan, class: "muted" }, "The preview lists no fields."));
  }
  return diffs.map((diff, index) => h("tr", {}, index === 0 && recordCell, fieldCell(diff), valueCells(diff, layout)));
}

/** @param {FieldDiff} diff */
function fieldCell({ field, fieldLabel }) {
  const name = fieldLabel ? [visible(fieldLabel), h("small", {}, identifier(field))] : visible(field);
  return h("th", { scope: "row", class: "field" }, name);
}

/**
 * @param {FieldDiff} diff
 * @param {Layout} layout
 */
function valueCells(diff, { hasBefore, hasAfter, boundValue, isOnlyRecord, linksKeys }) {
  if (isOnlyRecord) return h("td", { class: "context" }, contextValue(diff.before));
  if (hasBefore && hasAfter && isContext(diff)) {
    // Not "unchanged": a tool that can't foresee its result shows what is there now, and may well change it.
    const note = h("small", {}, "Shown for context");
    return h("td", { class: "context", colspan: 2 }, note, contextValue(diff.before), display(diff.beforeDisplay));
  }
  if (linksKeys && (isLink(diff, "before") || isLink(diff, "after"))) {
    return SIDES.map((side) => h("td", { class: side }, oneSide(diff, side)));
  }
  const [before, after] = hasBefore && hasAfter ? shownChange(diff) : [removed(diff.before), added(diff.after)];
  const bound = diff.boundAt && [diff.after !== null && shownValue(diff.after), boundValue(diff.boundAt)];
  return [
    hasBefore && h("td", { class: "before" }, before, display(diff.beforeDisplay)),
    hasAfter && h("td", { class: "after" }, bound || after, display(diff.afterDisplay)),
  ];
}

/**
 * A value of a SQL change. A link stands in for the null, which is not what will be written.
 * @param {FieldDiff} diff
 * @param {"before" | "after"} side
 */
export function oneSide(diff, side) {
  const text = diff[`${side}Display`];
  if (text && isLink(diff, side)) return h("span", { class: "key-link" }, icon("link"), visible(text));
  return [(side === "before" ? removed : added)(diff[side]), display(text)];
}

/**
 * @param {FieldDiff} diff
 * @param {"before" | "after"} side
 */
function isLink(diff, side) {
  return diff[side] === null && LINK_TEXT.test(diff[`${side}Display`] ?? "");
}

/**
 * Two nulls are not context: that is how a preview lists an argument that will be sent as null.
 * @param {FieldDiff} diff
 */
export function isContext({ before, after, beforeDisplay, afterDisplay, boundAt }) {
  return before !== null && !boundAt && beforeDisplay === afterDisplay && pretty(before) === pretty(after);
}

/** @param {string | undefined} text Goes beside the real value, because only that is written. */
function display(text) {
  return text && [" ", h("span", { class: "display" }, forScreenReaders("which is "), visible(text))];
}
