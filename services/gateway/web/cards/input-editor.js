// Edits an action's input: a box for each value, a change's SQL, or the whole as JSON.
// No number passes through a float.

import { button, fill, h, labelled } from "../lib/dom.js";
import { isContainer, parseExact, pretty } from "../lib/json.js";
import { escapeUnseen, hasUnseen, visible } from "../lib/text.js";
import { notice } from "../lib/widgets.js";

/** @import { ChangeInput } from "../lib/types.js" */
/** @typedef {{path: string[], parent: Record<string, unknown>, key: string}} Leaf */

const MAX_BOXES = 24;
const WIDE_FROM = 40;
const AS_CODE = { spellcheck: "false", autocapitalize: "off", autocorrect: "off", dir: "ltr" };
const UNSEEN_IN_SQL =
  "This SQL has invisible characters. The box doesn't mark them, and turns a carriage return into a line break. " +
  "Edit it as JSON to see and keep them all.";

export class InputEditor {
  element = h("div", { class: "editor" });
  /** @type {() => string} */
  #read = () => "";

  /**
   * @param {unknown} input
   * @param {ChangeInput} [change] The same input, if it is a SQL change.
   */
  constructor(input, change) {
    const draft = parseExact(JSON.stringify(input));
    const leaves = leavesOf(draft, []);
    if (change) this.#showSql(change);
    else if (leaves.length > 0 && leaves.length <= MAX_BOXES) this.#showBoxes(draft, leaves);
    else this.#showJson(pretty(draft));
  }

  /** The edited input as JSON text. Throws if it isn't valid. */
  json() {
    return this.#read();
  }

  /**
   * @param {unknown} draft
   * @param {Leaf[]} leaves
   */
  #showBoxes(draft, leaves) {
    const boxes = leaves.map(boxFor);
    this.#read = () => {
      boxes.forEach(({ save }) => save());
      return pretty(draft);
    };
    const switchToJson = () => {
      if (boxes.every(({ box }) => box.reportValidity())) this.#showJson(this.#read()).focus();
    };
    const fields = boxes.map(({ field }) => field);
    fill(this.element, h("div", { class: "boxes" }, fields), button("Edit as JSON", switchToJson, "link"));
  }

  /** @param {ChangeInput} input The reason is the agent's, so it gets no box. */
  #showSql(input) {
    const rows = Math.min(input.sql.split("\n").length + 2, 20);
    const sql = h("textarea", { rows, class: "sql", required: true, ...AS_CODE }, input.sql);
    const untouched = sql.value;
    sql.setSelectionRange(0, 0);
    sql.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) sql.form?.requestSubmit();
    };
    const given = JSON.stringify(input.params ?? []);
    const params = jsonBox(given, 1);
    this.#read = () =>
      pretty({
        ...input,
        sql: sql.value === untouched ? input.sql : sql.value,
        params: params.value === given ? input.params : parseExact(params.value),
      });
    const switchToJson = () => params.reportValidity() && this.#showJson(this.#read()).focus();
    const fields = [
      hasUnseen(input.sql) && notice("warn", UNSEEN_IN_SQL),
      labelled("SQL", sql),
      labelled("Parameters, as a JSON array: $1 is the first", params),
    ];
    fill(this.element, h("div", { class: "boxes stacked" }, fields), button("Edit as JSON", switchToJson, "link"));
  }

  /** @param {string} json */
  #showJson(json) {
    const box = jsonBox(json, Math.min(json.split("\n").length, 14));
    // Sent as typed, so that the gate sees a duplicate key and can refuse it.
    this.#read = () => {
      JSON.parse(box.value);
      return box.value;
    };
    fill(this.element, labelled("Input as JSON", box));
    return box;
  }
}

/**
 * @param {unknown} parent
 * @param {string[]} path
 * @returns {Leaf[]}
 */
function leavesOf(parent, path) {
  if (!isContainer(parent)) return [];
  return Object.entries(parent).flatMap(([key, value]) => {
    const here = [...path, Array.isArray(parent) ? `#${Number(key) + 1}` : key];
    const below = leavesOf(value, here);
    return below.length > 0 ? below : [{ path: here, parent, key }];
  });
}

/**
 * Plain text is edited as it is. Anything else is edited as JSON, where invisible characters show as escapes.
 * @param {Leaf} leaf
 */
function boxFor({ path, parent, key }) {
  const value = parent[key];
  const isText = typeof value === "string" && !hasUnseen(value);
  const box = isText ? h("textarea", { rows: 1 }, value) : jsonBox(JSON.stringify(value), 1);
  const save = () => (parent[key] = isText ? box.value : parseExact(box.value));
  const field = labelled(visible(path.join(" › ")), box);
  field.classList.toggle("wide", box.value.length >= WIDE_FROM);
  return { box, save, field };
}

/**
 * @param {string} json
 * @param {number} rows
 */
function jsonBox(json, rows) {
  const box = h("textarea", { rows, class: "json", spellcheck: "false" }, escapeUnseen(json));
  box.oninput = () => {
    try {
      JSON.parse(box.value);
      box.setCustomValidity("");
    } catch {
      box.setCustomValidity("This must be JSON. Put text in double quotes.");
    }
  };
  return box;
}
