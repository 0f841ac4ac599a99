// The Revise form. A draft is of one input: it outlives an expiry or a refresh, and is never sent against another.

import { codeOf, request } from "../lib/api.js";
import { onlyNamesUndone } from "../lib/change.js";
import { fill, h } from "../lib/dom.js";
import { standsRestaged, wentStale } from "../lib/proposal.js";
import { isInvolved } from "../lib/rights.js";
import { visible } from "../lib/text.js";
import { notice } from "../lib/widgets.js";
import { callName } from "./call-names.js";
import { attempt, form, refusal } from "./forms.js";
import { InputEditor } from "./input-editor.js";
import { keepingTrack } from "./steady.js";
import { shownLines } from "./values.js";

/** @import { Action, Person, Proposal } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */

const SET_ASIDE = "This changed while you were revising it, so your draft was not sent. You had typed:";

/**
 * @param {Action} action
 * @param {Person} person
 */
export function mayRevise(action, person) {
  const { status, supersededBy, batchId, bindings } = action;
  // A runtime's revision keeps the versions of its preview, so it would go stale too.
  if (action.runsInRuntime && wentStale(action)) return false;
  const isOpen = status === "pending" ? !batchId : ["expired", "failed", "cancelled"].includes(status);
  const hasOwnInput = bindings.length === 0 && !onlyNamesUndone(action);
  return isOpen && hasOwnInput && !supersededBy && !standsRestaged(action) && isInvolved(person, action);
}

export class Reviser {
  element = h("div", { class: "reviser" });
  #news = h("div");
  #problem = h("div");
  /** @type {{action: Action, editor: InputEditor} | undefined} */
  #draft;
  /** @type {Proposal | undefined} */
  #proposal;
  #controls;
  #saveTicks;

  /**
   * @param {Controls} controls
   * @param {() => Promise<boolean>} saveTicks
   */
  constructor(controls, saveTicks = async () => true) {
    this.#controls = controls;
    this.#saveTicks = saveTicks;
  }

  /**
   * @param {Proposal} proposal
   * @param {Person} person
   */
  show(proposal, person) {
    this.#proposal = proposal;
    if (!this.#draft) return;
    const { action, editor } = this.#draft;
    const now = proposal.kind === "actions" ? proposal.actions[0] : proposal.actions.find(({ id }) => id === action.id);
    if (now && mayRevise(now, person) && JSON.stringify(now.input) === JSON.stringify(action.input)) {
      this.#draft.action = now;
      const kept = `This ${now.status === "cancelled" ? "was" : "has"} ${now.status}. Your draft stages a new action.`;
      if (now.status !== action.status) fill(this.#news, now.status !== "pending" && notice("info", kept));
      return;
    }
    const edits = editor.mode.edits();
    const typed = edits.map(({ name, box }) => h("p", {}, h("b", {}, visible(name)), " ", shownLines(box.value)));
    const wasOpen = this.element.contains(editor.element);
    this.#draft = undefined;
    fill(this.element, wasOpen && edits.length > 0 && notice("warn", h("p", { role: "alert" }, SET_ASIDE), typed));
  }

  startOver() {
    fill(this.element);
  }

  /**
   * @param {Action} action
   * @param {HTMLElement} opener
   */
  open(action, opener) {
    if (this.#draft?.action.id !== action.id) this.#draft = { action, editor: new InputEditor(action) };
    const { editor } = this.#draft;
    const close = () => {
      keepingTrack(() => fill(this.element));
      const target = opener.checkVisibility() ? opener : this.element.closest(".card");
      if (target instanceof HTMLElement) target.focus();
    };
    const proposal = this.#proposal;
    const index = proposal?.actions.findIndex(({ id }) => id === action.id) ?? 0;
    const alone = proposal?.kind === "batches" && `${callName(proposal, index)} will be staged by itself.`;
    fill(this.#news, alone && notice("info", alone));
    const fields = form(editor.element, { label: "Preview revision", submit: () => this.#submit(), close });
    fill(this.element, this.#news, fill(this.#problem), fields);
    editor.mode.focus();
  }

  #submit() {
    const draft = this.#draft;
    const json = draft?.editor.mode.json();
    if (!draft || json === undefined) return;
    const step = async () => {
      if (!(await this.#saveTicks()) || this.#draft !== draft) return;
      const { pendingAction } = await request("POST", `/actions/${draft.action.id}/revise`, `{"input":${json}}`);
      this.#draft = undefined;
      await this.#controls.open(pendingAction.id);
    };
    /** @param {unknown} error */
    const explain = (error) => {
      const isBlamed = error instanceof Error && codeOf(error) && draft.editor.mode.blame?.(error.message);
      return !isBlamed && refusal(error);
    };
    void attempt({ area: this.element, problem: this.#problem, controls: this.#controls }, step, explain);
  }
}
