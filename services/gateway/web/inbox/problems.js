// Failures, in words for someone who doesn't run the gate.

import { codeOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { errorNotice } from "../lib/widgets.js";

/**
 * @param {unknown} error
 * @param {string} [consequence] What it means for the person.
 */
export function problemNotice(error, consequence) {
  const isOutage = codeOf(error) === "unavailable";
  return errorNotice(isOutage ? "the gate can't be reached just now" : error, consequence && h("p", {}, consequence));
}

/**
 * Leaves the same words in place, so that a screen reader doesn't repeat them on every retry.
 * @param {HTMLElement} place
 * @param {HTMLElement} notice
 */
export function report(place, notice) {
  if (place.textContent !== notice.textContent) place.replaceChildren(notice);
}
