// Browser notifications, for those who ask. They can show on a locked screen, so they name no record and no value.

import { button } from "../lib/dom.js";
import { barToApproving, isInvolved } from "../lib/rights.js";
import { proposalIdOf } from "./results.js";
import { go, hrefOf } from "./router.js";

/** @import { Action, Person } from "../lib/types.js" */

const WANTED = "countersign-notifications";
const BLOCKED = "This browser blocks notifications from this site. Allow them in its settings, and try again.";

function areOn() {
  return "Notification" in window && Notification.permission === "granted" && localStorage.getItem(WANTED) !== null;
}

/** @param {(reason: string) => void} onRefusal */
export function notificationSwitch(onRefusal) {
  if (!("Notification" in window) || !isSecureContext) return undefined;
  const element = button("Notify me", toggle, "small");
  const show = () => (element.ariaPressed = String(areOn()));
  async function toggle() {
    if (areOn()) localStorage.removeItem(WANTED);
    else if ((await Notification.requestPermission()) === "granted") localStorage.setItem(WANTED, "on");
    else onRefusal(BLOCKED);
    show();
  }
  element.title = "A browser notification when an action needs you, while the inbox is open in a tab";
  addEventListener("storage", show);
  show();
  return element;
}

/**
 * @param {Person} person
 * @param {Action[]} arrivals
 */
export function notify(person, arrivals) {
  if (!areOn() || (!document.hidden && document.hasFocus())) return;
  const actions = arrivals.filter(
    (action) =>
      isInvolved(person, action) && !barToApproving(person, action) && action.origin?.userId !== person.userId,
  );
  const count = new Set(actions.map(proposalIdOf)).size;
  if (count === 0) return;
  const [{ agentId, batchId }] = actions;
  const id = proposalIdOf(actions[0]);
  const tools = [...new Set(actions.map(({ toolName }) => toolName))].join(", ");
  const title = count === 1 ? "An action needs your decision" : `${count} actions need your decision`;
  // The tag makes one notification of those that two tabs raise.
  const notification = new Notification(title, { body: count === 1 ? `${agentId}: ${tools}` : tools, tag: id });
  notification.onclick = () => {
    focus();
    notification.close();
    go(
      hrefOf({ tab: "pending", search: new URLSearchParams(), address: { kind: batchId ? "batches" : "actions", id } }),
    );
  };
}
