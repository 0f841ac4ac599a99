// Check boxes that follow the selection in place, so that another person's tick costs no page, search or focus.

import { h } from "../lib/dom.js";

/** @type {WeakMap<Element, () => void>} */
const updates = new WeakMap();

/**
 * @param {() => boolean | "mixed"} read
 * @param {(isTicked: boolean) => void} write
 * @param {boolean} disabled
 */
export function tickBox(read, write, disabled) {
  const box = h("input", { type: "checkbox", disabled });
  box.onchange = () => write(box.checked);
  const update = () => {
    const state = read();
    box.checked = state === true;
    box.indeterminate = state === "mixed";
  };
  updates.set(box, update);
  update();
  return box;
}

/** @param {HTMLElement} root */
export function updateTicks(root) {
  for (const box of root.querySelectorAll("input")) updates.get(box)?.();
}
