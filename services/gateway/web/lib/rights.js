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
 * @param {Action} action Of a batch, its first call.
 */
export function barToApproving(person, action) {
  const { approvalRule: rule, origin, revisedByUserIds } = action;
  if (!rule) return undefined;
  if (!rule.allowSelfApproval && isSelf(person.userId, action)) {
    const hasRevised = revisedByUserIds?.includes(person.userId) && origin?.kind !== "undo";
    return `You ${hasRevised ? "revised" : "asked for"} this, so someone else must approve it.`;
  }
  const missing = rule.features.find((feature) => !holds(person, feature));
  if (missing) return `Approving this needs the feature ${missing}.`;
  const approvers = approversOf(action);
  const isWaiting = approvers.has(person.userId) && approvers.size < rule.count;
  return isWaiting ? "You have approved. It waits for the others." : undefined;
}

/**
 * Those whose approval counts. The rule may have tightened since one was given.
 * @param {Action} action
 */
export function approversOf(action) {
  const { approvalRule: rule, approvals } = action;
  const counting = approvals.filter(
    ({ userId, features }) =>
      !rule ||
      (rule.features.every((feature) => features.includes(feature)) &&
        (rule.allowSelfApproval || !isSelf(userId, action))),
  );
  return new Set(counting.map(({ userId }) => userId));
}

/**
 * @param {string} userId
 * @param {Action} action
 */
function isSelf(userId, { createdByUserId, revisedByUserIds = [] }) {
  return createdByUserId === userId || revisedByUserIds.includes(userId);
}
