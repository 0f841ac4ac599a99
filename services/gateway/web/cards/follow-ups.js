// Refresh and undo. Each stages a new action, which needs its own confirm.

import { mayPass, request } from "../lib/api.js";
import { isChange } from "../lib/change.js";
import { button, fill, h } from "../lib/dom.js";
import { isInvolved } from "../lib/rights.js";
import { errorNotice } from "../lib/widgets.js";

/** @import { Action, Person } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */

/**
 * What can be done with an action that has ended.
 * @param {Action} action
 * @param {Person} person
 * @param {Controls} controls
 */
export function followUps(action, person, controls) {
  if (!isInvolved(person, action)) return null;
  const failures = [action.executionResult?.error, ...action.failedRecords.map(({ error }) => error)];
  const wentStale = failures.some((failure) => failure?.code === "stale_version");
  /** @type {[string, "refresh" | "undo"][]} */
  const offers = [];
  const refresh = isChange(action) && action.status === "failed" ? "Refresh" : "Refresh stale records";
  if (wentStale && canRefresh(action)) offers.push([refresh, "refresh"]);
  if (action.status === "expired" && canRefresh(action)) offers.push(["Stage again", "refresh"]);
  if (action.status === "confirmed" && action.undoable) offers.push(["Undo", "undo"]);
  return offers.length > 0 && restageButtons(action, offers, controls);
}

/**
 * Only the agent can preview a runtime's tool, or a call that takes values from its plan.
 * @param {Action} action
 */
export function canRefresh(action) {
  return !action.runsInRuntime && action.bindings.length === 0;
}

/**
 * @param {Action} action
 * @param {[label: string, verb: "refresh" | "undo"][]} offers
 * @param {Controls} controls
 */
export function restageButtons(action, offers, controls) {
  const problem = h("div");
  const buttons = offers.map(([label, verb]) => button(label, () => restage(verb), "small"));
  /** @param {string} verb */
  async function restage(verb) {
    buttons.forEach((each) => (each.disabled = true));
    try {
      const { pendingAction } = await request("POST", `/actions/${action.id}/${verb}`);
      await controls.open(pendingAction.id);
    } catch (error) {
      fill(problem, errorNotice(error, verb === "undo" && !mayPass(error) && h("p", {}, "Nothing was undone.")));
    }
    buttons.forEach((each) => (each.disabled = false));
  }
  const hint = h("span", { class: "muted" }, "You will see the diff before anything runs.");
  return h("div", { class: "follow-ups" }, h("div", { class: "buttons" }, buttons, hint), problem);
}
