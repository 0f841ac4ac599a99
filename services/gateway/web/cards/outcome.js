// Where a proposal stands, in words: who must still approve, that it runs, or how it ended.

import { isChange } from "../lib/change.js";
import { h, icon } from "../lib/dom.js";
import { isInDoubt, standingOf, statusOf, successorOf } from "../lib/proposal.js";
import { counted, grouped, sentence, visible } from "../lib/text.js";
import { shortMoment } from "../lib/time.js";
import { badge, identifier, notice, user } from "../lib/widgets.js";
import { inboxLink } from "./changes.js";
import { newKeys, rowsWritten } from "./sql/result.js";
import { foldedValue } from "./values.js";

/** @import { Action, Child, Proposal } from "../lib/types.js" */

const MAX_NAMES = 5;
const UNWRITTEN_REASONS = new Map([
  ["declined", "left out by an approver"],
  ["stale_version", "changed since the preview"],
]);

/**
 * The approval rule, and who has approved.
 * @param {Proposal} proposal
 */
export function approvals({ actions }) {
  const { approvalRule: rule, approvals } = actions[0];
  if (!rule && approvals.length === 0) return null;
  const people = [...new Set(approvals.map(({ userId }) => userId))];
  if (!rule && statusOf(actions) !== "pending") return null;
  const tally = rule ? `${people.length} of ${counted(rule.count, "approval")}` : counted(people.length, "approval");
  const terms = rule && [
    "Needs ",
    rule.features.map((feature, index) => [index > 0 && " and ", identifier(feature)]),
    rule.allowSelfApproval ? "." : ", and not the requester.",
  ];
  return h(
    "div",
    { class: "approvals section" },
    h("p", {}, icon("people"), h("b", {}, tally), h("span", { class: "muted" }, terms)),
    people.length > 0 &&
      h(
        "ul",
        {},
        people.map((userId) => approver(userId, actions)),
      ),
  );
}

/**
 * @param {string} userId
 * @param {Action[]} actions
 */
function approver(userId, actions) {
  const leftOut = actions.flatMap(({ approvals, records }, index) => {
    const own = approvals.filter((approval) => approval.userId === userId);
    if (own.some((approval) => approval.callDeclined)) return [`call ${index + 1}`];
    const declined = new Set(own.flatMap((approval) => approval.declinedRecordIds));
    return records.filter(({ recordId }) => declined.has(recordId)).map(({ label, recordId }) => label || recordId);
  });
  const names = leftOut.slice(0, MAX_NAMES).map((name, index) => [index > 0 && ", ", visible(name)]);
  const more = leftOut.length > MAX_NAMES && ` and ${grouped(leftOut.length - MAX_NAMES)} more`;
  const exceptions = leftOut.length > 0 && h("span", { class: "muted" }, " left out ", names, more);
  return h("li", {}, badge("good", [icon("check"), visible(userId)]), exceptions);
}

/**
 * @param {Proposal} proposal
 * @returns {HTMLElement}
 */
export function outcome(proposal) {
  const { kind, actions } = proposal;
  const [first] = actions;
  const status = statusOf(actions);
  const { label, tone } = standingOf(actions);
  /** @param {Child[]} lines */
  const say = (...lines) => notice(tone, h("strong", {}, label), lines);

  if (status === "pending") return say(h("p", {}, "Nothing is written until this is confirmed."));
  if (status === "executing") {
    const doing = first.runsInRuntime ? "The agent's runtime has yet to report." : "The write is under way.";
    const element = say(h("p", {}, `Approved. ${doing} It goes on if you leave this page.`));
    element.firstChild?.replaceWith(h("span", { class: "spinner" }));
    return element;
  }
  if (status === "expired") return say(h("p", {}, "Nobody decided in time, so nothing was written."));
  const successor = successorOf(proposal);
  if (successor) return say(h("p", {}, "A newer version took its place. ", inboxLink(successor, "See the newer one")));
  if (status === "cancelled") {
    const reason = first.cancelReason && h("blockquote", {}, visible(first.cancelReason));
    return say(h("p", {}, "Nothing was written."), reason, signature("Cancelled", first));
  }
  const ran = actions.filter((action) => action.status === "confirmed").length;
  const result =
    kind === "batches" ? h("p", {}, `${ran} of ${counted(actions.length, "call")} ran.`) : runResult(first);
  return say(result, signature("Confirmed", actions.findLast((action) => action.status !== "cancelled") ?? first));
}

/**
 * How one call of a batch went, unless its badge says it all.
 * @param {Action} call
 */
export function callOutcome(call) {
  const hasNews = call.status === "failed" || (call.status === "confirmed" && call.failedRecords.length > 0);
  return [hasNews && notice(standingOf([call]).tone, runResult(call)), toolOutput(call)];
}

/** @param {Action} action */
function runResult(action) {
  const { records, failedRecords, executionResult } = action;
  const error = executionResult?.error;
  const byCause = [...Map.groupBy(failedRecords, (record) => record.error.code)].map(([code, { length }]) => [
    ` ${grouped(length)} `,
    UNWRITTEN_REASONS.get(code) ?? ["failed with ", identifier(code)],
    ".",
  ]);
  if (error && isChange(action) && !isInDoubt(action)) {
    return [h("p", {}, sentence(error.message), " ", identifier(error.code)), h("p", {}, "Nothing was written.")];
  }
  if (error) {
    return [
      isInDoubt(action) && h("p", {}, "It may or may not have been written. Check before you ask again."),
      h("p", {}, sentence(error.message), " ", identifier(error.code), records.length > 1 && byCause),
    ];
  }
  if (records.length === 0) return h("p", {}, "The tool ran.");
  if (isChange(action)) return h("p", {}, rowsWritten(action), byCause);
  const written = records.length - failedRecords.length;
  const portion = failedRecords.length > 0 ? `${grouped(written)} of ` : "";
  return h("p", {}, `${portion}${counted(records.length, "record")} ${action.intent.kind}d.`, byCause);
}

/** @param {Action} action */
export function toolOutput(action) {
  const { executionResult } = action;
  if (executionResult?.output === undefined) return null;
  const summary = executionResult.truncated ? "The start of the tool's answer" : "The tool's answer";
  return [newKeys(action), foldedValue(summary, executionResult.output)];
}

/**
 * @param {string} verb
 * @param {Action} action
 */
function signature(verb, { resolvedByUserId, resolvedAt }) {
  const who = resolvedByUserId && [" by ", user(resolvedByUserId)];
  return h("p", { class: "signature" }, verb, who, resolvedAt && [" · ", shortMoment(resolvedAt)]);
}
