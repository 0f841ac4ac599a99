// Builds the DOM from nodes and text only, so no value can ever become markup.

/** @import { Child } from "./types.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} attributes
 *   A function under `onclick` and the like becomes a listener.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/**
 * Replaces an element's children.
 * @template {ParentNode} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) fragment.append(child);
  };
  add(children);
  parent.replaceChildren(fragment);
  return parent;
}

/**
 * Like `fill`, but a child that stays is left alone. Replacing it would lose a click that has begun on it.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 */
export function button(label, onclick, variant = "") {
  return h("button", { type: "button", class: `button ${variant}`, onclick }, label);
}

/**
 * @param {Child} label
 * @param {HTMLElement} control
 */
export function labelled(label, control) {
  return h("label", { class: "labelled" }, h("span", {}, label), control);
}

/** @param {Child} text */
export function forScreenReaders(text) {
  return h("span", { class: "sr-only" }, text);
}

const CIRCLE = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const ICONS = {
  create: "M12 5v14M5 12h14",
  update: "M4 20l1-4.5L16 4.5a2.5 2.5 0 0 1 3.5 3.5L8.5 19zM14 6.5l3.5 3.5",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  batch: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 16.5l9 5 9-5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  good: `${CIRCLE}M8 12.5l3 3 5-6`,
  info: `${CIRCLE}M12 11v5M12 8v.01`,
  neutral: `${CIRCLE}M8 12h8`,
  warn: "M12 4l9.5 16h-19zM12 10v4.5M12 17.5v.01",
  bad: `${CIRCLE}M12 7.5V13M12 16v.01`,
  clock: `${CIRCLE}M12 7.5V12l3 2`,
  people:
    "M9 4a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM2.5 20a6.5 6 0 0 1 13 0M16 4.5a3.5 3.5 0 0 1 0 6M18 14.5a6 6 0 0 1 3.5 5.5",
  link: "M10 14a4 4 0 0 0 5.7 0l3.5-3.5a4 4 0 0 0-5.7-5.7L12 6.3M14 10a4 4 0 0 0-5.7 0l-3.5 3.5a4 4 0 0 0 5.7 5.7l1.5-1.5",
  back: "M14.5 6l-6 6 6 6",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const [svg, path] = [document.createElementNS(namespace, "svg"), document.createElementNS(namespace, "path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}
