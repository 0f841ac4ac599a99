// The whole card: what is asked, the diff, the decision, the outcome and the history.

import { fill, h } from "../lib/dom.js";
import { barToApproving, isInvolved } from "../lib/rights.js";
import { hasEnded, statusOf } from "../lib/proposal.js";
import { counted, visible } from "../lib/text.js";
import { shortMoment, timeLeft } from "../lib/time.js";
import { dangerBadge, emblem, identifier, statusBadge, user } from "../lib/widgets.js";
import { Card } from "./card.js";
import { changes } from "./changes.js";
import { Decision } from "./decision.js";
import { followUps } from "./follow-ups.js";
import { History } from "./history.js";
import { approvals, callOutcome, outcome, toolOutput } from "./outcome.js";
import { Selection, declinedRecordIds, isDeclined } from "./selection.js";

/** @import { Action, Person, Proposal } from "../lib/types.js" */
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
  #selection = new Selection();
  #history = new History();
  #drawnFor = "";
  /** @type {Proposal | undefined} */
  #proposal;
  #controls;
  #decision;

  /** @param {Controls} controls */
  constructor(controls) {
    this.#controls = controls;
    this.#decision = new Decision(this.#selection, controls);
    const parts = [this.#header, this.#outcome, this.#changes, this.#approvals];
    this.element = h("article", { "aria-labelledby": "title" }, parts, this.#history.element, this.#decision.element);
  }

  /**
   * @param {Proposal} proposal
   * @param {Person} person
   * @param {boolean} isUnasked
   */
  show(proposal, person, isUnasked) {
    const { id, actions } = proposal;
    if (this.#proposal && this.#proposal.id !== id) this.#selection.carryOver(this.#proposal, proposal);
    this.#proposal = proposal;
    const mayTick =
      statusOf(actions) === "pending" && isInvolved(person, actions[0]) && !barToApproving(person, actions[0]);
    const states = actions.map((action) => [
      action.id,
      action.status,
      isDeclined(action),
      declinedRecordIds(action).size,
    ]);
    const key = [mayTick, states].join();
    if (key !== this.#drawnFor) this.#draw(proposal, person, mayTick ? this.#selection : undefined);
    this.#drawnFor = key;
    fill(this.#approvals, approvals(proposal));
    this.#history.show(proposal);
    this.#decision.show(proposal, person, isUnasked);
  }

  startOver() {
    this.#decision.startOver();
  }

  /**
   * @param {Proposal} proposal
   * @param {Person} person
   * @param {Selection} [selection]
   */
  #draw(proposal, person, selection) {
    const { kind, actions } = proposal;
    const [first] = actions;
    const isPending = statusOf(actions) === "pending";
    const next = (/** @type {Action} */ action) => hasEnded(actions) && followUps(action, person, this.#controls);
    fill(this.#header, header(proposal));
    fill(this.#outcome, !isPending && [outcome(proposal), kind === "actions" && [toolOutput(first), next(first)]]);
    fill(this.#changes, changes(proposal, { selection, below: (call) => [callOutcome(call), next(call)] }));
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
