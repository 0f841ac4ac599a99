// What a proposal would change, with all that a person should know about each action first.

import { gateway } from "../lib/api.js";
import { isChange } from "../lib/change.js";
import { h } from "../lib/dom.js";
import { hasEnded, isInDoubt, pathOf } from "../lib/proposal.js";
import { visible } from "../lib/text.js";
import { badge, dangerBadge, identifier, notice, statusBadge, user } from "../lib/widgets.js";
import { BOTH_SIDES, bindingLink, diffRows, diffTable, layoutOf } from "./diff-table.js";
import { recordsTable, singleRecord } from "./records.js";
import { canPickRecords, isDeclined } from "./selection.js";
import { sqlChange } from "./sql/change.js";
import { foldedValue, shownValue } from "./values.js";

/** @import { Action, Address, Child, Proposal } from "../lib/types.js" */
/** @import { Selection } from "./selection.js" */

const ORIGINS = { revise: "Revised by ", refresh: "Refreshed by ", undo: "An undo, staged by " };
const EARLIER_ENDINGS = new Map([
  ["confirmed", "ran"],
  ["cancelled", "was cancelled"],
]);

/**
 * @param {Proposal} proposal
 * @param {{selection?: Selection, below?: (call: Action) => Child}} options `below` adds to each call of a batch.
 */
export function changes(proposal, { selection, below } = {}) {
  const { kind, actions } = proposal;
  if (kind === "actions")
    return h("div", { class: sectionClass(actions[0]) }, actionChanges(actions[0], actions, selection));
  const calls = actions.map((call, index) =>
    h(
      "li",
      { class: sectionClass(call), tabindex: -1 },
      callHeading(proposal, index, selection),
      actionChanges(call, actions),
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
function callHeading({ actions, isPlan }, index, selection) {
  const call = actions[index];
  const title = h(
    "span",
    {},
    h("span", { class: "step" }, `${isPlan ? "Step" : "Call"} ${index + 1}`),
    " ",
    visible(call.intent.label),
  );
  const hasTick = selection && (!isPlan || call.approvedByName || call.tier === "danger");
  const box =
    hasTick && h("input", { type: "checkbox", checked: selection.hasCall(call, isPlan), disabled: isDeclined(call) });
  if (box) box.onchange = () => selection.tickCall(call, box.checked);
  return h(
    "div",
    { class: "call-heading" },
    h("h3", {}, box ? h("label", { class: "tick" }, box, title) : title),
    identifier(call.toolName),
    dangerBadge([call]),
    call.status !== "pending" ? statusBadge([call]) : isDeclined(call) && badge("neutral", "Left out"),
  );
}

/**
 * @param {Action} action
 * @param {Action[]} calls
 * @param {Selection} [selection]
 */
function actionChanges(action, calls, selection) {
  const { sideEffectsSummary, runsInRuntime } = action;
  const ticks = canPickRecords(action) ? selection : undefined;
  const runtimesWord = [
    h("b", {}, "The runtime's word. "),
    "The agent's own process runs this tool, so the gate can't check what is shown here.",
  ];
  return [
    repeatNotice(action),
    originNotice(action),
    runsInRuntime && notice("warn", runtimesWord),
    // A summary says "rows deleted" whatever became of the change.
    isChange(action) && isUnwritten(action) && h("p", { class: "caption" }, "Not written. It would have done this:"),
    isChange(action) ? sqlChange(action, ticks) : toolsDiff(action, calls, ticks),
    unshownBindings(action, calls),
    sideEffectsSummary && h("p", { class: "side-effects" }, h("b", {}, "Note "), visible(sideEffectsSummary)),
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
    records.length === 1 && singleRecord(records[0], layout),
    records.length > 1 && recordsTable(action, layout, ticks),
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

/** @param {Action} action */
function repeatNotice({ repeat, repeatOf }) {
  if (!repeat || !repeatOf) return null;
  const link = inboxLink({ kind: "actions", id: repeatOf }, "See the earlier action");
  if (repeat.errorCode === "outcome_unknown") {
    const warning =
      "The same call ran before, and nobody knows whether it wrote. Check first, or it may happen twice. ";
    const element = notice("bad", h("strong", {}, "This may already have been done"), h("p", {}, warning, link));
    element.classList.add("loud");
    return element;
  }
  const ending = EARLIER_ENDINGS.get(repeat.status) ?? repeat.status;
  const cause = repeat.errorCode && [" with ", identifier(repeat.errorCode)];
  return notice("warn", h("b", {}, "A repeat. "), `The same call was made before, and ${ending}`, cause, ". ", link);
}

/** @param {Action} action */
function originNotice({ origin }) {
  if (!origin) return null;
  const link = inboxLink({ kind: "actions", id: origin.actionId }, "See the original");
  const edits =
    origin.inputChanges.length > 0 &&
    h(
      "details",
      {},
      h("summary", {}, "How the input differs from the agent's"),
      diffTable(BOTH_SIDES, h("tbody", {}, diffRows(origin.inputChanges, BOTH_SIDES))),
    );
  return notice("info", h("p", {}, ORIGINS[origin.kind], user(origin.userId), ". ", link), edits);
}

/**
 * Opens that very proposal in the inbox, and not its successor. From a host's page it takes a new tab.
 * @param {Address} address
 * @param {string} label
 */
export function inboxLink(address, label) {
  const target = location.origin !== gateway && "_blank";
  return h("a", { href: `${gateway}${pathOf(address)}?no-follow`, target }, label);
}
