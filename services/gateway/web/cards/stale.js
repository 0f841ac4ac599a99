// Says that a confirm was refused as stale, and offers the way on. It comes from the history, so it outlasts a reload.

import { h } from "../lib/dom.js";
import { isInvolved } from "../lib/rights.js";
import { errorNotice } from "../lib/widgets.js";
import { withCallNames } from "./call-names.js";
import { canPreviewAnew, restageButtons } from "./follow-ups.js";

/** @import { Detailed, Person } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */

/**
 * @param {Detailed} proposal
 * @param {Person} person
 * @param {Controls} controls
 * @param {() => Promise<boolean>} saveTicks
 */
export function staleNotice(proposal, person, controls, saveTicks) {
  const { kind, isPlan, actions, staleRefusal } = proposal;
  const [action] = actions;
  if (!staleRefusal?.reason) return null;
  const cause = withCallNames(staleRefusal.reason.replace(/^\w+: /, ""), proposal);
  if (!isInvolved(person, action)) return errorNotice(cause, h("p", {}, "Nothing was written."));
  if (kind === "actions" && canPreviewAnew(action)) {
    const refresh = restageButtons(action, [["Refresh", "refresh"]], controls, { saveTicks });
    return errorNotice(cause, h("p", {}, "Nothing was written."), refresh);
  }
  const orUntick = kind === "batches" && !isPlan ? "Untick that call, or cancel" : "Cancel this";
  return errorNotice(cause, h("p", {}, `Nothing was written. ${orUntick} and have the agent ask again.`));
}
