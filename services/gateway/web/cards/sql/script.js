// What the agent sent with a change: its reason, its SQL and the parameters. All of it is only text.

import { h } from "../../lib/dom.js";
import { visible } from "../../lib/text.js";
import { Pager } from "../pager.js";
import { shownLines, shownValue } from "../values.js";

/** @import { Action, ChangeInput } from "../../lib/types.js" */

const PARAMS_PER_PAGE = 30;

/**
 * @param {ChangeInput} input
 * @param {Action} action
 */
export function agentsReason({ reason }, { origin }) {
  if (!reason) return null;
  const isEdited = origin?.inputChanges.some(({ field }) => field === "/reason");
  const whose = isEdited ? "The reviser's word" : "The agent's word";
  return h("blockquote", { class: "reason" }, h("small", {}, `${whose}, which the gate can't check`), visible(reason));
}

/** @param {ChangeInput} input */
export function script({ sql, params }) {
  return h(
    "details",
    { class: "folded script", open: true },
    h("summary", {}, "The SQL. It never runs as a write: the rows below are worked out from it."),
    h("div", { class: "code" }, shownLines(sql), Array.isArray(params) && params.length > 0 && parameters(params)),
  );
}

/** @param {unknown[]} params */
function parameters(params) {
  /** @param {[number, unknown][]} page */
  const draw = (page) =>
    h(
      "ul",
      { class: "pairs", "aria-label": "Parameters" },
      page.map(([index, value]) => h("li", {}, h("code", {}, `$${index + 1} = `), shownValue(value, true))),
    );
  return new Pager({ name: "parameters", size: PARAMS_PER_PAGE, draw }).show([...params.entries()]);
}
