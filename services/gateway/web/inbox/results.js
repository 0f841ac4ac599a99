// A page of search results. The API lists each call of a batch, and the inbox shows the batch once.

import { request } from "../lib/api.js";
import { hasEnded, loadProposal, progressOf, proposalOf } from "../lib/proposal.js";

/** @import { Action, Proposal } from "../lib/types.js" */
/** @import { SearchPage } from "./types.js" */

/**
 * @typedef {object} Start Where a page begins.
 * @property {string} token
 * @property {string[]} shownBefore The proposals on earlier pages.
 */

const PAGE_SIZE = 25;

/**
 * @param {Record<string, string>} query
 * @returns {Promise<SearchPage>}
 */
export function search(query) {
  return request("GET", `/search?${new URLSearchParams(query)}`);
}

/** @param {Action} action */
export function proposalIdOf(action) {
  return action.batchId ?? action.id;
}

/**
 * @param {URLSearchParams} query
 * @param {Start} start
 * @param {Proposal[]} known From the last load.
 */
export async function loadResults(query, { token, shownBefore }, known) {
  /** @type {Action[]} */
  const actions = [];
  const ids = new Set(shownBefore);
  const isFull = () => ids.size - shownBefore.length >= PAGE_SIZE;
  let page;
  // A page that ends in a batch reads on to that batch's end, so that the next page isn't empty.
  do {
    page = await search({ ...Object.fromEntries(query), pageSize: String(PAGE_SIZE), pageToken: token });
    if (isFull() && page.actions.some((action) => !ids.has(proposalIdOf(action)))) break;
    actions.push(...page.actions.filter((action) => !shownBefore.includes(proposalIdOf(action))));
    for (const action of page.actions) ids.add(proposalIdOf(action));
    token = page.nextPageToken ?? "";
  } while (token && (!isFull() || page.actions.at(-1)?.batchId));

  const groups = [...Map.groupBy(actions, proposalIdOf).values()];
  const proposals = await Promise.all(groups.map((members) => wholeProposal(members, known)));
  const next = token ? { token, shownBefore: [...ids] } : undefined;
  return { proposals, next, total: page.total, totalIsExact: page.totalIsExact };
}

/**
 * The search may match only part of a batch, and never gives its title, so a batch is fetched unless it is known.
 * @param {Action[]} members
 * @param {Proposal[]} known
 */
function wholeProposal(members, known) {
  const id = members[0].batchId;
  if (!id) return proposalOf(members[0]);
  const batch = known.find((proposal) => proposal.id === id);
  const isCurrent = batch?.actions.every((old) => {
    const now = members.find((member) => member.id === old.id);
    return now ? progressOf(proposalOf(now)) === progressOf(proposalOf(old)) : hasEnded([old]);
  });
  return batch && isCurrent ? batch : loadProposal({ kind: "batches", id });
}
