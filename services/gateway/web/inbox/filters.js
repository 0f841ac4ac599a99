// The search form. The address holds the search, and the form only shows and changes it.

import { arrange, button, h, labelled } from "../lib/dom.js";
import { DAY } from "./search.js";

/** @import { Action } from "../lib/types.js" */
/** @import { Route } from "./types.js" */

const PAST_STATUSES = {
  "": "Any",
  confirmed: "Done or partly done",
  failed: "Failed",
  cancelled: "Cancelled or replaced",
  expired: "Expired",
  executing: "Running",
};

/** @type {Record<string, (action: Action) => string[]>} The names that a box offers, from the actions shown so far. */
const SUGGESTED = {
  entityType: ({ records }) => records.map(({ entityType }) => entityType),
  userId: ({ createdByUserId, approvals }) => [createdByUserId, ...approvals.map(({ userId }) => userId)],
  agentId: ({ agentId }) => [agentId],
  toolName: ({ toolName }) => [toolName],
};

export class Filters {
  toggle = button("Search", () => this.#toggle(), "small");
  element = h("div");
  #status = h(
    "select",
    { name: "status" },
    Object.entries(PAST_STATUSES).map(([value, label]) => h("option", { value }, label)),
  );
  #statusField = labelled("Status", this.#status);
  #form = h(
    "form",
    { class: "filters", role: "search" },
    box("label", "Words in the title or a record's name"),
    box("recordId", "Record id"),
    box("entityType", "Table or type"),
    box("userId", "Person involved"),
    box("conversationId", "Conversation"),
    box("agentId", "Agent"),
    box("toolName", "Tool"),
    box("from", "From"),
    box("to", "Until"),
    this.#statusField,
    h(
      "div",
      { class: "buttons" },
      h("button", { class: "button small" }, "Find"),
      button("Clear", () => this.#clear(), "small"),
    ),
  );
  /** @type {string | undefined} */
  #shown;
  #isTyped = false;

  /** @param {(search: URLSearchParams) => void} onSearch */
  constructor(onSearch) {
    this.#setOpen(false);
    this.#form.onchange = this.#form.onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#isTyped = false;
      onSearch(new URLSearchParams(this.#controls().map(({ name, value }) => [name, value])));
    };
    this.#form.oninput = () => (this.#isTyped = true);
  }

  /** Searches for what was typed, if no `change` event has come of it yet. */
  applyTyped() {
    if (this.#isTyped) this.#form.dispatchEvent(new Event("change"));
  }

  /** @param {Route} route */
  show({ tab, search }) {
    this.#statusField.hidden = tab !== "past";
    if (this.#shown === search.toString()) return;
    this.#shown = search.toString();
    for (const control of this.#controls()) {
      const value = search.get(control.name) ?? "";
      // A link may give an exact time, which a date box would hide.
      const type = value === "" || DAY.test(value) ? "date" : "text";
      if (["from", "to"].includes(control.name) && control.type !== type) control.setAttribute("type", type);
      if (control.value !== value) control.value = value;
    }
    this.toggle.textContent = search.size > 0 ? `Search (${search.size})` : "Search";
    if (search.size > 0) this.#setOpen(true);
  }

  /** @param {Action[]} actions */
  suggest(actions) {
    for (const [name, namesIn] of Object.entries(SUGGESTED)) {
      const list = this.#form.querySelector(`#${name}-names`);
      const offered = new Set([...(list?.children ?? [])].map((option) => option.getAttribute("value")));
      const fresh = new Set(actions.flatMap(namesIn).filter((value) => !offered.has(value)));
      list?.append(...[...fresh].map((value) => h("option", { value })));
    }
  }

  #controls() {
    return [...this.#form.querySelectorAll("input"), this.#status];
  }

  #clear() {
    this.#form.reset();
    this.#form.requestSubmit();
  }

  #toggle() {
    this.#setOpen(this.toggle.ariaExpanded !== "true");
    this.element.querySelector("input")?.focus();
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    arrange(this.element, isOpen ? [this.#form] : []);
    this.toggle.ariaExpanded = String(isOpen);
  }
}

/**
 * @param {string} name
 * @param {string} label
 */
function box(name, label) {
  const list = name in SUGGESTED && `${name}-names`;
  const input = h("input", { name, list, autocomplete: "off" });
  return [labelled(label, input), list && h("datalist", { id: list })];
}
