// Each step of a proposal: who, when, what and why. It loads when it is opened.

import { coalesced, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/text.js";
import { moment } from "../lib/time.js";
import { errorNotice, identifier, user } from "../lib/widgets.js";
import { shownValue } from "./values.js";

/** @import { Action, HistoryEntry, Proposal } from "../lib/types.js" */

const STEPS = new Map([
  ["staged", "Staged"],
  ["refused", "Confirm refused"],
  ["endorsed", "Approved, with more approvals needed"],
  ["approved", "Approved"],
  ["started", "Started"],
  ["recovered", "Taken over by another replica"],
  ["late_result", "A result arrived late"],
  ["event_dropped", "An event was dropped"],
  ["confirmed", "Done"],
  ["failed", "Failed"],
  ["cancelled", "Cancelled"],
  ["expired", "Expired"],
]);

export class History {
  #steps = h("div");
  #reload = coalesced(() => this.#load());
  element = h(
    "details",
    { class: "history section", ontoggle: this.#reload },
    h("summary", {}, "History"),
    this.#steps,
  );
  /** @type {Proposal | undefined} */
  #proposal;

  /** @param {Proposal} proposal */
  show(proposal) {
    this.#proposal = proposal;
    void this.#reload();
  }

  async #load() {
    if (!this.element.open || !this.#proposal) return;
    const { kind, isPlan, actions } = this.#proposal;
    const name = (/** @type {number} */ index) =>
      kind === "batches" ? `${isPlan ? "Step" : "Call"} ${index + 1}` : "Action";
    try {
      fill(this.#steps, await Promise.all(actions.map((action, index) => timeline(action, name(index)))));
    } catch (error) {
      fill(this.#steps, errorNotice(error));
    }
  }
}

/**
 * @param {Action} action
 * @param {string} name
 */
async function timeline({ id }, name) {
  const { entries } = await request("GET", `/actions/${id}/history`);
  return [h("p", { class: "caption" }, `${name} `, identifier(id)), h("ol", { class: "timeline" }, entries.map(step))];
}

/** @param {HistoryEntry} entry */
function step({ at, step, userId, reason, detail }) {
  return h(
    "li",
    {},
    h("p", {}, h("span", {}, STEPS.get(step) ?? identifier(step), userId && [" · ", user(userId)]), moment(at)),
    reason && h("p", { class: "muted" }, sentence(reason)),
    detail !== null && h("div", { class: "code" }, shownValue(detail)),
  );
}
