// What can follow from an action. Refresh, revise and undo each stage a new one, which needs its own confirm.

import { codeOf, mayPass, request } from "../lib/api.js";
import { isChange } from "../lib/change.js";
import { button, fill, h } from "../lib/dom.js";
import {
  hasEnded,
  isInDoubt,
  isUndone,
  neverRan,
  standsRestaged,
  wasNeverClaimed,
  wentStale,
} from "../lib/proposal.js";
import { isInvolved } from "../lib/rights.js";
import { errorNotice, notice } from "../lib/widgets.js";
import { wasWritten } from "./background.js";
import { findingForm } from "./finding.js";
import { attempt } from "./forms.js";
import { mayRevise } from "./revise.js";

/** @import { Action, Child, Detailed, Person } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */
/** @import { Reviser } from "./revise.js" */

const DEAD_ENDS = new Map([
  ["record_not_found", "a record that it needs no longer exists"],
  ["no_change", "the data is already as asked"],
]);

/**
 * What can be done with an action once its whole proposal has ended.
 * @param {Action} action
 * @param {{proposal: Detailed, person: Person, controls: Controls, reviser: Reviser}} card
 */
export function followUps(action, { proposal, person, controls, reviser }) {
  if (!hasEnded(proposal.actions) || !isInvolved(person, action)) return null;
  const { status, restaged, undo } = action;
  const mayRefresh = action.bindings.length === 0 && !standsRestaged(action);
  const isUntried = status === "expired" || neverRan(action) || wasNeverClaimed(action);
  const isUndoing = undo?.status === "pending" || undo?.status === "executing";
  /** @type {[string, "refresh" | "undo"][]} */
  const offers = [];
  const refresh = (isChange(action) || action.httpRequest) && status === "failed" ? "Refresh" : "Refresh stale records";
  if (mayRefresh && wentStale(action) && canPreviewAnew(action)) offers.push([refresh, "refresh"]);
  else if (mayRefresh && isUntried) offers.push(["Stage again", "refresh"]);
  if (status === "confirmed" && action.undoable && !isUndoing && !isUndone(action)) offers.push(["Undo", "undo"]);

  const finding = proposal.findings.get(action.id);
  const mayHaveWritten = isInDoubt(action) && (!finding || wasWritten(finding));
  const revise = button("Revise", () => reviser.open(action, revise), "small");
  const more = [
    status !== "cancelled" && !mayHaveWritten && mayRevise(action, person) && revise,
    restaged?.status === "pending" && button("Open the newer one", () => controls.open(restaged.actionId), "small"),
    undo?.status === "pending" && button("Open the undo", () => controls.open(undo.actionId), "small"),
  ];
  return [
    isInDoubt(action) && findingForm(action, finding, controls),
    (offers.length > 0 || more.some(Boolean)) && restageButtons(action, offers, controls, { more }),
  ];
}

/**
 * Only the agent can preview a runtime's tool, or a call that takes values from its plan.
 * @param {Action} action
 */
export function canPreviewAnew(action) {
  return !action.runsInRuntime && action.bindings.length === 0;
}

/**
 * @param {Action} action
 * @param {[label: string, verb: "refresh" | "undo"][]} offers
 * @param {Controls} controls
 * @param {{more?: Child, saveTicks?: () => Promise<boolean>}} options
 */
export function restageButtons(action, offers, controls, { more, saveTicks }) {
  const [bar, problem] = [h("div", { class: "buttons" }), h("div")];
  const area = h("div", { class: "follow-ups" });
  const place = { area, problem, controls };
  const hint = h("span", { class: "muted" }, "You will see the diff before anything runs.");
  const buttons = offers.map(([label, verb]) => {
    const restage = async () => {
      if ((await saveTicks?.()) === false) return;
      const { pendingAction } = await request("POST", `/actions/${action.id}/${verb}`);
      await controls.open(pendingAction.id);
    };
    /** @param {unknown} error */
    const explain = (error) => {
      if (verb === "undo") return errorNotice(error, !mayPass(error) && h("p", {}, "Nothing was undone."));
      const cause = DEAD_ENDS.get(codeOf(error) ?? "");
      if (!cause) return errorNotice(error);
      if (action.status === "pending") {
        const wayOut = button("Cancel and tell the agent", () => attempt(place, () => cancel(cause)), "small");
        fill(bar, wayOut);
        wayOut.focus();
      }
      return notice("info", h("p", { role: "alert" }, `There is nothing to stage again: ${cause}.`));
    };
    return button(label, () => attempt(place, restage, explain), "small");
  });
  /** @param {string} reason */
  async function cancel(reason) {
    await request("POST", `/actions/${action.id}/cancel`, { reason });
    await controls.reload();
  }
  return fill(area, fill(bar, buttons, more, hint), problem);
}
