// The whole card: what is asked, the diff, the decision, the outcome and the history.

import { fill, h } from "../lib/dom.js";
import { barToApproving, isInvolved } from "../lib/rights.js";
import { isDeclined, statusOf } from "../lib/proposal.js";
import { counted, visible } from "../lib/text.js";
import { shortMoment, timeLeft } from "../lib/time.js";
import { dangerBadge, emblem, identifier, statusBadge, user } from "../lib/widgets.js";
import { approvals } from "./approvals.js";
import { stateOf, ticksOf } from "./background.js";
import { Card } from "./card.js";
import { changes } from "./changes.js";
import { Decision } from "./decision.js";
import { followUps } from "./follow-ups.js";
import { History } from "./history.js";
import { callOutcome, outcome, toolOutput } from "./outcome.js";
import { Reviser } from "./revise.js";
import { Selection, canPickRecords, declinedRecordIds } from "./selection.js";
import { updateTicks } from "./ticks.js";

/** @import { Action, Detailed, Person, Proposal } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */

export class MutationPreviewCard extends Card {
  constructor() {
    super((controls) => new Preview(controls));
  }
}

/** Redraws only the parts that changed, so that ticks, typed text and focus survive a live update. */
class Preview {
  #header = h("header", { class: "section" });
  #outcome = h("div", { class: "section outcome" });
  #changes = h("div");
  #approvals = h("div");
  #history = new History();
  #drawnFor = "";
  #controls;
  #selection;
  #reviser;
  #decision;

  /** @param {Controls} controls */
  constructor(controls) {
    this.#controls = controls;
    this.#selection = new Selection(controls);
    this.#selection.addEventListener("change", () => updateTicks(this.#changes));
    this.#reviser = new Reviser(controls, () => this.#selection.save());
    this.#decision = new Decision(this.#selection, this.#reviser, controls);
    const parts = [this.#header, this.#outcome, this.#changes, this.#approvals];
    this.element = h("article", { "aria-labelledby": "title" }, parts, this.#history.element, this.#decision.element);
  }

  /**
   * @param {Detailed} proposal
   * @param {Person} person
   * @param {boolean} isUnasked
   */
  show(proposal, person, isUnasked) {
    const { actions } = proposal;
    this.#decision.show(proposal, person, isUnasked);
    this.#reviser.show(proposal, person);
    const isPending = statusOf(actions) === "pending";
    const mayTick = isPending && isInvolved(person, actions[0]) && !barToApproving(person, actions[0]);
    // Ticks follow in place. What is left out with no box to show it must be drawn.
    const marks = actions.map((action) => [
      action.id,
      isDeclined(action),
      declinedRecordIds(action).size,
      mayTick ? !canPickRecords(action) && action.leftOutRecordIds : ticksOf(action),
    ]);
    const key = JSON.stringify([mayTick, marks, isPending ? [...proposal.findings.values()] : stateOf(proposal)]);
    if (key !== this.#drawnFor) this.#draw(proposal, person, mayTick ? this.#selection : undefined);
    this.#drawnFor = key;
    fill(this.#approvals, approvals(proposal));
    this.#history.show(proposal);
  }

  startOver() {
    this.#decision.startOver();
    this.#reviser.startOver();
  }

  stop() {
    this.#selection.stop();
  }

  /**
   * @param {Detailed} proposal
   * @param {Person} person
   * @param {Selection} [selection]
   */
  #draw(proposal, person, selection) {
    const { kind, actions } = proposal;
    const [first] = actions;
    const isPending = statusOf(actions) === "pending";
    const next = (/** @type {Action} */ action) =>
      followUps(action, { proposal, person, controls: this.#controls, reviser: this.#reviser });
    fill(this.#header, header(proposal));
    fill(this.#outcome, !isPending && [outcome(proposal), kind === "actions" && [toolOutput(first), next(first)]]);
    fill(this.#changes, changes(proposal, { selection, below: (call) => [callOutcome(call, proposal), next(call)] }));
  }
}

/** @param {Proposal} proposal */
function header(proposal) {
  const { kind, title, isPlan, actions } = proposal;
  const [first] = actions;
  const what = isPlan
    ? `A plan of ${counted(actions.length, "step")}`
    : kind === "actions" && identifier(first.toolName);
  const facts = [[user(first.agentId), " for ", user(first.createdByUserId)], what, shortMoment(first.createdAt)];
  return [
    emblem(proposal),
    h(
      "div",
      { class: "heading" },
      h("h2", { id: "title" }, visible(title)),
      h(
        "p",
        { class: "facts" },
        facts.map((fact) => fact && h("span", {}, fact)),
      ),
    ),
    h(
      "div",
      { class: "standing" },
      dangerBadge(actions),
      statusOf(actions) === "pending" ? timeLeft(first.expiresAt) : statusBadge(actions),
    ),
  ];
}
