// A search, as the address bar holds it and as the API takes it.

/** @import { Route } from "./types.js" */

const NAMES = [
  "label",
  "recordId",
  "entityType",
  "userId",
  "status",
  "agentId",
  "toolName",
  "from",
  "to",
  "conversationId",
];
export const DAY = /^\d{4}-\d\d-\d\d$/;

/**
 * The filters that are set and that apply to the tab, in one order.
 * @param {URLSearchParams} query
 * @param {Route["tab"]} tab
 */
export function searchIn(query, tab) {
  const names = tab === "policies" ? [] : NAMES.filter((name) => name !== "status" || tab === "past");
  return new URLSearchParams(names.map((name) => [name, query.get(name)?.trim() ?? ""]).filter(([, value]) => value));
}

/** @param {Route} route */
export function apiQuery({ tab, search }) {
  const query = new URLSearchParams(search);
  if (tab === "past") query.set("past", "true");
  else query.set("status", "pending");
  // The API's days are UTC, but the list shows the person's own times.
  for (const [name, daysLater] of Object.entries({ from: 0, to: 1 })) {
    const midnight = localMidnight(query.get(name) ?? "", daysLater);
    if (midnight) query.set(name, midnight);
  }
  return query;
}

/**
 * @param {string} day Anything but a real day is left for the gate to read or refuse.
 * @param {number} daysLater
 */
function localMidnight(day, daysLater) {
  const date = new Date(`${day}T00:00`);
  if (!DAY.test(day) || date.getDate() !== Number(day.slice(-2))) return undefined;
  date.setDate(date.getDate() + daysLater);
  return date.toISOString();
}
