// What was written: how many rows of a change, and the keys that new rows got.

import { newKeysOf, recordsTo, tableName } from "../../lib/change.js";
import { h } from "../../lib/dom.js";
import { counted, visible } from "../../lib/text.js";
import { identifier } from "../../lib/widgets.js";
import { Pager } from "../pager.js";

/** @import { Action, NewKey } from "../../lib/types.js" */

const KEYS_PER_PAGE = 24;
const OPERATIONS = /** @type {const} */ (["create", "update", "delete"]);

/** @param {Action} action */
export function rowsWritten(action) {
  const unwritten = new Set(action.failedRecords.map(({ recordId }) => recordId));
  const counts = OPERATIONS.flatMap((operation) => {
    const { length } = recordsTo(action, operation).filter(({ recordId }) => !unwritten.has(recordId));
    return length > 0 ? [`${counted(length, "row")} ${operation === "create" ? "inserted" : `${operation}d`}`] : [];
  });
  return `${counts.join(", ")}.`;
}

/** @param {Action} action */
export function newKeys(action) {
  const keys = newKeysOf(action);
  if (keys.length === 0) return null;
  const item = (/** @type {NewKey} */ { table, id }) =>
    h("li", {}, h("small", {}, visible(tableName(table))), " ", h("b", {}, identifier(id)));
  const draw = (/** @type {NewKey[]} */ page) => h("ul", { class: "pairs", "aria-label": "New keys" }, page.map(item));
  const list = new Pager({ name: "new keys", size: KEYS_PER_PAGE, draw }).show(keys);
  return h("div", { class: "code" }, h("p", { class: "caption" }, h("b", {}, "New keys")), list);
}
