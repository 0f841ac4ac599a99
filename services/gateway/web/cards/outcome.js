// Where a proposal stands, in words: that it waits or runs, how it ended, and what has become of it since.

import { isChange } from "../lib/change.js";
import { h } from "../lib/dom.js";
import { callStanding, isDeclined, isInDoubt, isOpaque, isUndone, neverRan, standingOf } from "../lib/proposal.js";
import { awaitsAgent, standsRestaged, statusOf, successorOf, wasNeverClaimed, wentStale } from "../lib/proposal.js";
import { writtenIds } from "../lib/proposal.js";
import { counted, grouped, sentence, visible } from "../lib/text.js";
import { shortMoment } from "../lib/time.js";
import { identifier, notice, user } from "../lib/widgets.js";
import { callName, withCallNames } from "./call-names.js";
import { shownFinding } from "./finding.js";
import { inboxLink } from "./notices.js";
import { newKeys, rowsWritten } from "./sql/result.js";
import { foldedValue } from "./values.js";

/** @import { Action, Child, Detailed } from "../lib/types.js" */

const UNWRITTEN_REASONS = new Map([
  ["declined", "left out by an approver"],
  ["stale_version", "changed since the preview"],
]);
const FATES = {
  pending: "waits for approval",
  executing: "is running",
  confirmed: "has run",
  failed: "failed",
  cancelled: "was cancelled",
  expired: "expired",
};

/**
 * @param {Detailed} proposal
 * @returns {HTMLElement}
 */
export function outcome(proposal) {
  const { kind, actions } = proposal;
  const [first] = actions;
  const status = statusOf(actions);
  const { label, tone } = standingOf(actions);
  /** @param {Child[]} lines */
  const say = (...lines) => notice(tone, h("strong", {}, label), lines, kind === "actions" && aftermath(first));

  if (status === "pending") return say(h("p", {}, "Nothing is written until this is confirmed."));
  if (awaitsAgent(actions)) {
    const next = h("p", {}, "It runs when the agent picks it up, also if you leave this page.");
    return notice(tone, h("strong", {}, "Approved, waiting for the agent"), next);
  }
  if (status === "executing") {
    const { runsInRuntime } = actions.find((action) => action.status === "executing") ?? first;
    const doing = runsInRuntime ? "The agent's runtime has yet to report." : "The write is under way.";
    const element = say(h("p", {}, `Approved. ${doing} It goes on if you leave this page.`));
    element.firstChild?.replaceWith(h("span", { class: "spinner" }));
    return element;
  }
  const isRestaged = actions.some(standsRestaged);
  if (status === "expired")
    return say(h("p", {}, `Nobody decided in time${isRestaged ? "" : ", so nothing was written"}.`));
  const successor = successorOf(proposal);
  if (successor) return say(h("p", {}, "A newer version took its place. ", inboxLink(successor, "See the newer one")));
  if (status === "cancelled") {
    const reason = first.cancelReason && h("blockquote", {}, visible(first.cancelReason));
    return say(!isRestaged && h("p", {}, "Nothing was written."), reason, signature("Cancelled", first));
  }
  const result = kind === "batches" ? callTally(proposal) : runResult(first, proposal);
  return say(result, signature("Confirmed", actions.findLast((action) => action.status !== "cancelled") ?? first));
}

/** @param {Detailed} proposal */
function callTally({ actions, isPlan }) {
  const noun = isPlan ? "Step" : "Call";
  /**
   * @param {(call: Action) => unknown} test
   * @param {string} ofOne
   */
  const those = (test, ofOne, ofSeveral = ofOne) => {
    const numbers = actions.flatMap((call, index) => (test(call) ? [index + 1] : []));
    if (numbers.length === 0) return null;
    return numbers.length === 1 ? `${noun} ${numbers} ${ofOne}. ` : `${noun}s ${numbers.join(", ")} ${ofSeveral}. `;
  };
  const ran = actions.filter(({ status }) => status === "confirmed").length;
  const tally = `${ran} of ${counted(actions.length, "call")} ran`;
  return h(
    "p",
    {},
    actions.some(isInDoubt) ? ran > 0 && `At least ${tally}. ` : `${tally}. `,
    those(isInDoubt, "may have run"),
    those((call) => call.status === "failed" && !isInDoubt(call) && !neverRan(call), "failed"),
    those((call) => call.status === "confirmed" && call.failedRecords.length > 0, "left records unwritten"),
    those(neverRan, "didn't run"),
    those(isDeclined, "was left out", "were left out"),
    those(isUndone, "was undone", "were undone"),
  );
}

/**
 * How one call of a batch went, unless its badge says it all.
 * @param {Action} call
 * @param {Detailed} proposal
 * @param {Child} [name] For where the call's heading isn't above.
 */
