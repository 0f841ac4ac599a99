// The inbox's addresses, and moving between them without a page load.

import { pathOf } from "../lib/proposal.js";

/** @import { Address } from "../lib/types.js" */

/**
 * @typedef {object} Route
 * @property {"pending" | "past" | "policies"} tab
 * @property {Address} [address] The proposal that is open.
 * @property {boolean} [noFollow] Show that very proposal, even if it has a successor.
 */

/** @returns {Route} */
export function currentRoute() {
  const [, page, id] = location.pathname.split("/");
  const query = new URLSearchParams(location.search);
  if (page === "actions" || page === "batches") {
    return {
      tab: query.has("past") ? "past" : "pending",
      address: { kind: page, id },
      noFollow: query.has("no-follow"),
    };
  }
  return { tab: page === "past" || page === "policies" ? page : "pending" };
}

/** @param {Route} route */
export function hrefOf({ tab, address, noFollow }) {
  if (!address) return tab === "pending" ? "/" : `/${tab}`;
  const query = [tab === "past" && "past", noFollow && "no-follow"].filter(Boolean).join("&");
  return pathOf(address) + (query && `?${query}`);
}

/** @param {() => void} listener */
export function onNavigate(listener) {
  addEventListener("popstate", listener);
  document.addEventListener("click", (event) => {
    const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
    const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!link || wantsNewTab || link.origin !== location.origin || /^\/(api|auth)\//.test(link.pathname)) return;
    event.preventDefault();
    history.pushState(null, "", link.href);
    listener();
  });
}
