// What a change does, in a line for each statement and table. Each line leads to its rows.

import { tableName } from "../../lib/change.js";
import { button, fill, h, icon } from "../../lib/dom.js";
import { counted, visible } from "../../lib/text.js";
import { badge, notice } from "../../lib/widgets.js";

/** @import { Group } from "../../lib/types.js" */

const FOLD_FROM = 12;
const SHOWN_WHEN_FOLDED = 8;
const TONES = { create: "good", update: "info", delete: "bad" };

/**
 * @param {Group[]} groups
 * @param {boolean} namesStatements
 * @param {(index: number) => void} goToGroup
 */
export function summary(groups, namesStatements, goToGroup) {
  /** @param {Group} group */
  const line = (group) => {
    const { operation, statement } = group;
    const content = [
      h("span", { class: `emblem ${TONES[operation]}` }, icon(operation)),
      h("span", { class: "says" }, words(group), " ", group.cascadeFrom && badge("warn", "Cascade")),
      namesStatements && h("small", {}, `Statement ${statement}`),
    ];
    const onclick = () => goToGroup(groups.indexOf(group));
    return h("li", {}, h("button", { type: "button", onclick }, content));
  };
  // However many statements come first, they can't push a delete or a cascade out of sight.
  const shown = groups.filter(
    (group, index) =>
      groups.length < FOLD_FROM || index < SHOWN_WHEN_FOLDED || group.operation === "delete" || group.cascadeFrom,
  );
  const list = h("ul", { class: "summary", "aria-label": "Summary", tabindex: -1 }, shown.map(line));
  const unfold = () => fill(list, groups.map(line)).focus({ preventScroll: true });
  if (shown.length < groups.length) {
    const foldedRows = groups.reduce((sum, group) => sum + (shown.includes(group) ? 0 : group.recordCount), 0);
    const label = `Show ${counted(groups.length - shown.length, "more line")}, for ${counted(foldedRows, "row")}`;
    list.append(h("li", { class: "more" }, button(label, unfold, "link")));
  }
  return [wholeTableWarning(groups), list];
}

/** @param {Group} group */
function words({ summary, table }) {
  const name = tableName(table);
  if (!summary.startsWith(`${name}: `)) return visible(summary);
  return [h("b", {}, visible(name)), ": ", visible(summary.slice(name.length + 2))];
}

/** @param {Group[]} groups */
function wholeTableWarning(groups) {
  const lines = groups
    .filter(({ isWholeTable, operation }) => isWholeTable && operation !== "create")
    .map(({ operation, table }) => {
      const verb = operation === "delete" ? "Deletes" : "Updates";
      return h("p", {}, h("strong", {}, `${verb} every row of `, visible(tableName(table))));
    });
  if (lines.length === 0) return null;
  const emptiesTable = groups.some(({ isWholeTable, operation }) => isWholeTable && operation === "delete");
  const element = notice(emptiesTable ? "bad" : "warn", lines);
  element.classList.add("loud");
  return element;
}
