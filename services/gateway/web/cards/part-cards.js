// The three cards that each show one part of the preview card, for hosts that lay the parts out themselves.

import { fill, h } from "../lib/dom.js";
import { hasEnded } from "../lib/proposal.js";
import { Card } from "./card.js";
import { changes } from "./changes.js";
import { followUps } from "./follow-ups.js";
import { approvals, callOutcome, outcome, toolOutput } from "./outcome.js";

/** @import { Child, Person, Proposal } from "../lib/types.js" */
/** @import { Controls, View } from "./card.js" */

/**
 * A view that keeps no state, and is drawn anew on each change.
 * @param {(proposal: Proposal, person: Person, controls: Controls) => Child} draw
 * @returns {(controls: Controls) => View}
 */
function redrawn(draw) {
  return (controls) => {
    const element = h("div");
    return { element, show: (proposal, person) => fill(element, draw(proposal, person, controls)) };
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
    super(
      redrawn((proposal, person, controls) => {
        const [first] = proposal.actions;
        const details =
          proposal.kind === "batches"
            ? proposal.actions.map(callOutcome)
            : [toolOutput(first), followUps(first, person, controls)];
        return h("div", { class: "section" }, outcome(proposal), hasEnded(proposal.actions) && details);
      }),
    );
  }
}
