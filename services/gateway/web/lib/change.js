// Reads a SQL change: an action whose records come in groups, one for each statement and table.

import { isContainer } from "./json.js";

/** @import { Action, ChangeInput, Group, NewKey } from "./types.js" */

/** @param {Action} action */
export function isChange({ recordGroups }) {
  return Boolean(recordGroups?.length);
}

/**
 * Each group with its records.
 * @param {Action} action
 * @returns {Group[]}
 */
export function groupsOf({ recordGroups = [], records }) {
  let end = 0;
  return recordGroups.map((group) => ({ ...group, records: records.slice(end, (end += group.recordCount)) }));
}

/**
 * The records that get one operation. In a change that is up to their group, and not to the action's intent.
 * @param {Action} action
 * @param {Action["intent"]["kind"]} operation
 */
export function recordsTo(action, operation) {
  if (!isChange(action)) return action.intent.kind === operation ? action.records : [];
  return groupsOf(action).flatMap((group) => (group.operation === operation ? group.records : []));
}

/** @param {Action} action */
export function deletes(action) {
  return action.recordGroups?.some(({ operation }) => operation === "delete") || action.intent.kind === "delete";
}

/**
 * What the agent sent. An undo has no SQL.
 * @param {Action} action
 */
export function sqlOf(action) {
  const { input } = action;
  const hasSql = isChange(action) && isContainer(input) && typeof input.sql === "string";
  return hasSql ? /** @type {ChangeInput} */ (/** @type {unknown} */ (input)) : undefined;
}

/**
 * Whether the input only names the action to reverse, which leaves nothing to read or revise in it.
 * @param {Action} action
 */
export function onlyNamesUndone({ input, origin }) {
  return origin !== null && isContainer(input) && Object.keys(input).join() === "undo";
}

/**
 * The keys that created rows got.
 * @param {Action} action
 * @returns {NewKey[]}
 */
export function newKeysOf(action) {
  const ids = new Map(Object.entries(action.newRecordIds ?? {}));
  return action.records.flatMap(({ recordId, entityType: table }) => {
    const id = ids.get(recordId);
    if (id === undefined) return [];
    // A change's ids are `table:key`.
    const prefix = isChange(action) ? recordId.slice(0, recordId.indexOf(":") + 1) : "";
    return [{ recordId, table, id: id.startsWith(prefix) ? id.slice(prefix.length) : id }];
  });
}

/** @param {string} table */
export function tableName(table) {
  return table.replace(/^public\./, "");
}
