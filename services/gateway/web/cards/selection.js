// The ticks. What a person leaves out is kept by the gate, which carries it to every tab, approver and newer version.

import { coalesced, codeOf, mayPass, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isDangerous, isDeclined, pathOf } from "../lib/proposal.js";
import { errorNotice } from "../lib/widgets.js";
import { keepingTrack } from "./steady.js";

/** @import { Action, Proposal, RecordChange } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */
/** @typedef {{path: string, id: string, isTicked: boolean, isSent?: boolean}} Tick */

const RETRY_MS = 3000;
const NOT_YET = "Your last tick isn't saved yet. This card keeps trying, and decides nothing until it is.";
const LOST = "Your last tick wasn't saved. Check the ticks before anyone confirms.";

/** Fires `change`. */
export class Selection extends EventTarget {
  /** Says so when a tick didn't reach the gate. */
  element = h("div");
  /** @type {Map<string, Tick>} Ticks that the loaded proposal doesn't show yet. */
  #ahead = new Map();
  /** @type {Set<string>} By action id. This is consent, so it is neither shared nor carried over. */
  #tickedByHand = new Set();
  /** @type {Set<string>} */
  #leftOut = new Set();
  #send = coalesced(() => this.#sendUnsent());
  #warnOnLeaving = (/** @type {Event} */ event) => event.preventDefault();
  /** @type {number | undefined} */
  #retry;
  #controls;

  /** @param {Controls} controls */
  constructor(controls) {
    super();
    this.#controls = controls;
  }

  /** @param {Proposal} proposal */
  show(proposal) {
    const keys = proposal.actions.flatMap((action) => [
      ...(action.leftOutRecordIds ?? []).map((id) => keyOf(recordsPath(action), id)),
      ...(action.callLeftOut ? [keyOf(callsPath(action), action.callId ?? "")] : []),
    ]);
    this.#leftOut = new Set(keys);
    this.dispatchEvent(new Event("change"));
  }

  /** The next person must not send what this one ticked. */
  stop() {
    this.#ahead.clear();
    removeEventListener("beforeunload", this.#warnOnLeaving);
  }

  /**
   * @param {Action} action
   * @param {RecordChange} record
   */
  hasRecord(action, { recordId }) {
    return this.#isIn(recordsPath(action), recordId);
  }

  /**
   * @param {Action} action
   * @param {RecordChange[]} records
   * @param {boolean} isTicked
   */
  tickRecords(action, records, isTicked) {
    const ids = records.map(({ recordId }) => recordId);
    this.#tick(recordsPath(action), ids, isTicked);
  }

  /**
   * A dangerous call starts unticked, as does any that a plan must name.
   * @param {Action} call
   * @param {boolean} isPlan
   */
  hasCall(call, isPlan) {
    if (isDeclined(call) || !this.#isIn(callsPath(call), call.callId ?? "")) return false;
    return this.#tickedByHand.has(call.id) || !(isDangerous(call) || (isPlan && call.approvedByName));
  }

  /**
   * @param {Action} call
   * @param {boolean} isPlan A plan runs whole, so nothing is ever left out of it.
   * @param {boolean} isTicked
   */
  tickCall(call, isPlan, isTicked) {
    this.#tickedByHand[isTicked ? "add" : "delete"](call.id);
    this.#tick(callsPath(call), isPlan ? [] : [call.callId ?? ""], isTicked);
  }

  /** Answers whether the gate has every tick. If not, `element` says why. */
  async save() {
    if (this.#ahead.size === 0) return true;
    clearTimeout(this.#retry);
    try {
      await this.#send();
      const sent = [...this.#ahead].filter(([, { isSent }]) => isSent);
      // Only a load that begins after the answer is sure to have them.
      await this.#controls.sync();
      for (const [key, tick] of sent) if (this.#ahead.get(key) === tick) this.#ahead.delete(key);
      this.#settle();
      return true;
    } catch (error) {
      if (codeOf(error) === "person_changed") this.#controls.warn(error);
      if (mayPass(error)) this.#retry = setTimeout(() => this.save(), RETRY_MS);
      else this.stop();
      this.#settle(errorNotice(error, h("p", {}, mayPass(error) ? NOT_YET : LOST)));
      return false;
    }
  }

  /** @param {HTMLElement} [problem] */
  #settle(problem) {
    keepingTrack(() => fill(this.element, problem));
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {string} path
   * @param {string} id
   */
  #isIn(path, id) {
    const key = keyOf(path, id);
    return this.#ahead.get(key)?.isTicked ?? !this.#leftOut.has(key);
  }

  /**
   * @param {string} path
   * @param {string[]} ids
   * @param {boolean} isTicked
   */
  #tick(path, ids, isTicked) {
    const changed = ids.filter((id) => this.#isIn(path, id) !== isTicked);
    for (const id of changed) this.#ahead.set(keyOf(path, id), { path, id, isTicked });
    if (changed.length > 0) addEventListener("beforeunload", this.#warnOnLeaving);
    this.dispatchEvent(new Event("change"));
    void this.save();
  }

  async #sendUnsent() {
    const unsent = () => [...this.#ahead.values()].filter(({ isSent }) => !isSent);
    for (const [path, ticks] of Map.groupBy(unsent(), ({ path }) => path)) {
      const ids = (/** @type {boolean} */ wanted) =>
        ticks.filter((tick) => tick.isTicked === wanted).map(({ id }) => id);
      await request("POST", `${path}/selection`, { leaveOut: ids(false), putBack: ids(true) });
      for (const tick of ticks) tick.isSent = true;
    }
    if (unsent().length === 0) removeEventListener("beforeunload", this.#warnOnLeaving);
  }
}

/**
 * @param {string} path
 * @param {string} id
 */
function keyOf(path, id) {
  return `${path} ${id}`;
}

/** @param {Action} action */
function recordsPath({ id }) {
  return pathOf({ kind: "actions", id });
}

/** @param {Action} call */
function callsPath({ batchId }) {
  return pathOf({ kind: "batches", id: batchId ?? "" });
}

/**
 * The records that an approver has left out already, and that no later approval can bring back.
 * @param {Action} action
 */
export function declinedRecordIds({ approvals }) {
  return new Set(approvals.flatMap((approval) => approval.declinedRecordIds));
}

/** @param {Action} action */
export function canPickRecords(action) {
  return action.skipsRecords && action.records.length > 1 && !action.batchId;
}
