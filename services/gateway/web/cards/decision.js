// The buttons of a pending proposal, and the form behind Cancel.

import { codeOf, request } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { isDangerous, pathOf, statusOf } from "../lib/proposal.js";
import { barToApproving, isInvolved } from "../lib/rights.js";
import { errorNotice, notice } from "../lib/widgets.js";
import { withCallNames } from "./call-names.js";
import { confirmation } from "./confirmation.js";
import { NoteField, attempt, form, refusal } from "./forms.js";
import { mayRevise } from "./revise.js";
import { staleNotice } from "./stale.js";
import { guard, hold } from "./steady.js";

/** @import { Detailed, Person } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */
/** @import { Reviser } from "./revise.js" */
/** @import { Selection } from "./selection.js" */

const TICKS_CHANGED = "Someone has just changed the ticks, so nothing was confirmed. Check them, and confirm again.";

export class Decision {
  #replaced = h("div");
  #stale = h("div");
  #problem = h("div");
  #form = h("div");
  #hint = h("p", { class: "hint", id: "hint" });
  #reason = new NoteField("Reason (optional). The agent is told.");
  #revise = button("Revise", () => this.#openRevise());
  #cancel = button("Cancel", () => this.#openCancel());
  #confirm = button("Confirm", () => this.#sendConfirm(), "primary");
  #bar = h("div", { class: "buttons bar" }, this.#hint, this.#revise, this.#cancel, this.#confirm);
  #whilePending = [this.#replaced, this.#stale, this.#problem, this.#form, this.#bar];
  element = h("fieldset", { class: "decision section", "aria-label": "Decision" });
  /** @type {{proposal: Detailed, person: Person} | undefined} */
  #shown;
  #isUnread = false;
  #selection;
  #reviser;
  #controls;

  /**
   * @param {Selection} selection
   * @param {Reviser} reviser
   * @param {Controls} controls
   */
  constructor(selection, reviser, controls) {
    this.#selection = selection;
    this.#reviser = reviser;
    this.#controls = controls;
    this.#confirm.setAttribute("aria-describedby", "hint");
    const notices = [this.#replaced, this.#stale, selection.element, this.#problem];
    this.element.append(...notices, reviser.element, this.#form, this.#bar);
    selection.addEventListener("change", () => this.#showButtons());
  }

  /**
   * @param {Detailed} proposal
   * @param {Person} person
   * @param {boolean} isUnasked
   */
  show(proposal, person, isUnasked) {
    const [earlier, earlierBody] = [this.#shown?.proposal, this.#body()];
    this.#shown = { proposal, person };
    this.#selection.show(proposal);
    // The button may have appeared just where the person has been clicking, or have come to mean something else.
    if (proposal.id !== earlier?.id || this.#body() !== earlierBody) hold(this.#confirm);
    guard(this.#confirm);
    for (const part of this.#whilePending) part.hidden = statusOf(proposal.actions) !== "pending";
    if (this.#form.hidden) fill(this.#form);
    if (proposal.id !== earlier?.id || proposal.staleRefusal?.at !== earlier.staleRefusal?.at) {
      const saveTicks = () => this.#selection.save();
      fill(this.#stale, staleNotice(proposal, person, this.#controls, saveTicks));
    }
    if (isUnasked) this.#askToReread();
    this.#showButtons();
  }

  /** Drops the form, its text and the notices. */
  startOver() {
    [this.#replaced, this.#problem, this.#form].forEach((part) => fill(part));
    this.#isUnread = false;
    this.#shown = undefined;
    this.#reason.box.value = "";
    this.#reason.complain(null);
  }

  #body() {
    return this.#shown && JSON.stringify(confirmation(this.#shown.proposal, this.#selection).body);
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
    const { label, lack } = confirmation(proposal, this.#selection);
    const runsDanger = proposal.actions.some(
      (action) =>
        isDangerous(action) && (proposal.kind === "actions" || this.#selection.hasCall(action, proposal.isPlan)),
    );
    this.#hint.textContent = bar ?? lack ?? "Nothing is written until you confirm.";
    this.#revise.hidden = !mayRevise(first, person);
    this.#cancel.hidden = !mayAct;
    this.#confirm.hidden = bar !== undefined;
    this.#confirm.disabled = lack !== undefined || this.#isUnread;
    if (this.#confirm.textContent !== label) this.#confirm.textContent = label;
    this.#confirm.classList.toggle("danger", runsDanger);
  }

  #sendConfirm() {
    if (this.#confirm.ariaDisabled) return;
    this.#attempt(async (proposal) => {
      const body = this.#body();
      if (!(await this.#selection.save())) return;
      // Naming a record or a call puts it back, so the list must not be older than another person's untick.
      if (body !== "{}") await this.#controls.sync();
      if (this.#shown?.proposal.id !== proposal.id || this.#bar.hidden) return;
      if (this.#body() !== body) throw new Error(TICKS_CHANGED);
      // The stream reports the run, so there is no need to hold a connection open for it.
      const waitSeconds = proposal.actions.some((action) => action.runsInRuntime) ? 0 : 1;
      await request("POST", `${pathOf(proposal)}/confirm?waitSeconds=${waitSeconds}`, body);
      await this.#controls.reload();
    });
  }

  #openRevise() {
    fill(this.#problem);
    if (this.#shown) this.#reviser.open(this.#shown.proposal.actions[0], this.#revise);
  }

  #openCancel() {
    const close = () => {
      fill(this.#form);
      fill(this.#problem);
      hold(this.#confirm);
      this.#cancel.focus();
    };
    const submit = () =>
      this.#reason.check() &&
      this.#attempt(async (proposal) => {
        await this.#selection.save();
        await request("POST", `${pathOf(proposal)}/cancel`, { reason: this.#reason.text() });
        await this.#controls.reload();
      });
    fill(this.#problem);
    fill(this.#form, form(this.#reason.element, { label: "Cancel it", submit, close }));
    this.#reason.box.focus();
  }

  /** @param {(proposal: Detailed) => Promise<void>} step */
  #attempt(step) {
    if (!this.#shown) return;
    const { proposal } = this.#shown;
    /** @param {unknown} error */
    const explain = async (error) => {
      if (!(error instanceof Error) || codeOf(error) === "unavailable") return refusal(error);
      // The refusal may come of something that the card hasn't heard, such as a stricter rule.
      await this.#controls.sync().catch(() => {});
      if (codeOf(error) === "stale_version" && this.#stale.hasChildNodes()) {
        return void this.#stale.scrollIntoView({ block: "nearest" });
      }
      return errorNotice(withCallNames(error.message, proposal));
    };
    const place = { area: this.element, problem: this.#problem, controls: this.#controls };
    void attempt(place, () => step(proposal), explain);
  }
}
