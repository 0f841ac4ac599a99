// Who is looking, and which buttons are worth offering them. The gate checks again, and has the last word.

import { request } from "./api.js";
import { setClock } from "./time.js";

/** @import { Action, Person } from "./types.js" */

/** @type {Promise<Person> | undefined} */
let known;

/** @returns {Promise<Person>} */
export function whoAmI() {
  known ??= request("GET", "/me").then(
    (person) => {
      setClock(person.now);
      return person;
    },
    (error) => {
      forgetPerson();
      throw error;
    },
  );
  return known;
}

export function forgetPerson() {
  known = undefined;
}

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
export function barToApproving(person, { approvalRule: rule, approvals, origin, createdByUserId }) {
  if (!rule) return undefined;
  const reviser = origin?.kind === "revise" ? origin.userId : undefined;
  if (!rule.allowSelfApproval && [createdByUserId, reviser].includes(person.userId)) {
    return `You ${reviser === person.userId ? "revised" : "asked for"} this, so someone else must approve it.`;
  }
  const missing = rule.features.find((feature) => !holds(person, feature));
  if (missing) return `Approving this needs the feature ${missing}.`;
  if (approvals.some(({ userId }) => userId === person.userId)) return "You have approved. It waits for the others.";
  return undefined;
}
