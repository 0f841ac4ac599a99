// The buttons of a pending proposal, and the forms behind Cancel and Revise.

import { codeOf, request } from "../lib/api.js";
import { onlyNamesUndone, sqlOf } from "../lib/change.js";
import { button, fill, h, labelled } from "../lib/dom.js";
import { barToApproving, isInvolved } from "../lib/rights.js";
import { isDangerous, pathOf, statusOf } from "../lib/proposal.js";
import { errorNotice, notice } from "../lib/widgets.js";
import { canRefresh, restageButtons } from "./follow-ups.js";
import { InputEditor } from "./input-editor.js";
import { guard, hold } from "./steady.js";

/** @import { Child, Person, Proposal } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */
/** @import { Selection } from "./selection.js" */

const MAX_REASON_LENGTH = 500;
const LOST_ANSWER = "Your request may have got through. This card will show it if so, and trying again is safe.";

export class Decision {
  #replaced = h("div");
  #problem = h("div");
  #form = h("div");
  #hint = h("p", { class: "hint", id: "hint" });
  #reason = h("textarea", { rows: 2, maxlength: MAX_REASON_LENGTH });
  #revise = button("Revise", () => this.#openRevise());
  #cancel = button("Cancel", () => this.#openCancel());
  #confirm = button("Confirm", () => this.#sendConfirm(), "primary");
  #bar = h("div", { class: "buttons" }, this.#hint, this.#revise, this.#cancel, this.#confirm);
  element = h("fieldset", { class: "decision section", "aria-label": "Decision" });
  /** @type {{proposal: Proposal, person: Person} | undefined} */
  #shown;
  /** @type {InputEditor | undefined} */
  #editor;
  #isUnread = false;
  #selection;
  #controls;

