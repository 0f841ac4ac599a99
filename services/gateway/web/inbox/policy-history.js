// Who changed an agent's override, when and why. It is loaded once it is opened.

import { coalesced, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { visible } from "../lib/text.js";
import { moment } from "../lib/time.js";
import { user } from "../lib/widgets.js";
import { problemNotice } from "./problems.js";

/** @import { PolicyChange } from "./types.js" */

/** @param {string} path */
export function policyHistory(path) {
  const content = h("div");
  const element = h("details", { class: "policy-history" }, h("summary", {}, "History"), content);
  const load = coalesced(async () => {
    try {
      /** @type {{entries: PolicyChange[]}} */
      const { entries } = await request("GET", path);
      const nothing = h("p", { class: "muted" }, "No change has been recorded.");
      fill(content, entries.length > 0 ? h("ol", {}, entries.map(entry)) : nothing);
    } catch (error) {
      fill(content, problemNotice(error));
    }
  });
  const refresh = () => void (element.open && load());
  element.ontoggle = refresh;
  return { element, refresh };
}

/** @param {PolicyChange} change */
function entry({ at, userId, organizationId, mutationPolicy, notes }) {
  const what = mutationPolicy ? ` set ${mutationPolicy}` : " removed the override";
  const scope = organizationId ? visible(organizationId) : "the whole tenant";
  const words = h("p", {}, user(userId), what, " for ", scope);
  return h("li", {}, moment(at), h("div", {}, words, notes && h("blockquote", {}, visible(notes))));
}
