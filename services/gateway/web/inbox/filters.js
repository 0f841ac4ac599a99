// The list's filters, and the export of whatever they match.

import { button, fill, h, labelled } from "../lib/dom.js";

/** @import { Action } from "../lib/types.js" */

const PAST_STATUSES = {
  "": "Any",
  confirmed: "Done or partly done",
  failed: "Failed",
  cancelled: "Cancelled or replaced",
  expired: "Expired",
  executing: "Running",
};
const EXPORTS = { csv: "CSV", jsonl: "JSON Lines" };

export class Filters {
  toggle = button("Filter", () => this.#setOpen(this.#form.hidden), "small");
  #status = h(
    "select",
    {},
    Object.entries(PAST_STATUSES).map(([value, label]) => h("option", { value }, label)),
  );
  #statusField = labelled("Status", this.#status);
  #names = {
    agentId: h("input", { list: "agentId-names", autocomplete: "off" }),
    toolName: h("input", { list: "toolName-names", autocomplete: "off" }),
    conversationId: h("input", { autocomplete: "off" }),
  };
  #suggestions = {
    agentId: h("datalist", { id: "agentId-names" }),
    toolName: h("datalist", { id: "toolName-names" }),
  };
  #form = h(
    "div",
    { class: "filters", role: "search" },
    this.#statusField,
    labelled("Agent", this.#names.agentId),
    labelled("Tool", this.#names.toolName),
    labelled("Conversation", this.#names.conversationId),
    Object.values(this.#suggestions),
  );
  #exports = h("p", { class: "exports" });
  element = h("div", {}, this.#form, this.#exports);
  #isPast = false;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#setOpen(false);
    this.#form.onchange = () => {
      this.show(this.#isPast);
      onChange();
    };
  }

  /** @param {boolean} isPast */
  show(isPast) {
    this.#isPast = isPast;
    this.#statusField.hidden = !isPast;
    this.toggle.textContent = this.areSet() ? `Filter (${this.#chosen().length})` : "Filter";
    const links = Object.entries(EXPORTS).map(([format, label]) =>
      h("a", { href: `/api/ai/export?format=${format}&${this.query()}` }, label),
    );
    fill(this.#exports, isPast && ["Export as ", links[0], " or ", links[1]]);
  }

  areSet() {
    return this.#chosen().length > 0;
  }

  query() {
    return new URLSearchParams([this.#isPast ? ["past", "true"] : ["status", "pending"], ...this.#chosen()]);
  }

  /** @param {Action[]} actions Their agents and tools join the names that the boxes offer. */
  suggest(actions) {
    for (const key of /** @type {const} */ (["agentId", "toolName"])) {
      const list = this.#suggestions[key];
      const offered = new Set([...list.options].map(({ value }) => value));
      const fresh = new Set(actions.map((action) => action[key]).filter((name) => !offered.has(name)));
      list.append(...[...fresh].map((value) => h("option", { value })));
    }
  }

  #chosen() {
    const controls = { ...this.#names, ...(this.#isPast && { status: this.#status }) };
    return Object.entries(controls)
      .map(([name, control]) => [name, control.value.trim()])
      .filter(([, value]) => value !== "");
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    this.#form.hidden = !isOpen;
    this.toggle.ariaExpanded = String(isOpen);
  }
}
