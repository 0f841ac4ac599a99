// What a person found when they checked a write whose outcome is unknown.

import { request } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { visible } from "../lib/text.js";
import { shortMoment } from "../lib/time.js";
import { user } from "../lib/widgets.js";
import { wasWritten } from "./background.js";
import { NoteField, attempt, form } from "./forms.js";

/** @import { Action, HistoryEntry } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */

/** @param {HistoryEntry} finding */
export function shownFinding(finding) {
  const { userId, at, reason } = finding;
  const found = h("b", {}, wasWritten(finding) ? "it was written" : "it was not written");
  return [
    h("p", {}, user(userId ?? ""), " checked, and found that ", found, ". ", h("small", {}, shortMoment(at))),
    reason && h("blockquote", {}, visible(reason)),
  ];
}

/**
 * @param {Action} action
 * @param {HistoryEntry | undefined} earlier
 * @param {Controls} controls
 */
export function findingForm(action, earlier, controls) {
  const [area, problem] = [h("div", { class: "finding" }), h("div")];
  const [yes, no] = [0, 1].map(() => h("input", { type: "radio", name: "written", required: true }));
  const note = new NoteField("How you know (optional)");
  const record = async () => {
    await request("POST", `/actions/${action.id}/finding`, { written: yes.checked, note: note.text() });
    await controls.reload();
  };
  const submit = () => note.check() && attempt({ area, problem, controls }, record);
  const close = () => fill(area, opener) && opener.focus();
  const open = () => {
    const choices = h(
      "fieldset",
      {},
      h("legend", {}, "What did you find? It goes into the history, and nothing runs."),
      h("label", { class: "tick" }, yes, "It was written"),
      h("label", { class: "tick" }, no, "It was not written"),
    );
    fill(area, form([choices, note.element, fill(problem)], { label: "Record it", submit, close }));
    yes.focus();
  };
  const opener = button(earlier ? "Correct the finding" : "Record what you found", open, "small");
  return fill(area, opener);
}
