// The three cards that each show one part of the preview card, for hosts that lay the parts out themselves.

import { fill, h } from "../lib/dom.js";
import { hasEnded } from "../lib/proposal.js";
import { approvals } from "./approvals.js";
import { callName } from "./call-names.js";
import { Card } from "./card.js";
import { changes } from "./changes.js";
import { followUps } from "./follow-ups.js";
import { callOutcome, outcome, toolOutput } from "./outcome.js";
import { Reviser } from "./revise.js";

/** @import { Child, Detailed } from "../lib/types.js" */
/** @import { Controls, View } from "./card.js" */

/**
 * A view that keeps no state, and is drawn anew on each change.
 * @param {(proposal: Detailed) => Child} draw
 * @returns {() => View}
 */
function redrawn(draw) {
  return () => {
    const element = h("div");
    return { element, show: (proposal) => fill(element, draw(proposal)) };
  };
}

/** What would change. */
export class FieldDiffCard extends Card {
  constructor() {
    super(redrawn((proposal) => changes(proposal)));
  }
}

/** Who has approved, and whether it runs. */
export class ConfirmationCard extends Card {
  constructor() {
    super(redrawn((proposal) => [h("div", { class: "section" }, outcome(proposal)), approvals(proposal)]));
  }
}

/** How it ended, and what can follow from that. */
export class MutationResultCard extends Card {
  constructor() {
    super(resultView);
  }
}

/**
 * @param {Controls} controls
 * @returns {View}
 */
function resultView(controls) {
  const result = h("div", { class: "section" });
  const reviser = new Reviser(controls);
  return {
    element: h("div", {}, result, h("div", { class: "decision section" }, reviser.element)),
    startOver: () => reviser.startOver(),
    show(proposal, person) {
      const { kind, actions } = proposal;
      const name = (/** @type {number} */ index) => h("p", { class: "caption" }, h("b", {}, callName(proposal, index)));
      const details =
        kind === "batches"
          ? actions.map((call, index) => callOutcome(call, proposal, name(index)))
          : [toolOutput(actions[0]), followUps(actions[0], { proposal, person, controls, reviser })];
      fill(result, outcome(proposal), hasEnded(actions) && details);
      reviser.show(proposal, person);
    },
  };
}
