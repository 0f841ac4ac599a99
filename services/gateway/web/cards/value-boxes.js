// A box for each value of an input. No number passes through a float.

import { h } from "../lib/dom.js";
import { isContainer, parseExact, pretty } from "../lib/json.js";
import { escapeUnseen, hasUnseen, sentence, visible } from "../lib/text.js";
import { isContext } from "./diff-table.js";
import { Field } from "./forms.js";
import { Pager } from "./pager.js";

/** @import { Action } from "../lib/types.js" */

/**
 * @typedef {object} Leaf
 * @property {string} name
 * @property {string} pointer
 * @property {Record<string, unknown>} parent
 * @property {string} key
 * @property {string} [heading] Names the record that begins here.
 * @property {ValueField} [field] Made when its page is first drawn.
 */

const PAGE_SIZE = 200;
const WIDE_FROM = 40;
const WITH_COMMA = /^\s*-?[\d.]*\d,[\d.,]+\s*$/;
const NO_COMMA = "Write a number with a point and no commas, such as 1234.50.";

/** Plain text is edited as it is. Anything else is edited as JSON, where invisible characters show as escapes. */
export class ValueField extends Field {
  #given;
  #isText;
  #wantsNumber;

  /**
   * @param {string} name
   * @param {unknown} value
   */
  constructor(name, value) {
    const isText = typeof value === "string" && !hasUnseen(value);
    const text = isText ? value : escapeUnseen(JSON.stringify(value));
    super(visible(name), h("textarea", { rows: 1, class: !isText && "json", spellcheck: !isText && "false" }, text));
    this.name = name;
    this.#given = this.box.value;
    this.#isText = isText;
    this.#wantsNumber = !isText && /^-?\d/.test(text);
    this.element.classList.toggle("wide", text.length >= WIDE_FROM || text.includes("\n"));
    this.box.onkeydown = (event) => {
      const isPlain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing);
      if (event.key !== "Enter" || !isPlain || this.box.value.includes("\n")) return;
      event.preventDefault();
      this.box.form?.requestSubmit();
    };
  }

  isEdited() {
    return this.box.value !== this.#given;
  }

  value() {
    return this.#isText ? this.box.value : parseExact(this.box.value);
  }

  /** Whether it can be sent. */
  check() {
    try {
      this.value();
      return true;
    } catch {
      const other = this.#wantsNumber ? "This must be a number." : "This must be JSON. Put text in double quotes.";
      this.complain(WITH_COMMA.test(this.box.value) ? NO_COMMA : other);
      return false;
    }
  }

  /** @param {string} message The gate's refusal of this value. */
  refuse(message) {
    this.complain([sentence(message), WITH_COMMA.test(this.box.value) && ` ${NO_COMMA}`]);
  }
}

export class ValueBoxes {
  /** @type {Pager<Leaf>} */
  #pager = new Pager({
    name: "values",
    unit: "Values",
    size: PAGE_SIZE,
    draw: (leaves) => h("div", { class: "boxes" }, leaves.map(drawLeaf)),
  });
  #draft;
  #leaves;
  #changedFields;
  #isRequest;

  /** @param {Action} action */
  constructor({ input, records, httpRequest }) {
    this.#isRequest = Boolean(httpRequest);
    this.#draft = parseExact(JSON.stringify(input));
    const labels = new Map(records.map(({ recordId, label }) => [recordId, label]));
    this.#leaves = leavesOf(this.#draft, [], "", labels);
    this.isEmpty = this.#leaves.length === 0;
    const diffs = records.flatMap(({ fieldDiff }) => fieldDiff).filter((diff) => !isContext(diff));
    this.#changedFields = new Set(diffs.map(({ field }) => field));
    this.element = this.#pager.show(this.#leaves);
  }

  /** Goes to the first value that would be written, past the keys that only say where. */
  focus() {
    const isWritten = (/** @type {Leaf} */ { pointer }) =>
      pointer.split("/").some((key) => this.#changedFields.has(key));
    const inBody = this.#leaves.filter(({ pointer }) => this.#isRequest && pointer.startsWith("/body"));
    const candidates = inBody.length > 0 ? inBody : this.#leaves;
    const { box } = this.#goTo(candidates.find(isWritten) ?? candidates[0]);
    if (box.value.length < WIDE_FROM && !box.value.includes("\n")) box.select();
  }

  edits() {
    return this.#leaves.flatMap(({ field }) => (field?.isEdited() ? [field] : []));
  }

  /** Undefined if a value can't be read. Its box then says why. */
  json() {
    const [invalid] = this.#leaves.filter(({ field }) => field?.check() === false);
    if (invalid) return void this.#goTo(invalid);
    for (const { parent, key, field } of this.#leaves) if (field) parent[key] = field.value();
    return pretty(this.#draft);
  }

  /**
   * Puts a refusal beside the value that it begins by naming. False if it names none.
   * @param {string} message
   */
  blame(message) {
    const leaf = this.#leaves.find(({ pointer }) => [": ", " "].some((end) => message.startsWith(pointer + end)));
    if (leaf) this.#goTo(leaf).refuse(message);
    return leaf !== undefined;
  }

  /** @param {Leaf} leaf */
  #goTo(leaf) {
    this.#pager.turnToItem(this.#leaves.indexOf(leaf));
    const field = fieldOf(leaf);
    field.box.focus();
    return field;
  }
}

/** @param {Leaf} leaf */
function fieldOf(leaf) {
  return (leaf.field ??= new ValueField(leaf.name, leaf.parent[leaf.key]));
}

/** @param {Leaf} leaf */
function drawLeaf(leaf) {
  return [
    leaf.heading !== undefined && h("p", { class: "wide" }, h("b", {}, visible(leaf.heading))),
    fieldOf(leaf).element,
  ];
}

/**
 * @param {unknown} parent
 * @param {string[]} path
 * @param {string} at The parent's JSON Pointer.
 * @param {Map<string, string>} labels By record id.
 * @returns {Leaf[]}
 */
function leavesOf(parent, path, at, labels) {
  if (!isContainer(parent)) return [];
  return Object.entries(parent).flatMap(([key, value]) => {
    const here = [...path, Array.isArray(parent) ? `#${Number(key) + 1}` : key];
    const pointer = `${at}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    const below = leavesOf(value, here, pointer, labels);
    if (below.length === 0) return [{ name: here.join(" › "), pointer, parent, key }];
    if (at === "/records" && isContainer(value)) {
      const id = typeof value.id === "string" ? value.id : JSON.stringify(value.id);
      below[0].heading = labels.get(id) || `Record ${Number(key) + 1}`;
    }
    return below;
  });
}
