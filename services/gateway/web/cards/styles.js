// The cards' style sheets. Adopting them needs no `style-src` allowance in the host's security policy.

import { unreachable } from "../lib/api.js";

/** @type {Promise<CSSStyleSheet[]> | undefined} */
let sheets;

export function loadStyles() {
  sheets ??= Promise.all(["theme", "controls", "card", "diff", "change"].map(loadSheet)).catch(() => {
    sheets = undefined;
    return unreachable();
  });
  return sheets;
}

/** @param {string} name */
async function loadSheet(name) {
  const response = await fetch(new URL(`../styles/${name}.css`, import.meta.url));
  if (!response.ok) throw new Error(response.statusText);
  return new CSSStyleSheet().replace(await response.text());
}
