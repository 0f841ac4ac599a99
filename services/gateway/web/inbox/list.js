// A page of pending or past actions, with each batch as one row.

import { coalesced, mayPass, request } from "../lib/api.js";
import { arrange, button, fill, h, icon } from "../lib/dom.js";
import { loadProposal, progressOf, proposalOf, statusOf, successorOf } from "../lib/proposal.js";
import { counted, visible } from "../lib/text.js";
import { shortMoment, timeLeft } from "../lib/time.js";
import { badge, dangerBadge, emblem, errorNotice, statusBadge } from "../lib/widgets.js";
import { Filters } from "./filters.js";
import { hrefOf } from "./router.js";

/** @import { Action, Proposal } from "../lib/types.js" */

const PAGE_SIZE = 25;
const RETRY_MS = 3000;

export class ActionList {
  reload = coalesced(() => this.#load());
  #title = h("h1");
  #filters = new Filters(() => this.#turnTo([]));
  #problem = h("div");
  #rows = h("div", { class: "rows" });
  #list = h("ul");
  /** @type {Map<string, HTMLElement>} Each row, under all that it shows. */
  #drawn = new Map();
  #newer = button("Newer", () => this.#turnTo(this.#pageTokens.slice(0, -1)), "small");
  #older = button("Older", () => this.#turnTo([...this.#pageTokens, this.#nextPageToken]), "small");
  #pager = h("div", { class: "pager", hidden: true }, this.#newer, this.#older);
  element = h(
    "section",
    { class: "list", "aria-label": "Actions" },
    h("div", { class: "list-head" }, this.#title, this.#filters.toggle),
    this.#filters.element,
    this.#problem,
    this.#rows,
    this.#pager,
  );
  /** @type {string[]} The token of each page on the way to this one. */
  #pageTokens = [];
  #nextPageToken = "";
  /** @type {Proposal[]} */
  #proposals = [];
  /** @type {boolean | undefined} */
  #isPast;
  /** @type {string | undefined} */
  #selectedId;

  /** @param {boolean} isPast */
  async show(isPast) {
    if (isPast !== this.#isPast) {
      this.#isPast = isPast;
      this.#pageTokens = [];
      this.#proposals = [];
      this.#title.textContent = isPast ? "Past actions" : "Waiting for a decision";
      this.#filters.show(isPast);
      fill(this.#rows);
    }
    await this.reload();
    return this.#proposals;
  }

  /** @param {string | undefined} id */
  select(id) {
    this.#selectedId = id;
    for (const link of this.#rows.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === id ? "true" : null;
  }

  /** @param {string[]} pageTokens */
  #turnTo(pageTokens) {
    this.#pageTokens = pageTokens;
    void this.reload();
  }

  #query() {
    const query = this.#filters.query();
    const pageToken = this.#pageTokens.at(-1);
    query.set("pageSize", String(PAGE_SIZE));
    if (pageToken) query.set("pageToken", pageToken);
    return query.toString();
  }

  async #load() {
    const query = this.#query();
    try {
      const { actions, nextPageToken } = await request("GET", `/actions?${query}`);
      const proposals = await this.#grouped(actions);
      if (query !== this.#query()) return;
      this.#proposals = proposals;
      this.#nextPageToken = nextPageToken ?? "";
      this.#filters.suggest(actions);
      this.#draw();
      fill(this.#problem);
    } catch (error) {
      fill(this.#problem, errorNotice(error));
      if (mayPass(error) && this.element.isConnected) setTimeout(this.reload, RETRY_MS);
    }
  }

  /**
   * A page may hold only part of a batch, and never its title, so a batch is fetched when it is new or has changed.
   * @param {Action[]} actions
   */
  #grouped(actions) {
    const groups = [...Map.groupBy(actions, (action) => action.batchId ?? action.id)];
    const proposals = groups.map(([id, members]) => {
      if (!members[0].batchId) return proposalOf(members[0]);
      const known = this.#proposals.find((proposal) => proposal.id === id);
      const isCurrent = members.every(({ id, status, approvals }) =>
        known?.actions.some(
          (old) => old.id === id && old.status === status && old.approvals.length === approvals.length,
        ),
      );
      return known && isCurrent ? known : loadProposal({ kind: "batches", id });
    });
    return Promise.all(proposals);
  }

  #draw() {
    const focusedId = this.#rows.querySelector("a:focus")?.getAttribute("data-id");
    const tab = this.#isPast ? "past" : "pending";
    const keyed = this.#proposals.map((proposal) => {
      const key = `${tab} ${progressOf(proposal)}`;
      return /** @type {const} */ ([key, this.#drawn.get(key) ?? row(proposal, tab)]);
    });
    this.#drawn = new Map(keyed);
    arrange(this.#list, [...this.#drawn.values()]);
    arrange(this.#rows, [keyed.length > 0 ? this.#list : this.#emptyState()]);
    this.select(this.#selectedId);
    [...this.#rows.querySelectorAll("a")].find((link) => link.dataset.id === focusedId)?.focus({ preventScroll: true });
    this.#newer.disabled = this.#pageTokens.length === 0;
    this.#older.disabled = this.#nextPageToken === "";
    this.#pager.hidden = this.#newer.disabled && this.#older.disabled;
  }

  #emptyState() {
    const say = (/** @type {string} */ headline, /** @type {string} */ more) =>
      h("div", { class: "empty" }, icon("good"), h("b", {}, headline), h("p", {}, more));
    if (this.#pageTokens.length > 0) return say("Nothing left on this page", "Newer actions are on the page before.");
    if (this.#filters.areSet()) return say("No action matches", "Names must match exactly.");
    if (this.#isPast) return say("Nothing yet", "Decided and expired actions show here.");
    return say("Nothing is waiting", "When an agent asks to write, it shows here at once.");
  }
}

/**
 * @param {Proposal} proposal
 * @param {"pending" | "past"} tab
 */
function row(proposal, tab) {
  const { id, title, isPlan, actions } = proposal;
  const [{ agentId, createdByUserId, createdAt, resolvedAt, expiresAt, approvalRule, approvals }] = actions;
  const approved = new Set(approvals.map(({ userId }) => userId)).size;
  const standing =
    statusOf(actions) === "pending"
      ? [
          timeLeft(expiresAt),
          dangerBadge(actions),
          isPlan && badge("neutral", `Plan · ${counted(actions.length, "step")}`),
          approvalRule && badge("neutral", `${approved} of ${counted(approvalRule.count, "approval")}`),
        ]
      : [statusBadge(actions), shortMoment(resolvedAt ?? createdAt)];
  const href = hrefOf({ tab, address: proposal, noFollow: successorOf(proposal) !== undefined });
  const link = h(
    "a",
    { href, "data-id": id },
    emblem(proposal),
    h("span", { class: "row-title" }, visible(title)),
    h("span", { class: "row-who" }, visible(agentId), " for ", visible(createdByUserId)),
    h("span", { class: "row-standing" }, standing),
  );
  return h("li", {}, link);
}
