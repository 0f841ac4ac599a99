// Each step of a proposal: who, when, what and why. It loads when it is opened.

import { coalesced } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isContainer } from "../lib/json.js";
import { isInDoubt, neverRan } from "../lib/proposal.js";
import { sentence, visible } from "../lib/text.js";
import { moment } from "../lib/time.js";
import { errorNotice, identifier, user } from "../lib/widgets.js";
import { loadHistory, wasWritten } from "./background.js";
import { callName, withCallNames } from "./call-names.js";
import { recordNames } from "./record-name.js";
import { keepingTrack } from "./steady.js";
import { shownValue } from "./values.js";

/** @import { Action, HistoryEntry, Proposal } from "../lib/types.js" */

const STEPS = new Map([
  ["staged", "Staged"],
  ["left_out", "Left out"],
  ["put_back", "Put back"],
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
    const proposal = this.#proposal;
    if (!this.element.open || !proposal) return;
    const timelines = await Promise.all(proposal.actions.map((action) => timeline(action, proposal))).catch(
      errorNotice,
    );
    keepingTrack(() => fill(this.#steps, timelines));
  }
}

/**
 * @param {Action} action
 * @param {Proposal} proposal
 */
async function timeline(action, proposal) {
  const { id, callId } = action;
  const name = proposal.kind === "batches" ? callName(proposal, proposal.actions.indexOf(action)) : "Action";
  const items = runsOf(await loadHistory(id)).map((run) =>
    run.length > 1 ? foldedTicks(run, action, proposal) : step(run[0], action, proposal),
  );
  const caption = h(
    "p",
    { class: "caption" },
    `${name} `,
    identifier(id),
    callId && [" · call id ", identifier(callId)],
  );
  return [caption, h("ol", { class: "timeline" }, items)];
}

/** @param {HistoryEntry} entry */
function isTick({ step }) {
  return step === "left_out" || step === "put_back";
}

/**
 * One person's ticks in a row are one run. Every other step is a run of its own.
 * @param {HistoryEntry[]} entries
 */
function runsOf(entries) {
  /** @type {HistoryEntry[][]} */
  const runs = [];
  entries.forEach((entry, index) => {
    const before = entries[index - 1];
    if (before && isTick(before) && isTick(entry) && before.userId === entry.userId) runs[runs.length - 1].push(entry);
    else runs.push([entry]);
  });
  return runs;
}

/**
 * Says what the run came to, with its steps a click away.
 * @param {HistoryEntry[]} run
 * @param {Action} action
 * @param {Proposal} proposal
 */
function foldedTicks(run, action, proposal) {
  const lastSteps = new Map(run.flatMap((entry) => recordIdsOf(entry).map((id) => [id, entry.step])));
  const lines = [...Map.groupBy(lastSteps.keys(), (id) => lastSteps.get(id) ?? "")].map(([step, ids]) =>
    h("p", { class: "muted" }, `${STEPS.get(step)}: `, named(ids, action)),
  );
  const last = run[run.length - 1];
  const steps = run.map((entry) => step(entry, action, proposal));
  const all = h("details", {}, h("summary", {}, `${run.length} changes`), h("ol", { class: "timeline" }, steps));
  return h("li", {}, headline(lines.length > 0 ? "Changed the ticks" : titleOf(last, action), last), lines, all);
}

/**
 * @param {HistoryEntry} entry
 * @param {Action} action
 * @param {Proposal} proposal
 */
function step(entry, action, proposal) {
  const { step, reason, detail } = entry;
  const ids = isTick(entry) ? recordIdsOf(entry) : [];
  // A person's words are shown as they are.
  const isGates = step !== "cancelled" && step !== "checked";
  const [, code, message = ""] = /^(?:([a-z_]+): )?(.*)$/s.exec(reason ?? "") ?? [];
  const why = isGates
    ? [sentence(withCallNames(message, proposal)), code && [" ", identifier(code)]]
    : visible(reason ?? "");
  return h(
    "li",
    {},
    headline(titleOf(entry, action), entry),
    ids.length > 0 && h("p", { class: "muted" }, named(ids, action)),
    reason && h("p", { class: "muted" }, why),
    detail != null && !isTick(entry) && step !== "checked" && h("div", { class: "code" }, shownValue(detail)),
  );
}

/**
 * @param {HistoryEntry} entry
 * @param {Action} action
 */
function titleOf(entry, action) {
  if (entry.step === "checked") return `Checked: it was ${wasWritten(entry) ? "" : "not "}written`;
  if (entry.step === "failed" && neverRan(action)) return "Not run";
  if (entry.step === "failed" && isInDoubt(action)) return "Ended with its outcome unknown";
  return STEPS.get(entry.step) ?? identifier(entry.step);
}

/**
 * @param {string | HTMLElement} title
 * @param {HistoryEntry} entry
 */
function headline(title, { userId, at }) {
  return h("p", {}, h("span", {}, title, userId && [" · ", user(userId)]), moment(at));
}

/**
 * @param {HistoryEntry} entry
 * @returns {string[]}
 */
function recordIdsOf({ detail }) {
  return isContainer(detail) && Array.isArray(detail.recordIds) ? detail.recordIds : [];
}

/**
 * @param {string[]} ids
 * @param {Action} action
 */
function named(ids, { records }) {
  const wanted = new Set(ids);
  return recordNames(records.filter(({ recordId }) => wanted.has(recordId)));
}
