// Saves all that the search matches. The page fetches the file itself, so it can say why one failed, and saves no half.

import { ApiError, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { notice } from "../lib/widgets.js";
import { problemNotice } from "./problems.js";
import { apiQuery } from "./search.js";

/** @import { Route } from "./types.js" */

// The browser reads the file some time after the click.
const KEEP_FILE_MS = 60_000;

export class Exports {
  // Made once: a click that leaves a search box changes the search, and would be lost on a link that is replaced.
  #links = [this.#link("csv", "CSV"), this.#link("jsonl", "JSON Lines")];
  element = h("p", { class: "exports" }, "Export ", this.#links[0], " or ", this.#links[1]);
  progress = h("div", { role: "status" });
  /** @type {Set<string>} */
  #underWay = new Set();
  #signal;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#signal = signal;
  }

  /** @param {Route} route */
  show(route) {
    this.element.hidden = route.tab !== "past";
    for (const link of this.#links) link.href = `/api/ai/export?format=${link.dataset.format}&${apiQuery(route)}`;
    if (this.#underWay.size === 0) fill(this.progress);
  }

  /**
   * @param {string} format
   * @param {string} label
   */
  #link(format, label) {
    const link = h("a", { "data-format": format }, label);
    link.onclick = (event) => {
      event.preventDefault();
      void this.#save(link.pathname + link.search, `countersign-actions.${format}`);
    };
    return link;
  }

  /**
   * @param {string} path
   * @param {string} fileName
   */
  async #save(path, fileName) {
    if (this.#underWay.has(path)) return;
    this.#underWay.add(path);
    const progress = notice("neutral", "Exporting…");
    if (this.#underWay.size === 1) fill(this.progress);
    this.progress.append(progress);
    try {
      const response = await send(path, { signal: this.#signal });
      const href = URL.createObjectURL(await response.blob().catch(brokeOff));
      h("a", { href, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
      progress.remove();
    } catch (error) {
      progress.replaceWith(problemNotice(error, "No file was saved. Try the export again."));
    } finally {
      this.#underWay.delete(path);
    }
  }
}

/** @returns {never} */
function brokeOff() {
  throw new ApiError("internal", "the export broke off before its end");
}
