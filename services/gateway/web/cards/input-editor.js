// Edits an action's input: a box for each value, a change's SQL, or the whole as JSON.

import { sqlOf } from "../lib/change.js";
import { button, fill, h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { escapeUnseen, hasUnseen } from "../lib/text.js";
import { notice } from "../lib/widgets.js";
import { Field } from "./forms.js";
import { ValueBoxes, ValueField } from "./value-boxes.js";

/** @import { Action, ChangeInput } from "../lib/types.js" */

/**
 * @typedef {object} Mode
 * @property {HTMLElement} element
 * @property {() => void} focus
 * @property {() => string | undefined} json The edited input. Undefined if it can't be read: a box then says why.
 * @property {() => {name: string, box: HTMLTextAreaElement}[]} edits The boxes that the person has changed.
 * @property {(message: string) => boolean} [blame]
 */

const AS_CODE = { spellcheck: "false", autocapitalize: "off", autocorrect: "off", dir: "ltr" };
const UNSEEN_IN_SQL =
  "This SQL has invisible characters. The box doesn't mark them, and turns a carriage return into a line break. " +
  "Edit it as JSON to see and keep them all.";

export class InputEditor {
  element = h("div", { class: "editor" });
  /** @type {Mode} */
  mode;

  /** @param {Action} action */
  constructor(action) {
    const given = pretty(action.input);
    const change = sqlOf(action);
    const first = change ? sqlMode(change) : new ValueBoxes(action);
    const isEmpty = first instanceof ValueBoxes && first.isEmpty;
    const switchToJson = () => {
      const json = first.json();
      if (json === undefined) return;
      this.mode = jsonMode(json, given);
      fill(this.element, this.mode.element);
      this.mode.focus();
    };
    this.mode = isEmpty ? jsonMode(given, given) : first;
    fill(this.element, this.mode.element, !isEmpty && button("Edit as JSON", switchToJson, "link"));
  }
}

/**
 * @param {ChangeInput} input The reason is the agent's, so it gets no box.
 * @returns {Mode}
 */
function sqlMode(input) {
  const rows = Math.min(input.sql.split("\n").length + 2, 20);
  const sql = new Field("SQL", h("textarea", { rows, class: "sql", required: true, ...AS_CODE }, input.sql));
  const untouched = sql.box.value;
  sql.box.setSelectionRange(0, 0);
  const params = new ValueField("Parameters, as a JSON array: $1 is the first", input.params ?? []);
  const warning = hasUnseen(input.sql) && notice("warn", UNSEEN_IN_SQL);
  return {
    element: h("div", { class: "boxes stacked" }, warning, sql.element, params.element),
    focus: () => sql.box.focus(),
    edits: () => [
      ...(sql.box.value === untouched ? [] : [{ name: "SQL", box: sql.box }]),
      ...(params.isEdited() ? [{ name: "Parameters", box: params.box }] : []),
    ],
    json() {
      if (!params.check()) return void params.box.focus();
      return pretty({
        ...input,
        sql: sql.box.value === untouched ? input.sql : sql.box.value,
        params: params.isEdited() ? params.value() : input.params,
      });
    },
  };
}

/**
 * @param {string} json
 * @param {string} given The action's own input.
 * @returns {Mode}
 */
function jsonMode(json, given) {
  const rows = Math.min(json.split("\n").length, 14);
  const box = h("textarea", { rows, class: "json", ...AS_CODE }, escapeUnseen(json));
  const field = new Field("Input as JSON", box);
  return {
    element: field.element,
    focus: () => box.focus(),
    edits: () => (box.value === escapeUnseen(given) ? [] : [{ name: "Input", box }]),
    json() {
      try {
        JSON.parse(box.value);
        // Sent as typed, so that the gate sees a duplicate key and can refuse it.
        return box.value;
      } catch (error) {
        field.complain(`This must be JSON. ${error instanceof Error ? error.message : ""}`);
        return void box.focus();
      }
    },
  };
}
