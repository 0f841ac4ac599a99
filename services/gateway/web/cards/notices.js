// What a person should know about an action beside its diff: where it comes from, and what it leaves out.

import { gateway } from "../lib/api.js";
import { button, h } from "../lib/dom.js";
import { isUndone, pathOf, writtenIds } from "../lib/proposal.js";
import { counted, grouped, visible } from "../lib/text.js";
import { identifier, notice, user } from "../lib/widgets.js";
import { wasWritten } from "./background.js";
import { withCallNames } from "./call-names.js";
import { BOTH_SIDES, diffRows, diffTable } from "./diff-table.js";
import { shownFinding } from "./finding.js";
import { recordNames } from "./record-name.js";
import { canPickRecords } from "./selection.js";

/** @import { Action, Address, Detailed } from "../lib/types.js" */
/** @import { Selection } from "./selection.js" */

const ORIGINS = { revise: "Revised by ", refresh: "Refreshed by ", undo: "An undo, staged by " };
const MAY_HAVE = "The same call ran before, and nobody knows whether it wrote. Check first, or it may happen twice. ";

/**
 * @param {Action} action
 * @param {Detailed} proposal
 */
export function repeatNotice(action, { findings, repeated }) {
  const { repeat, repeatOf, origin } = action;
  if (!repeat || !repeatOf) return null;
  const link = inboxLink({ kind: "actions", id: repeatOf }, "See the earlier action");
  if (repeat.errorCode === "outcome_unknown") {
    const finding = findings.get(repeatOf);
    const checked = finding && [
      h("p", {}, "The same call ran before, with no known outcome. ", link),
      shownFinding(finding),
    ];
    if (finding && !wasWritten(finding)) return notice("warn", checked);
    const headline = h("strong", {}, finding ? "This has already been done" : "This may already have been done");
    const element = notice("bad", headline, checked ?? h("p", {}, MAY_HAVE, link));
    element.classList.add("loud");
    return element;
  }
  // A person who stages again what wasn't written repeats nothing, and the origin's notice has the link.
  if (origin?.actionId === repeatOf && (origin.kind === "refresh" || repeat.status !== "confirmed")) return null;
  const ending = repeat.status === "confirmed" ? whatWasWritten(action, repeated.get(repeatOf)) : howItEnded(repeat);
  return notice("warn", h("b", {}, "A repeat. "), "The same call was made before, and ", ending, ". ", link);
}

/** @param {NonNullable<Action["repeat"]>} repeat */
function howItEnded({ status, errorCode }) {
  if (errorCode === "earlier_call_failed" || errorCode === "never_claimed") return "never ran";
  return [status === "cancelled" ? "was cancelled" : status, errorCode && [" with ", identifier(errorCode)]];
}

/**
 * @param {Action} action
 * @param {Action} [earlier] It was confirmed, but perhaps without the very records that are asked for now.
 */
function whatWasWritten({ records }, earlier) {
  if (!earlier) return "was approved";
  if (isUndone(earlier)) return "was undone";
  if (earlier.failedRecords.length === 0) return "ran";
  const written = new Set(writtenIds(earlier));
  const { length } = records.filter(({ recordId }) => written.has(recordId));
  if (length === 0) return `didn't write ${records.length === 1 ? "this record" : "these records"}`;
  return length === records.length ? "ran" : `wrote ${grouped(length)} of these ${counted(records.length, "record")}`;
}

/** @param {Action} action */
export function originNotice({ origin }) {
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

/** @param {Action} action Once it has run, its outcome says this. */
export function partialUndoNotice({ origin, status }) {
  if (!origin?.notUndoneCount || status === "confirmed") return null;
  const rest = `It leaves ${counted(origin.notUndoneCount, "record")} that changed after the original ran.`;
  return notice("warn", h("b", {}, "Only part is undone. "), rest);
}

/**
 * Records that were left out of an earlier version, where this one has no tick to show it.
 * @param {Action} action
 * @param {Selection} [selection]
 */
export function leftOutNotice(action, selection) {
  if (action.status !== "pending" || canPickRecords(action)) return null;
  const ids = new Set(action.leftOutRecordIds);
  const records = action.records.filter(({ recordId }) => ids.has(recordId));
  if (records.length === 0) return null;
  const them = records.length === 1 ? "it" : "them";
  const putBack = () => selection?.tickRecords(action, records, true);
  return notice(
    "warn",
    h("p", {}, h("b", {}, "Left out earlier: "), recordNames(records), `. This can't run without ${them}.`),
    selection && h("div", {}, button(`Put ${them} back`, putBack, "small")),
  );
}

/**
 * @param {Action} action
 * @param {Detailed} proposal
 */
export function sideEffects({ sideEffectsSummary }, proposal) {
  if (!sideEffectsSummary) return null;
  const [note, ...warnings] = sideEffectsSummary.split(/(?:^|(?<=\.) )Warning: /);
  return [
    note && h("p", { class: "side-effects" }, h("b", {}, "Note "), visible(note)),
    warnings.map((warning) => notice("warn", h("b", {}, "Warning: "), visible(withCallNames(warning, proposal)))),
  ];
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
