// A SQL change: its summary, what the agent sent, and then its rows, group by group.

import { groupsOf, sqlOf } from "../../lib/change.js";
import { fill, h } from "../../lib/dom.js";
import { Pager } from "../pager.js";
import { RecordMarks } from "../record-marks.js";
import { RecordTools } from "../record-tools.js";
import { GroupRows } from "./group-rows.js";
import { agentsReason, script } from "./script.js";
import { summary } from "./summary.js";

/** @import { Action, Group, RecordChange } from "../../lib/types.js" */
/** @import { Selection } from "../selection.js" */

const GROUPS_PER_PAGE = 10;

/**
 * @param {Action} action
 * @param {Selection} [selection] With one, each row has a tick.
 */
export function sqlChange(action, selection) {
  const input = sqlOf(action);
  const groups = groupsOf(action);
  const namesStatements = input !== undefined && groups.some(({ statement }) => statement > 1);
  const element = h("div", { class: "records" });
  const marks = new RecordMarks(action, selection);
  const rows = new GroupRows(action, marks, namesStatements);
  const draw = (/** @type {Group[]} */ page) => page.map((group) => rows.section(group));
  const pager = new Pager({ name: "groups", unit: "Groups", size: GROUPS_PER_PAGE, draw });
  const tools = new RecordTools(action, marks, "row", (matches) => pager.show(narrowed(groups, matches)));
  /** @param {number} index */
  const goToGroup = (index) => {
    tools.clear();
    pager.turnToItem(index);
    const section = element.querySelectorAll(".group")[index % GROUPS_PER_PAGE];
    if (section instanceof HTMLElement) section.focus();
  };
  return [
    summary(groups, namesStatements, goToGroup),
    input && [agentsReason(input, action), script(input)],
    fill(element, tools.element, pager.show(groups)),
  ];
}

/**
 * @param {Group[]} groups
 * @param {RecordChange[]} matches
 */
function narrowed(groups, matches) {
  const kept = new Set(matches);
  return groups
    .map((group) => ({ ...group, records: group.records.filter((record) => kept.has(record)) }))
    .filter(({ records }) => records.length > 0);
}