export function callOutcome(call, proposal, name) {
  const hasNews = call.status === "failed" || (call.status === "confirmed" && call.failedRecords.length > 0);
  const lines = [hasNews && runResult(call, proposal), ...aftermath(call)].filter(Boolean);
  const parts = [lines.length > 0 && notice(callStanding(call, proposal).tone, lines), ...toolOutput(call)].filter(
    Boolean,
  );
  return parts.length > 0 && [name, parts];
}

/**
 * @param {Action} action
 * @param {Detailed} proposal
 */
function runResult(action, proposal) {
  const { records, failedRecords, executionResult, origin } = action;
  const error = executionResult?.error;
  const byCause = [...Map.groupBy(failedRecords, (record) => record.error.code)].map(([code, { length }]) => [
    ` ${grouped(length)} `,
    UNWRITTEN_REASONS.get(code) ?? ["failed with ", identifier(code)],
    ".",
  ]);
  const doubtful = proposal.actions.findIndex(isInDoubt);
  if (neverRan(action) && doubtful >= 0) {
    return h("p", {}, `Not run, because the outcome of ${callName(proposal, doubtful).toLowerCase()} is unknown.`);
  }
  if (wasNeverClaimed(action)) return h("p", {}, "The agent didn't pick this up in time, so nothing was written.");
  if (error) {
    const cause = [
      sentence(withCallNames(error.message, proposal)),
      !neverRan(action) && [" ", identifier(error.code)],
    ];
    if (isChange(action) && !isInDoubt(action)) return [h("p", {}, cause), h("p", {}, "Nothing was written.")];
    const finding = proposal.findings.get(action.id);
    return [
      isInDoubt(action) && !finding && h("p", {}, "It may or may not have been written. Check before you ask again."),
      h("p", {}, cause, records.length > 1 && byCause),
      finding && shownFinding(finding),
      action.runsInRuntime && wentStale(action) && h("p", {}, "Have the agent ask again, for a new preview."),
    ];
  }
  const rest = origin?.notUndoneCount
    ? ` Not undone: ${counted(origin.notUndoneCount, "record")} that changed since.`
    : "";
  return h("p", {}, whatWasDone(action), byCause, rest);
}

/** @param {Action} action */
function whatWasDone(action) {
  const { records, failedRecords, intent, httpRequest } = action;
  const portion = failedRecords.length > 0 ? `${grouped(records.length - failedRecords.length)} of ` : "";
  if (isOpaque(action) && httpRequest) return "The API accepted the request.";
  if (isOpaque(action))
    return portion ? `The tool ran on ${portion}${counted(records.length, "record")}.` : "The tool ran.";
  if (isChange(action)) return rowsWritten(action);
  // A PUT to a path that had nothing is headed as an update.
  if (httpRequest?.headers["if-none-match"] === "*") return "1 record created.";
  return `${portion}${counted(records.length, "record")} ${intent.kind}d.`;
}

/**
 * What was staged from an action after it ended.
 * @param {Action} action
 */
function aftermath(action) {
  const { status, restaged, undo, undoneRecordCount = 0 } = action;
  /**
   * @param {string} news
   * @param {string} id
   * @param {string} label
   */
  const line = (news, id, label) => h("p", {}, h("b", {}, news), " ", inboxLink({ kind: "actions", id }, label));
  const what = status === "confirmed" ? "What went stale was" : "It was";
  const undone = isUndone(action)
    ? "This was undone."
    : `Undone: ${grouped(undoneRecordCount)} of the ${counted(writtenIds(action).length, "record")} that it wrote.`;
  const isUndoing = undo?.status === "pending" || undo?.status === "executing";
  const undoNews = [undoneRecordCount > 0 && undone, isUndoing && `An undo ${FATES[undo.status]}.`].filter(Boolean);
  return [
    restaged &&
      line(`${what} staged again, and that ${FATES[restaged.status]}.`, restaged.actionId, "See the newer one"),
    undo && undoNews.length > 0 && line(undoNews.join(" "), undo.actionId, "See the undo"),
  ];
}

/** @param {Action} action */
export function toolOutput(action) {
  const { output, truncated } = action.executionResult ?? {};
  const answer = action.httpRequest ? "API's answer" : "tool's answer";
  const summary = truncated ? `The start of the ${answer}` : `The ${answer}`;
  return [newKeys(action), output !== undefined && foldedValue(summary, output)];
}

/**
 * @param {string} verb
 * @param {Action} action
 */
function signature(verb, { resolvedByUserId, resolvedAt }) {
  const who = resolvedByUserId && [" by ", user(resolvedByUserId)];
  return h("p", { class: "signature" }, verb, who, resolvedAt && [" · ", shortMoment(resolvedAt)]);
}
