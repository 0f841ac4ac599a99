// Shows untrusted text so that nothing in it is hidden or can reorder its surroundings.

import { h } from "./dom.js";

/** @import { Child } from "./types.js" */

// Controls, format and unassigned characters, whatever else draws nothing, and every space but the plain one.
const UNSEEN = String.raw`[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[ \n\t]]`;
const ODD_SPACE = String.raw`[\n\t]| {2,}|^ | $`;
const HAS_UNSEEN = new RegExp(UNSEEN, "v");
const EACH_UNSEEN = new RegExp(UNSEEN, "gv");
// Joiners and variation selectors are harmless inside an emoji, so emoji are matched first and left alone.
const MARKED = new RegExp(String.raw`(?=\p{Emoji})\p{RGI_Emoji}|(?<unseen>${UNSEEN})|(?<space>${ODD_SPACE})`, "gv");
const NEEDS_MARKS = new RegExp(`${UNSEEN}|${ODD_SPACE}`, "v");
// An element for each of many thousand marks would hang the tab, so past this many they are spelled out as text.
const MAX_MARKS = 500;
const SPACE_KINDS = new Map([
  ["\n", "newline"],
  ["\t", "tab"],
]);

/** @param {string} text */
export function visible(text) {
  return h("bdi", { class: "text" }, marked(text));
}

/**
 * @param {string} text
 * @param {{plainSpaces?: RegExp}} options Whitespace that matches is layout, and gets no mark.
 * @returns {Child}
 */
export function marked(text, { plainSpaces } = {}) {
  if (!NEEDS_MARKS.test(text)) return text;
  const finds = [...text.matchAll(MARKED)].filter(
    ({ 0: found, groups }) => groups?.unseen || (groups?.space && !plainSpaces?.test(found)),
  );
  const [unseen, space] = finds.length > MAX_MARKS ? [unseenAsText, spaceAsText] : [unseenMark, spaceMark];
  const parts = [];
  let done = 0;
  for (const { 0: found, index, groups } of finds) {
    parts.push(text.slice(done, index), groups?.unseen ? unseen(found) : space(found));
    done = index + found.length;
  }
  parts.push(text.slice(done));
  return finds.length > MAX_MARKS ? parts.join("") : parts;
}

/** @param {string} character */
function codePoint(character) {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** @param {string} character */
function unseenMark(character) {
  return h("span", { class: "unseen", dir: "ltr", title: "An invisible character" }, codePoint(character));
}

/** @param {string} character */
function unseenAsText(character) {
  return `[${codePoint(character)}]`;
}

/** @param {string} space */
function spaceAsText(space) {
  return space.replaceAll(" ", "·").replace("\n", "↵\n").replace("\t", "⇥");
}

/** @param {string} space */
function spaceMark(space) {
  const kind = SPACE_KINDS.get(space) ?? "space";
  const name = kind === "space" ? counted(space.length, "space") : kind;
  return h("span", { class: kind, role: "img", "aria-label": name }, space);
}

/** @param {string} text */
export function hasUnseen(text) {
  return HAS_UNSEEN.test(text);
}

/**
 * The same JSON with invisible characters as escapes, for where marks can't go, such as a text box.
 * @param {string} json
 */
export function escapeUnseen(json) {
  const escape = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(EACH_UNSEEN, (character) => character.split("").map(escape).join(""));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} count */
export function grouped(count) {
  return count.toLocaleString("en");
}

/**
 * The gate words its messages as clauses.
 * @param {string} clause
 */
export function sentence(clause) {
  const capitalized = clause.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  return visible(/[.!?…]$/.test(clause) ? capitalized : `${capitalized}.`);
}
