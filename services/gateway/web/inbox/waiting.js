// Keeps track of what is pending, for the tab's title and for notifications, also while the tab is hidden.

import { coalesced, mayPass } from "../lib/api.js";
import { onChanges, stayWhileHidden } from "../lib/live.js";
import { onOtherTabs, tellOtherTabs } from "./other-tabs.js";
import { proposalIdOf, search } from "./results.js";

/** @import { Action } from "../lib/types.js" */
/** @import { Waiting } from "./types.js" */

const MOST_ACTIONS = 200;
// A busy gate changes many times a second, and each count loads the pending actions.
const PAUSE_MS = 1000;
const RETRY_MS = 3000;

/**
 * @param {string} since By the gate's clock. What was staged before then is no arrival.
 * @param {object} listeners
 * @param {(count: string) => void} listeners.onCount Such as "3" or "200+"; empty for none.
 * @param {(actions: Action[]) => void} listeners.onArrivals Those that no tab has seen yet.
 * @param {AbortSignal} signal
 */
export function watchWaiting(since, { onCount, onArrivals }, signal) {
  /** @type {Set<string>} */
  let seen = new Set();

  /** @param {Waiting} waiting */
  function note({ ids, areMore }) {
    seen = new Set(ids);
    onCount(ids.length === 0 ? "" : `${ids.length}${areMore ? "+" : ""}`);
  }

  const recount = coalesced(async () => {
    if (signal.aborted) return;
    try {
      const { actions, nextPageToken } = await search({ status: "pending", pageSize: String(MOST_ACTIONS) });
      if (signal.aborted) return;
      const arrivals = actions.filter(
        (action) => Date.parse(action.createdAt) > Date.parse(since) && !seen.has(proposalIdOf(action)),
      );
      const waiting = { ids: [...new Set(actions.map(proposalIdOf))], areMore: Boolean(nextPageToken) };
      note(waiting);
      tellOtherTabs({ kind: "waiting", ...waiting });
      if (arrivals.length > 0) onArrivals(arrivals);
    } catch (error) {
      if (mayPass(error)) setTimeout(recount, RETRY_MS);
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  });

  signal.addEventListener("abort", onChanges(recount));
  onOtherTabs((message) => message.kind === "waiting" && note(message), signal);
  watchForAllTabs(signal);
  void recount();
}

/**
 * One tab at a time keeps its stream while it is hidden. Browsers have locks only on HTTPS and loopback.
 * @param {AbortSignal} signal
 */
function watchForAllTabs(signal) {
  const hold = () => {
    stayWhileHidden();
    return new Promise((release) => signal.addEventListener("abort", release));
  };
  navigator.locks?.request("countersign-watcher", { signal }, hold).catch(() => {});
}
