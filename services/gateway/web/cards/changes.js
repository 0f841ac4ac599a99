// What a proposal would change, with all that a person should know about each action first.

import { isChange } from "../lib/change.js";
import { h } from "../lib/dom.js";
import { callStanding, hasEnded, isDeclined, isInDoubt } from "../lib/proposal.js";
import { visible } from "../lib/text.js";
import { badge, dangerBadge, identifier, notice } from "../lib/widgets.js";
import { callName } from "./call-names.js";
import { bindingLink, layoutOf } from "./diff-table.js";
import { leftOutNotice, originNotice, partialUndoNotice, repeatNotice, sideEffects } from "./notices.js";
import { recordsTable, singleRecord } from "./records.js";
import { exactRequest, serverDefaults } from "./request.js";
import { canPickRecords } from "./selection.js";
import { sqlChange } from "./sql/change.js";
import { tickBox } from "./ticks.js";
import { foldedValue, shownValue } from "./values.js";

/** @import { Action, Child, Detailed, Proposal } from "../lib/types.js" */
/** @import { Selection } from "./selection.js" */

/**
 * @param {Detailed} proposal
 * @param {{selection?: Selection, below?: (call: Action) => Child}} options `below` adds to each call of a batch.
 */
export function changes(proposal, { selection, below } = {}) {
  const { kind, actions } = proposal;
  if (kind === "actions")
    return h("div", { class: sectionClass(actions[0]) }, actionChanges(actions[0], proposal, selection));
  const calls = actions.map((call, index) =>
    h(
      "li",
      { class: sectionClass(call), tabindex: -1 },
      callHeading(proposal, index, selection),
      actionChanges(call, proposal, selection),
      below?.(call),
    ),
  );
  return h("ol", { class: "calls" }, calls);
}

/**
 * A diff that came to nothing loses its colours.
 * @param {Action} action
 */
function sectionClass(action) {
  return isUnwritten(action) ? "section unwritten" : "section";
}

/** @param {Action} action */
function isUnwritten(action) {
  const wroteNothing = hasEnded([action]) && action.status !== "confirmed" && !isInDoubt(action);
  return wroteNothing || isDeclined(action);
}

/**
 * @param {Proposal} proposal
 * @param {number} index
 * @param {Selection} [selection]
 */
function callHeading(proposal, index, selection) {
  const { actions, isPlan } = proposal;
  const call = actions[index];
  const title = h("span", {}, h("span", { class: "step" }, callName(proposal, index)), " ", visible(call.intent.label));
  const box =
    selection &&
    (!isPlan || call.approvedByName || call.tier === "danger") &&
    tickBox(
      () => selection.hasCall(call, isPlan),
      (isTicked) => selection.tickCall(call, isPlan, isTicked),
      isDeclined(call),
    );
  const { tone, label } = callStanding(call, proposal);
  return h(
    "div",
    { class: "call-heading" },
    h("h3", {}, box ? h("label", { class: "tick" }, box, title) : title),
    identifier(call.toolName),
    dangerBadge([call]),
    call.status !== "pending" || isDeclined(call)
      ? badge(tone, label)
      : !box && call.callLeftOut && badge("neutral", "Left out"),
  );
}

/**
 * @param {Action} action
 * @param {Detailed} proposal
 * @param {Selection} [selection]
 */
function actionChanges(action, proposal, selection) {
  const calls = proposal.actions;
  const ticks = canPickRecords(action) ? selection : undefined;
  const runtimesWord = [
    h("b", {}, "The runtime's word. "),
    "The agent's own process runs this tool, so the gate can't check what is shown here.",
  ];
  return [
    repeatNotice(action, proposal),
    originNotice(action),
    partialUndoNotice(action),
    leftOutNotice(action, selection),
    action.runsInRuntime && notice("warn", runtimesWord),
    // A summary says "rows deleted" whatever became of the change.
    isChange(action) && isUnwritten(action) && h("p", { class: "caption" }, "Not written. It would have done this:"),
    isChange(action) ? sqlChange(action, ticks) : toolsDiff(action, calls, ticks),
    unshownBindings(action, calls),
    sideEffects(action, proposal),
  ];
}

/**
 * @param {Action} action
 * @param {Action[]} calls
 * @param {Selection} [ticks]
 */
function toolsDiff(action, calls, ticks) {
  const { records } = action;
  const layout = layoutOf(action, calls);
  return [
    records.length === 1 && singleRecord(records[0], layout, action.newRecordIds?.[records[0].recordId]),
    records.length > 1 && recordsTable(action, layout, ticks),
    exactRequest(action),
    serverDefaults(action),
    wholeInput(action),
  ];
}

/**
 * A tool's own preview may leave part of the input out, so the input is never more than a click away.
 * @param {Action} action
 */
function wholeInput({ input, records, runsInRuntime }) {
  const title = "The tool's whole input";
  if (records.length > 0 && !runsInRuntime) return foldedValue(title, input);
  return [h("p", { class: "caption" }, title), h("div", { class: "code" }, shownValue(input))];
}

/**
 * Bindings that no row of the diff stands for.
 * @param {Action} action
 * @param {Action[]} calls
 */
function unshownBindings({ bindings, records }, calls) {
  const shown = new Set(records.flatMap((record) => record.fieldDiff.map((diff) => diff.boundAt)));
  return bindings
    .filter(({ pointer }) => !shown.has(pointer))
    .map((binding) =>
      h("p", { class: "caption" }, identifier(binding.pointer), " is filled in: ", bindingLink(binding, calls)),
    );
}
