// One value, or one field's before and after, shown so that no two different values look alike.

import { button, fill, h } from "../lib/dom.js";
import { isContainer, pretty } from "../lib/json.js";
import { counted, marked, visible } from "../lib/text.js";
import { wordDiff } from "../lib/word-diff.js";

/** @import { Child, FieldDiff } from "../lib/types.js" */

const WORD_DIFF_FROM = 60;
const SCROLL_FROM = 1500;
const FOLD_FROM = 400;
const FOLD_CONTEXT = 80;
const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;
const LOOKS_LIKE_A_LITERAL = /^(null|true|false|empty text|[[{].*[\]}])$/s;
// Line breaks and indents get no marks. Printed JSON needs none: a string's own breaks are escapes there.
const AS_LAYOUT = { plainSpaces: /^/ };

/**
 * @param {unknown} value
 * @param {boolean} isQuoted Sets text apart from a number that is spelled the same.
 */
export function shownValue(value, isQuoted = false) {
  if (value === null) return h("span", { class: "nothing" }, "null");
  if (value === "") return h("span", { class: "nothing" }, "empty text");
  if (typeof value !== "string") {
    const json = pretty(value);
    return scrollable(h("span", { class: "text json" }, withTextBlocks(json)), json.length);
  }
  const text = isQuoted || LOOKS_LIKE_A_LITERAL.test(value) ? h("q", {}, visible(value)) : visible(value);
  return scrollable(text, value.length);
}

/**
 * Printed JSON, in which a string of several lines, such as a mail's text, is set apart as the text that it is.
 * @param {string} json
 * @returns {Child}
 */
function withTextBlocks(json) {
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const { 0: literal, index } of json.includes("\\n") ? json.matchAll(JSON_STRING) : []) {
    const [text, end] = [JSON.parse(literal), index + literal.length];
    if (!text.includes("\n") || json[end] === ":") continue;
    parts.push(marked(json.slice(done, index), AS_LAYOUT), h("span", { class: "text-block" }, visible(text)));
    // The block ends its line, so the comma and the break after it would only make an empty one.
    done = json.indexOf("\n", end) + 1;
  }
  return [parts, marked(json.slice(done), AS_LAYOUT)];
}

/**
 * A value that is there only to be read, such as a file or a patch. Its spaces and line breaks are its layout.
 * @param {unknown} value
 */
export function contextValue(value) {
  return typeof value === "string" && value.includes("\n") ? shownLines(value) : shownValue(value);
}

/** @param {string} text */
export function shownLines(text) {
  return scrollable(h("bdi", { class: "text lines" }, marked(text, AS_LAYOUT)), text.length);
}

/**
 * Content that is drawn only when it is opened, since it may be large.
 * @param {string} summary
 * @param {() => Child} draw
 */
export function folded(summary, draw) {
  const details = h("details", { class: "folded" }, h("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(h("div", {}, draw())), { once: true });
  return details;
}

/**
 * @param {string} summary
 * @param {unknown} value
 */
export function foldedValue(summary, value) {
  return folded(summary, () => h("div", { class: "code" }, shownValue(value)));
}

/**
 * @param {FieldDiff} diff
 * @returns {[Child, Child]}
 */
export function shownChange({ before, after }) {
  const areTexts = typeof before === "string" && typeof after === "string";
  if (areTexts && before && after && Math.max(before.length, after.length) >= WORD_DIFF_FROM) {
    return comparedByWord(before, after, false);
  }
  if (isContainer(before) && isContainer(after)) return comparedByWord(pretty(before), pretty(after), true);
  const changesType = !areTexts && before !== null && after !== null;
  return [removed(before, changesType), added(after, changesType)];
}

/**
 * @param {unknown} value
 * @param {boolean} isQuoted
 */
export function removed(value, isQuoted = false) {
  return h("del", { class: "whole" }, shownValue(value, isQuoted));
}

/**
 * @param {unknown} value
 * @param {boolean} isQuoted
 */
export function added(value, isQuoted = false) {
  return h("ins", { class: "whole" }, shownValue(value, isQuoted));
}

/**
 * @param {string} before
 * @param {string} after
 * @param {boolean} isJson
 * @returns {[Child, Child]}
 */
function comparedByWord(before, after, isJson) {
  const pieces = wordDiff(before, after);
  // In a text of several lines, only the spaces and breaks that change are marked.
  const style = isJson ? "json" : before.includes("\n") && after.includes("\n") ? "lines" : "";
  /**
   * @param {"removed" | "added"} change
   * @param {number} length
   */
  const side = (change, length) => {
    const own = pieces.filter(({ kind }) => kind === "same" || kind === change);
    const parts = own.map(({ kind, text }) => {
      if (kind === "same") return withoutMiddle(text, style ? AS_LAYOUT : { plainSpaces: /^ $/ });
      return h(kind === "added" ? "ins" : "del", {}, marked(text, isJson && text.trim() ? AS_LAYOUT : {}));
    });
    return scrollable(h("bdi", { class: `text ${style}` }, parts), length, countOf(pieces));
  };
  return [side("removed", before.length), side("added", after.length)];
}

/**
 * A removal and the addition after it are one change.
 * @param {import("../lib/word-diff.js").Piece[]} pieces
 */
function countOf(pieces) {
  return pieces.filter(({ kind }, index) => kind !== "same" && (pieces[index - 1]?.kind ?? "same") === "same").length;
}

/**
 * Folds the middle of a long unchanged stretch away, so that a change can't hide behind it.
 * @param {string} text
 * @param {{plainSpaces: RegExp}} marks
 */
function withoutMiddle(text, marks) {
  if (text.length < FOLD_FROM) return marked(text, marks);
  const characters = [...text];
  const part = (/** @type {number} */ from, to = Infinity) => marked(characters.slice(from, to).join(""), marks);
  const middle = h("span", { tabindex: -1 });
  const unfold = () => fill(middle, part(FOLD_CONTEXT, -FOLD_CONTEXT)).focus({ preventScroll: true });
  middle.append(button(`Show ${counted(characters.length - 2 * FOLD_CONTEXT, "unchanged character")}`, unfold, "fold"));
  return [part(0, FOLD_CONTEXT), middle, part(-FOLD_CONTEXT)];
}

/**
 * @param {HTMLElement} content
 * @param {number} length
 * @param {number} changes Said below the box, since some may be scrolled out of sight.
 */
function scrollable(content, length, changes = 0) {
  if (length < SCROLL_FROM) return content;
  const size = counted(length, "character");
  const box = h("span", { class: "long", role: "group", "aria-label": size, tabindex: 0 }, content);
  return [box, h("small", { class: "size" }, `${size} in all`, changes > 0 && `, with ${counted(changes, "change")}`)];
}
