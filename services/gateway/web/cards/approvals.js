// The approval rule, and who has approved.

import { h, icon } from "../lib/dom.js";
import { statusOf } from "../lib/proposal.js";
import { approversOf } from "../lib/rights.js";
import { counted, visible } from "../lib/text.js";
import { badge, identifier } from "../lib/widgets.js";
import { recordNames } from "./record-name.js";

/** @import { Action, Proposal } from "../lib/types.js" */

/** @param {Proposal} proposal */
export function approvals({ actions }) {
  const { approvalRule: rule, approvals } = actions[0];
  if (!rule && (approvals.length === 0 || statusOf(actions) !== "pending")) return null;
  const people = [...new Set(approvals.map(({ userId }) => userId))];
  const counting = approversOf(actions[0]);
  const tally = rule ? `${counting.size} of ${counted(rule.count, "approval")}` : counted(people.length, "approval");
  const terms = rule && [
    "Needs ",
    rule.features.map((feature, index) => [index > 0 && " and ", identifier(feature)]),
    rule.allowSelfApproval ? "." : ", and not the requester.",
  ];
  const items = people.map((userId) => approver(userId, actions, counting.has(userId)));
  return h(
    "div",
    { class: "approvals section" },
    h("p", {}, icon("people"), h("b", {}, tally), h("span", { class: "muted" }, terms)),
    items.length > 0 && h("ul", {}, items),
  );
}

/**
 * @param {string} userId
 * @param {Action[]} actions
 * @param {boolean} counts
 */
function approver(userId, actions, counts) {
  const leftOut = actions.flatMap(({ approvals, records }, index) => {
    const own = approvals.filter((approval) => approval.userId === userId);
    if (own.some((approval) => approval.callDeclined)) return [{ label: `call ${index + 1}`, recordId: "" }];
    const declined = new Set(own.flatMap((approval) => approval.declinedRecordIds));
    return records.filter(({ recordId }) => declined.has(recordId));
  });
  return h(
    "li",
    {},
    badge(counts ? "good" : "neutral", [icon("check"), visible(userId)]),
    leftOut.length > 0 && h("span", { class: "muted" }, " left out ", recordNames(leftOut)),
    !counts && h("span", { class: "muted" }, " (doesn't count under this rule)"),
  );
}