  /**
   * @param {Selection} selection
   * @param {Controls} controls
   */
  constructor(selection, controls) {
    this.#selection = selection;
    this.#controls = controls;
    this.#confirm.setAttribute("aria-describedby", "hint");
    this.element.append(this.#replaced, this.#problem, this.#form, this.#bar);
    selection.addEventListener("change", () => this.#showButtons());
  }

  /**
   * @param {Proposal} proposal
   * @param {Person} person
   * @param {boolean} isUnasked
   */
  show(proposal, person, isUnasked) {
    // A new action's button may appear just where the person has been clicking.
    if (proposal.id !== this.#shown?.proposal.id) hold(this.#confirm);
    // An old draft must not bring back what someone else has revised.
    if (isUnasked) this.#editor = undefined;
    guard(this.#confirm);
    this.#shown = { proposal, person };
    this.element.hidden = statusOf(proposal.actions) !== "pending";
    if (isUnasked) this.#askToReread();
    this.#showButtons();
  }

  /** Drops the forms, their drafts and the notices. */
  startOver() {
    [this.#replaced, this.#problem, this.#form].forEach((part) => fill(part));
    this.#bar.hidden = this.#isUnread = false;
    this.#shown = this.#editor = undefined;
    this.#reason.value = "";
  }

  #askToReread() {
    const box = h("input", { type: "checkbox" });
    box.onchange = () => {
      this.#isUnread = !box.checked;
      this.#showButtons();
    };
    this.#isUnread = true;
    const news = h("p", { role: "alert" }, "A newer version has replaced the one that you were reading.");
    fill(this.#replaced, notice("warn", news, h("label", { class: "tick" }, box, "I have read the new version")));
    fill(this.#problem);
  }

  #showButtons() {
    if (!this.#shown) return;
    const { proposal, person } = this.#shown;
    const [first] = proposal.actions;
    const mayAct = isInvolved(person, first);
    const bar = mayAct ? barToApproving(person, first) : "You may read this, but not decide it.";
    const { label, lack } = this.#selection.confirmation(proposal);
    const runsDanger = proposal.actions.some(
      (action) =>
        isDangerous(action) && (proposal.kind === "actions" || this.#selection.hasCall(action, proposal.isPlan)),
    );
    this.#hint.textContent = bar ?? lack ?? "Nothing is written until you confirm.";
    this.#revise.hidden = !mayAct || proposal.kind === "batches" || onlyNamesUndone(first);
    this.#cancel.hidden = !mayAct;
    this.#confirm.hidden = bar !== undefined;
    this.#confirm.disabled = lack !== undefined || this.#isUnread;
    this.#confirm.textContent = label;
    this.#confirm.classList.toggle("danger", runsDanger);
  }

  #sendConfirm() {
    if (this.#confirm.ariaDisabled) return;
    void this.#attempt(async (proposal) => {
      // The stream reports the run, so there is no need to hold a connection open for it.
      await request("POST", `${pathOf(proposal)}/confirm?waitSeconds=1`, this.#selection.confirmation(proposal).body);
      await this.#controls.reload();
    });
  }

  #openCancel() {
    const fields = labelled("Reason (optional). The agent is told.", this.#reason);
    this.#openForm(fields, this.#cancel, "Cancel it", async (proposal) => {
      await request("POST", `${pathOf(proposal)}/cancel`, { reason: this.#reason.value.trim() || undefined });
      await this.#controls.reload();
    });
  }

  #openRevise() {
    if (!this.#shown) return;
    const [action] = this.#shown.proposal.actions;
    const editor = (this.#editor ??= new InputEditor(action.input, sqlOf(action)));
    this.#openForm(editor.element, this.#revise, "Preview revision", async (proposal) => {
      const { pendingAction } = await request("POST", `${pathOf(proposal)}/revise`, `{"input":${editor.json()}}`);
      await this.#controls.open(pendingAction.id);
    });
  }

  /**
   * @param {Child} fields
   * @param {HTMLElement} opener
   * @param {string} label
   * @param {(proposal: Proposal) => Promise<void>} submit
   */
  #openForm(fields, opener, label, submit) {
    const close = () => {
      fill(this.#form);
      fill(this.#problem);
      this.#bar.hidden = false;
      hold(this.#confirm);
      opener.focus();
    };
    const buttons = h(
      "div",
      { class: "buttons" },
      button("Back", close),
      h("button", { class: "button primary" }, label),
    );
    const form = h("form", {}, fields, buttons);
    form.onkeydown = ({ key }) => void (key === "Escape" && close());
    form.onsubmit = (event) => {
      event.preventDefault();
      void this.#attempt(submit);
    };
    this.#bar.hidden = true;
    fill(this.#problem);
    fill(this.#form, form);
    form.querySelector("textarea")?.focus();
  }

  /** @param {(proposal: Proposal) => Promise<void>} step */
  async #attempt(step) {
    if (!this.#shown || this.element.ariaBusy) return;
    const { proposal } = this.#shown;
    // Busy, not disabled: a disabled control would drop the keyboard's focus.
    this.element.ariaBusy = "true";
    fill(this.#problem);
    try {
      await step(proposal);
    } catch (error) {
      const doubt = codeOf(error) === "unavailable" && h("p", {}, LOST_ANSWER);
      fill(this.#problem, errorNotice(error, doubt, codeOf(error) === "stale_version" && this.#staleAdvice(proposal)));
      this.#problem.scrollIntoView({ block: "nearest" });
      if (["expired", "invalid_status"].includes(codeOf(error) ?? "")) await this.#controls.reload();
    }
    this.element.ariaBusy = null;
  }

  /** @param {Proposal} proposal */
  #staleAdvice({ kind, isPlan, actions: [action] }) {
    if (kind === "actions" && canRefresh(action)) {
      return [h("p", {}, "Nothing was written."), restageButtons(action, [["Refresh", "refresh"]], this.#controls)];
    }
    const orUntick = kind === "batches" && !isPlan ? "Untick that call, or cancel" : "Cancel this";
    return h("p", {}, `Nothing was written. ${orUntick} and have the agent ask again.`);
  }
}
