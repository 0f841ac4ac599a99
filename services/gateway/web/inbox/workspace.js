// The list beside one open card. Live updates change the list, and never put another card in the open one's place.

import { renderUiPart } from "../cards.js";
import { fill, h, icon } from "../lib/dom.js";
import { onChanges } from "../lib/live.js";
import { successorOf } from "../lib/proposal.js";
import { ActionList } from "./list.js";
import { hrefOf } from "./router.js";

/** @import { Address } from "../lib/types.js" */
/** @import { Route } from "./types.js" */

export class Workspace {
  #list;
  #detail = h("section", { class: "detail", "aria-label": "The open action", tabindex: -1 });
  #back = h("a", { class: "back" });
  /** @type {Route | undefined} */
  #route;
  /** @type {string | undefined} */
  #openId;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#list = new ActionList(signal);
    this.element = h("div", { class: "workspace" }, this.#list.element, this.#detail);
    signal.addEventListener("abort", onChanges(this.#list.reload));
    this.#detail.addEventListener("countersign-follow", (event) => {
      if (!this.#route) return;
      const { batchId, pendingActionId } = /** @type {CustomEvent} */ (event).detail;
      /** @type {Address} */
      const address = batchId ? { kind: "batches", id: batchId } : { kind: "actions", id: pendingActionId };
      this.#list.select((this.#openId = address.id));
      history.replaceState(null, "", hrefOf({ ...this.#route, address }));
    });
  }

  /** @param {Route} route */
  async show(route) {
    const earlier = this.#route;
    this.#route = route;
    fill(this.#back, icon("back"), route.search.size > 0 ? "Search results" : `All ${route.tab} actions`);
    this.#back.href = hrefOf({ tab: route.tab, search: route.search });
    // A search leaves the focus in its form, and the open card as it is, with whatever was typed there.
    const isSearch = route.tab === earlier?.tab && route.search.toString() !== earlier.search.toString();
    if (!isSearch || (route.address && route.address.id !== this.#openId)) this.#open(route);
    if (route.address && earlier && !isSearch) {
      this.#detail.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    const [newest] = await this.#list.show(route);
    if (route.address || route !== this.#route || newest?.id === this.#openId) return;
    const address = this.#detail.checkVisibility() ? newest : undefined;
    this.#open({ ...route, address, noFollow: address && successorOf(address) !== undefined });
  }

  /** @param {Route} route */
  #open({ address, noFollow }) {
    this.element.classList.toggle("has-open", address !== undefined);
    this.#list.select((this.#openId = address?.id));
    if (!address)
      return void fill(this.#detail, h("p", { class: "nothing-open" }, "An action that you open shows here."));
    const props = address.kind === "batches" ? { batchId: address.id } : { pendingActionId: address.id };
    const card = renderUiPart({ componentId: "mutation-preview-card", props });
    card.toggleAttribute("no-follow", noFollow === true);
    fill(this.#detail, h("h1", { class: "sr-only narrow-only" }, "Action"), this.#back, card);
  }
}
