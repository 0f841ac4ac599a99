// A long list, of which only one page is ever drawn.

import { button, fill, h } from "../lib/dom.js";
import { grouped } from "../lib/text.js";

/** @import { Child } from "../lib/types.js" */

const JUMP_FROM_PAGES = 5;

/** @template Item */
export class Pager {
  #content = h("div");
  #range = h("span", { role: "status" });
  #number = h("input", { type: "number", min: 1, required: true });
  #jump = h("label", {}, "Page", this.#number);
  #previous = button("Previous", () => this.#turnTo(this.#page - 1), "small");
  #next = button("Next", () => this.#turnTo(this.#page + 1), "small");
  #controls = h("div", { class: "pager", role: "group" }, this.#range, this.#jump, this.#previous, this.#next);
  element = h("div", { class: "paged" }, this.#content);
  /** @type {Item[]} */
  #items = [];
  #page = 0;
  #options;

  /**
   * @param {object} options
   * @param {string} options.name Tells this pager from the others on a card.
   * @param {number} options.size
   * @param {(items: Item[]) => Child} options.draw
   * @param {(item: Item) => number} [options.countOf] For an item that stands for several rows.
   * @param {string} [options.unit] Goes before the range.
   */
  constructor(options) {
    this.#options = options;
    this.#controls.ariaLabel = `Pages of ${options.name}`;
    this.#number.onchange = () => this.#turnTo(Math.trunc(this.#number.valueAsNumber) - 1 || 0);
  }

  /** @param {Item[]} items */
  show(items) {
    this.#items = items;
    if (items.length > this.#options.size) this.element.append(this.#controls);
    this.#turnTo(0);
    return this.element;
  }

  /** @param {number} index */
  turnToItem(index) {
    const page = Math.floor(index / this.#options.size);
    if (page !== this.#page) this.#turnTo(page);
  }

  /** @param {number} wanted */
  #turnTo(wanted) {
    const { size, draw, countOf = () => 1, unit = "" } = this.#options;
    const pages = Math.ceil(this.#items.length / size);
    const page = (this.#page = Math.max(0, Math.min(wanted, pages - 1)));
    const [first, end] = [page * size, (page + 1) * size];
    const upTo = (/** @type {number} */ index) =>
      this.#items.slice(0, index).reduce((sum, item) => sum + countOf(item), 0);
    fill(this.#content, pages ? draw(this.#items.slice(first, end)) : h("p", { class: "placeholder" }, "No match."));
    const range = `${unit} ${grouped(upTo(first) + 1)}–${grouped(upTo(end))} of ${grouped(upTo(Infinity))}`;
    this.#range.textContent = pages ? range.trim() : "";
    this.#jump.hidden = pages < JUMP_FROM_PAGES;
    this.#number.max = String(pages);
    this.#number.value = String(page + 1);
    this.#previous.disabled = page === 0;
    this.#next.disabled = page >= pages - 1;
  }
}
