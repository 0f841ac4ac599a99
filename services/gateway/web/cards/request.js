// What goes to another system's server: the exact HTTP request, and the defaults that the server adds itself.

import { h } from "../lib/dom.js";
import { isOpaque } from "../lib/proposal.js";
import { counted, visible } from "../lib/text.js";
import { identifier } from "../lib/widgets.js";
import { folded, shownLines, shownValue } from "./values.js";

/** @import { Action, HttpRequest } from "../lib/types.js" */

const MAX_OPEN_DEFAULTS = 8;

/** @param {Action} action */
export function exactRequest(action) {
  const { httpRequest, bindings, intent } = action;
  if (!httpRequest) return null;
  const { method, target, headers, body } = httpRequest;
  const line = h("p", { class: "request-line" }, h("b", {}, identifier(method)), " ", identifier(target));
  const hasMore = body !== null || Object.keys(headers).length > 0;
  // Here no diff says what the body asks for.
  const isOpen = isOpaque(action) || (intent.kind === "delete" && body !== null);
  const draw = () => headersAndBody(httpRequest);
  const rest = hasMore && (isOpen ? draw() : folded(body === null ? "Headers" : "Headers and body", draw));
  return h(
    "div",
    { class: "code request", role: "group", "aria-label": "The request" },
    line,
    rest,
    bindings.length > 0 && h("p", { class: "caption" }, "A name in braces is filled in from an earlier step."),
  );
}

/** @param {HttpRequest} request */
function headersAndBody({ headers, body }) {
  const lines = Object.entries(headers).map(([name, value]) =>
    h("li", {}, h("code", {}, h("span", { class: "muted" }, visible(name), ": "), visible(value))),
  );
  return [
    lines.length > 0 && h("ul", { "aria-label": "Headers" }, lines),
    // Never parsed and printed again: this is the very text that is sent.
    body !== null && h("div", { class: "request-body" }, body === "" ? shownValue(body) : shownLines(body)),
  ];
}

/** @param {Action} action */
export function serverDefaults({ serverDefaults = {} }) {
  const defaults = Object.entries(serverDefaults);
  if (defaults.length === 0) return null;
  const title = `The server's defaults, for ${counted(defaults.length, "field")} not sent`;
  const items = () => defaults.map(([pointer, value]) => h("li", {}, identifier(pointer), " ", defaultValue(value)));
  const draw = () => h("ul", { class: "pairs defaults", "aria-label": "The server's defaults" }, items());
  return defaults.length > MAX_OPEN_DEFAULTS
    ? folded(title, draw)
    : h("div", {}, h("p", { class: "caption" }, title), draw());
}

/** @param {unknown} value Text is quoted, since no column sets it apart from its name or from a number. */
function defaultValue(value) {
  return h("b", {}, shownValue(value, true));
}
