// One proposal in the list.

import { h } from "../lib/dom.js";
import { statusOf } from "../lib/proposal.js";
import { approversOf } from "../lib/rights.js";
import { counted, visible } from "../lib/text.js";
import { shortMoment, timeLeft } from "../lib/time.js";
import { badge, dangerBadge, emblem, statusBadge } from "../lib/widgets.js";

/** @import { Action, Proposal } from "../lib/types.js" */

/**
 * The list gives the link its address, which changes with the search.
 * @param {Proposal} proposal
 */
export function row(proposal) {
  const { id, title, actions } = proposal;
  const [{ agentId, createdByUserId }] = actions;
  const standing = statusOf(actions) === "pending" ? pending(proposal) : past(actions);
  const link = h(
    "a",
    { "data-id": id },
    emblem(proposal),
    h("span", { class: "row-title" }, visible(title)),
    h("span", { class: "row-who" }, visible(agentId), " for ", visible(createdByUserId)),
    h("span", { class: "row-standing" }, standing),
  );
  return h("li", {}, link);
}

/** @param {Proposal} proposal */
function pending({ isPlan, actions }) {
  const [{ expiresAt, approvalRule }] = actions;
  const approved = approversOf(actions[0]).size;
  return [
    timeLeft(expiresAt),
    dangerBadge(actions),
    isPlan && badge("neutral", `Plan · ${counted(actions.length, "step")}`),
    approvalRule && badge("neutral", `${approved} of ${counted(approvalRule.count, "approval")}`),
  ];
}

/** @param {Action[]} actions */
function past(actions) {
  const times = actions.map(({ resolvedAt, createdAt }) => resolvedAt ?? createdAt);
  const ending = times.reduce((latest, at) => (Date.parse(at) > Date.parse(latest) ? at : latest));
  const approvers = ["executing", "confirmed", "failed"].includes(statusOf(actions)) ? whoApproved(actions) : [];
  const names = approvers.map((userId, index) => [index > 0 && ", ", visible(userId)]);
  return [statusBadge(actions), shortMoment(ending), names.length > 0 && h("span", {}, "approved by ", names)];
}

/** @param {Action[]} actions */
function whoApproved(actions) {
  return [...new Set(actions.flatMap(({ approvals }) => approvals.map(({ userId }) => userId)))];
}
