// Names a record. Its id always shows, since a label is only the tool's word for it.

import { h } from "../lib/dom.js";
import { isContainer, parseExact } from "../lib/json.js";
import { grouped, visible } from "../lib/text.js";
import { identifier } from "../lib/widgets.js";

const MAX_NAMES = 5;

/** @param {{label: string, recordId: string}[]} records */
export function recordNames(records) {
  const names = records
    .slice(0, MAX_NAMES)
    .map(({ label, recordId }, index) => [index > 0 && ", ", visible(label || recordId)]);
  return [names, records.length > MAX_NAMES && ` and ${grouped(records.length - MAX_NAMES)} more`];
}

/**
 * @param {import("../lib/types.js").RecordChange} record
 * @param {string} [newId] The key that it got when it was created.
 */
export function recordName({ label, recordId, recordVersion, entityType }, newId) {
  const isNew = recordVersion === null && /^new-\d+$/.test(recordId);
  const parts = partsOf(recordId);
  const name = h("b", {}, visible(label));
  if (!parts) {
    const id = h("small", {}, isNew ? ["new", newId && [" · id ", identifier(newId)]] : ["id ", identifier(recordId)]);
    return h("span", { class: "record-name" }, label !== recordId && name, " ", id);
  }
  const addsNothing = [recordId, entityType, parts.map(([, value]) => value).join(", ")].includes(label);
  const shown = parts.map(([key, value]) => [" ", h("small", {}, visible(key), " ", h("b", {}, identifier(value)))]);
  return h("span", { class: "record-name" }, !addsNothing && name, shown);
}

/**
 * The keys and values of an id that is a JSON object, such as the arguments of an MCP server's read.
 * @param {string} recordId
 * @returns {[string, string][] | undefined}
 */
function partsOf(recordId) {
  if (!recordId.startsWith("{")) return undefined;
  try {
    const id = parseExact(recordId);
    // Parsing drops a repeated key, so an id that doesn't come back the same is shown as it is.
    if (!isContainer(id) || JSON.stringify(id) !== recordId) return undefined;
    return Object.entries(id).map(([key, value]) => [
      key,
      value && typeof value === "string" ? value : JSON.stringify(value),
    ]);
  } catch {
    return undefined;
  }
}
