// The list beside one open card. Live updates change the list, and never put another card in the open one's place.

import { renderUiPart } from "../cards.js";
import { fill, h, icon } from "../lib/dom.js";
import { onChanges } from "../lib/live.js";
import { successorOf } from "../lib/proposal.js";
import { ActionList } from "./list.js";
import { hrefOf } from "./router.js";

/** @import { Address } from "../lib/types.js" */
/** @import { Route } from "./router.js" */

export class Workspace {
  #list = new ActionList();
  #detail = h("section", { class: "detail", "aria-label": "The open action", tabindex: -1 });
  element = h("div", { class: "workspace" }, this.#list.element, this.#detail);
  /** @type {Route | undefined} */
  #route;
  stop = onChanges(() => this.element.isConnected && this.#list.reload());

  constructor() {
    this.#detail.addEventListener("countersign-follow", (event) => {
      const { batchId, pendingActionId } = /** @type {CustomEvent} */ (event).detail;
      /** @type {Address} */
      const address = batchId ? { kind: "batches", id: batchId } : { kind: "actions", id: pendingActionId };
      this.#list.select(address.id);
      history.replaceState(null, "", hrefOf({ tab: "pending", ...this.#route, address }));
    });
  }

  /** @param {Route} route */
  async show(route) {
    const isNavigation = this.#route !== undefined;
    this.#route = route;
    this.#open(route);
    if (route.address && isNavigation) {
      this.#detail.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    const [newest] = await this.#list.show(route.tab === "past");
    const hasRoom = this.#detail.checkVisibility();
    if (newest && hasRoom && !route.address && route === this.#route) {
      this.#open({ ...route, address: newest, noFollow: successorOf(newest) !== undefined });
    }
  }

  /** @param {Route} route */
  #open({ tab, address, noFollow }) {
    this.element.classList.toggle("has-open", address !== undefined);
    this.#list.select(address?.id);
    if (!address)
      return void fill(this.#detail, h("p", { class: "nothing-open" }, "An action that you open shows here."));
    const props = address.kind === "batches" ? { batchId: address.id } : { pendingActionId: address.id };
    const card = renderUiPart({ componentId: "mutation-preview-card", props });
    card.toggleAttribute("no-follow", noFollow === true);
    const back = h("a", { class: "back", href: hrefOf({ tab }) }, icon("back"), `All ${tab} actions`);
    fill(this.#detail, h("h1", { class: "sr-only narrow-only" }, "Action"), back, card);
  }
}
