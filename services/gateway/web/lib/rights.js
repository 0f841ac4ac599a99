// Which buttons are worth offering a person. The gate checks again, and has the last word.

/** @import { Action, Person } from "./types.js" */

/**
 * @param {Person} person
 * @param {string} feature
 */
export function holds(person, feature) {
  const covers = (/** @type {string} */ grant) =>
    grant === "*" || grant === feature || (grant.endsWith(".*") && feature.startsWith(grant.slice(0, -1)));
  return person.features.some(covers);
}

/**
 * Whether the person may cancel, revise, refresh or undo.
 * @param {Person} person
 * @param {Action} action
 */
export function isInvolved(person, action) {
  const isApprover = action.approvalRule?.features.every((feature) => holds(person, feature)) ?? false;
  return holds(person, "ai_assistant.view") && (isApprover || action.createdByUserId === person.userId);
}

/**
 * Why an involved person can't confirm, if they can't.
 * @param {Person} person
 * @param {Action} action
 */
export function barToApproving(person, action) {
  const { approvalRule: rule, approvals, origin, createdByUserId, revisedByUserIds } = action;
  if (!rule) return undefined;
  const isReviser = revisedByUserIds?.includes(person.userId);
  if (!rule.allowSelfApproval && (isReviser || createdByUserId === person.userId)) {
    return `You ${isReviser && origin?.kind !== "undo" ? "revised" : "asked for"} this, so someone else must approve it.`;
  }
  const missing = rule.features.find((feature) => !holds(person, feature));
  if (missing) return `Approving this needs the feature ${missing}.`;
  if (approvals.some(({ userId }) => userId === person.userId)) return "You have approved. It waits for the others.";
  return undefined;
}
