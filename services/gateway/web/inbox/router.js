// The inbox's addresses, and moving between them without a page load.

import { pathOf } from "../lib/proposal.js";
import { searchIn } from "./search.js";

/** @import { Route } from "./types.js" */

const moves = new EventTarget();

/** @returns {Route} */
export function currentRoute() {
  const [, page, id] = location.pathname.split("/");
  const query = new URLSearchParams(location.search);
  if (page === "actions" || page === "batches") {
    const tab = query.has("past") ? "past" : "pending";
    return { tab, search: searchIn(query, tab), address: { kind: page, id }, noFollow: query.has("no-follow") };
  }
  const tab = page === "past" || page === "policies" ? page : "pending";
  return { tab, search: searchIn(query, tab) };
}

/** @param {Route} route */
export function hrefOf({ tab, search, address, noFollow }) {
  const path = address ? pathOf(address) : tab === "pending" ? "/" : `/${tab}`;
  const flags = address ? [tab === "past" && "past", noFollow && "no-follow"] : [];
  const query = [...flags, searchIn(search, tab).toString()].filter(Boolean).join("&");
  return path + (query && `?${query}`);
}

/** @param {string} href */
export function go(href) {
  if (new URL(href, location.href).href !== location.href) history.pushState(null, "", href);
  moves.dispatchEvent(new Event("move"));
}

/**
 * @param {() => void} listener
 * @param {AbortSignal} signal
 */
export function onNavigate(listener, signal) {
  addEventListener("popstate", listener, { signal });
  moves.addEventListener("move", listener, { signal });
  document.addEventListener("click", followLink, { signal });
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || wantsNewTab || link.origin !== location.origin || /^\/(api|auth)\//.test(link.pathname)) return;
  event.preventDefault();
  go(link.href);
}
