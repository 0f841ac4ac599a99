// What the cards' forms share: their keys, a message beside a field, and one request at a time.

import { codeOf } from "../lib/api.js";
import { button, fill, h, labelled } from "../lib/dom.js";
import { counted, grouped } from "../lib/text.js";
import { errorNotice } from "../lib/widgets.js";

/** @import { Child } from "../lib/types.js" */
/** @import { Controls } from "./card.js" */

const MAX_NOTE_LENGTH = 500;
const LOST_ANSWER = "Your request may have got through. This card will show it if so, and trying again is safe.";

let fields = 0;

/**
 * Escape goes back, and Ctrl+Enter or ⌘+Enter submits.
 * @param {Child} content
 * @param {{label: string, submit: () => unknown, close: () => void}} options
 */
export function form(content, { label, submit, close }) {
  const buttons = h(
    "div",
    { class: "buttons" },
    button("Back", close),
    h("button", { class: "button primary" }, label),
  );
  const element = h("form", {}, content, buttons);
  element.onkeydown = ({ key, ctrlKey, metaKey, isComposing }) => {
    if (isComposing) return;
    if (key === "Escape") close();
    if (key === "Enter" && (ctrlKey || metaKey)) element.requestSubmit();
  };
  element.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return element;
}

/** A labelled box, with room for what is wrong with it. Typing takes the message away. */
export class Field {
  #message = h("p", { class: "field-problem", id: `problem-${++fields}`, role: "alert", hidden: true });

  /**
   * @param {Child} label
   * @param {HTMLTextAreaElement} box
   */
  constructor(label, box) {
    this.box = box;
    this.element = h("div", {}, labelled(label, box), this.#message);
    box.setAttribute("aria-describedby", this.#message.id);
    box.addEventListener("input", () => this.complain(null));
  }

  /** @param {Child} message */
  complain(message) {
    fill(this.#message, message).hidden = !message;
    this.box.ariaInvalid = message ? "true" : null;
  }
}

/** A person's own words. `maxlength` would cut a pasted text without saying so. */
export class NoteField extends Field {
  /** @param {string} label */
  constructor(label) {
    super(label, h("textarea", { rows: 2 }));
    this.box.addEventListener("input", () => this.#fits());
  }

  /** Undefined if it is empty. */
  text() {
    return this.box.value.trim() || undefined;
  }

  /** Whether it can be sent. If not, the box gets the focus. */
  check() {
    if (!this.#fits()) this.box.focus();
    return this.#fits();
  }

  #fits() {
    const over = [...(this.text() ?? "")].length - MAX_NOTE_LENGTH;
    this.complain(over > 0 && `${counted(over, "character")} too long: the limit is ${grouped(MAX_NOTE_LENGTH)}.`);
    return over <= 0;
  }
}

/**
 * Runs a step unless one is running, and shows what goes wrong.
 * @param {{area: HTMLElement, problem: HTMLElement, controls: Controls}} place
 * @param {() => Promise<unknown>} step
 * @param {(error: unknown) => Child | Promise<Child>} explain
 */
export async function attempt({ area, problem, controls }, step, explain = refusal) {
  if (area.ariaBusy) return;
  // Busy, not disabled: a disabled control would drop the keyboard's focus.
  area.ariaBusy = "true";
  fill(problem);
  try {
    await step();
  } catch (error) {
    if (codeOf(error) === "person_changed") controls.warn(error);
    fill(problem, await explain(error));
    if (problem.hasChildNodes()) problem.scrollIntoView({ block: "nearest" });
    if (["expired", "invalid_status"].includes(codeOf(error) ?? "")) await controls.reload();
  }
  area.ariaBusy = null;
}

/** @param {unknown} error */
export function refusal(error) {
  return errorNotice(error, codeOf(error) === "unavailable" && h("p", {}, LOST_ANSWER));
}
