// The pending or past actions that match the search, a page at a time.

import { coalesced, mayPass } from "../lib/api.js";
import { arrange, button, fill, h, icon } from "../lib/dom.js";
import { progressOf, successorOf } from "../lib/proposal.js";
import { counted } from "../lib/text.js";
import { Exports } from "./exports.js";
import { Filters } from "./filters.js";
import { problemNotice, report } from "./problems.js";
import { loadResults } from "./results.js";
import { currentRoute, go, hrefOf } from "./router.js";
import { row } from "./row.js";
import { apiQuery } from "./search.js";

/** @import { Start } from "./results.js" */
/** @import { Route } from "./types.js" */

const RETRY_MS = 3000;
/** @type {Start} */
const FIRST_PAGE = { token: "", shownBefore: [] };

export class ActionList {
  reload = coalesced(() => this.#load());
  #title = h("h1");
  #filters = new Filters((search) => {
    const route = currentRoute();
    if (hrefOf({ ...route, search }) !== hrefOf(route)) go(hrefOf({ ...route, search }));
  });
  #exports;
  #total = h("p", { class: "total", role: "status" });
  #problem = h("div");
  #rows = h("div", { class: "rows" });
  #list = h("ul");
  /** @type {Map<string, HTMLElement>} Each row, under all that it shows. */
  #drawn = new Map();
  #newer = button("Newer", () => this.#turnTo(this.#starts.slice(0, -1)), "small");
  #older = button("Older", () => this.#results?.next && this.#turnTo([...this.#starts, this.#results.next]), "small");
  #pager = h("div", { class: "pager", hidden: true }, this.#newer, this.#older);
  #route = currentRoute();
  /** @type {Start[]} Of each page on the way to this one. */
  #starts = [FIRST_PAGE];
  /** @type {Awaited<ReturnType<typeof loadResults>> | undefined} */
  #results;
  /** @type {string | undefined} */
  #selectedId;
  /** @type {number | undefined} */
  #retry;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#exports = new Exports(signal);
    this.#exports.element.addEventListener("click", () => this.#filters.applyTyped(), { capture: true });
    this.element = h(
      "section",
      { class: "list", "aria-label": "Actions" },
      h("div", { class: "list-head" }, this.#title, this.#filters.toggle),
      this.#filters.element,
      h("div", { class: "list-summary" }, this.#total, this.#exports.element),
      this.#exports.progress,
      this.#problem,
      this.#rows,
      this.#pager,
    );
  }

  /** @param {Route} route */
  async show(route) {
    if (route.tab !== this.#route.tab) this.#clear();
    if (apiQuery(route).toString() !== apiQuery(this.#route).toString()) {
      this.#starts = [FIRST_PAGE];
      this.#results = undefined;
    }
    this.#route = route;
    this.#title.textContent = route.tab === "past" ? "Past actions" : "Waiting for a decision";
    this.#filters.show(route);
    this.#exports.show(route);
    await this.reload();
    return this.#results?.proposals ?? [];
  }

  /** @param {string | undefined} id */
  select(id) {
    this.#selectedId = id;
    for (const link of this.#rows.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === id ? "true" : null;
  }

  /** @param {Start[]} starts */
  #turnTo(starts) {
    this.#starts = starts;
    this.#results = undefined;
    this.#newer.disabled = starts.length === 1;
    void this.reload().then(() => this.element.scrollTo(0, 0));
  }

  async #load() {
    if (!this.element.isConnected) return;
    clearTimeout(this.#retry);
    const starts = this.#starts;
    try {
      const results = await loadResults(
        apiQuery(this.#route),
        starts[starts.length - 1],
        this.#results?.proposals ?? [],
      );
      if (starts !== this.#starts) return;
      this.#results = results;
      this.#filters.suggest(results.proposals.flatMap(({ actions }) => actions));
      this.#draw(results);
      fill(this.#problem);
    } catch (error) {
      if (starts !== this.#starts) return;
      // What another search or page found must not pass for this one's.
      if (!this.#results) this.#clear();
      report(this.#problem, problemNotice(error, mayPass(error) ? "The list tries again by itself." : undefined));
      if (mayPass(error)) this.#retry = setTimeout(this.reload, RETRY_MS);
    }
  }

  #clear() {
    for (const part of [this.#rows, this.#total]) fill(part);
    this.#pager.hidden = true;
  }

  /** @param {Awaited<ReturnType<typeof loadResults>>} results */
  #draw({ proposals, next, total, totalIsExact }) {
    const focusedId = this.#rows.querySelector("a:focus")?.getAttribute("data-id");
    const keyed = proposals.map((proposal) => {
      const key = progressOf(proposal);
      const element = this.#drawn.get(key) ?? row(proposal);
      const href = hrefOf({ ...this.#route, address: proposal, noFollow: successorOf(proposal) !== undefined });
      element.firstElementChild?.setAttribute("href", href);
      return /** @type {const} */ ([key, element]);
    });
    this.#drawn = new Map(keyed);
    arrange(this.#list, [...this.#drawn.values()]);
    arrange(this.#rows, [keyed.length > 0 ? this.#list : this.#emptyState()]);
    this.select(this.#selectedId);
    [...this.#rows.querySelectorAll("a")].find((link) => link.dataset.id === focusedId)?.focus({ preventScroll: true });
    this.#newer.disabled = this.#starts.length === 1;
    this.#older.disabled = !next;
    this.#pager.hidden = this.#newer.disabled && this.#older.disabled;

    const isSearch = this.#route.tab === "past" || this.#route.search.size > 0;
    const note = proposals.some(({ actions }) => actions.length > 1) ? ", counting each call of a batch" : "";
    const words = isSearch ? `${totalIsExact ? "" : "At least "}${counted(total, "action")}${note}` : "";
    if (this.#total.textContent !== words) this.#total.textContent = words;
  }

  #emptyState() {
    const say = (/** @type {string} */ headline, /** @type {string} */ more) =>
      h("div", { class: "empty" }, icon("good"), h("b", {}, headline), h("p", {}, more));
    const { tab, search } = this.#route;
    if (this.#starts.length > 1) return say("Nothing left on this page", "Newer actions are on the page before.");
    if (search.size > 0 && tab === "past") return say("No action matches", "Ids and names must match exactly.");
    if (search.size > 0) return say("No pending action matches", "Past has the same search for those that have ended.");
    if (tab === "past") return say("Nothing yet", "Decided and expired actions show here.");
    return say("Nothing is waiting", "When an agent asks to write, it shows here at once.");
  }
}
