// One agent's policy, and the form for its override. A change names the revision that its maker has seen.

import { codeOf, request } from "../lib/api.js";
import { button, fill, h, labelled } from "../lib/dom.js";
import { visible } from "../lib/text.js";
import { shortMoment } from "../lib/time.js";
import { badge, errorNotice, notice, user } from "../lib/widgets.js";
import { policyHistory } from "./policy-history.js";
import { problemNotice } from "./problems.js";

/** @import { MutationPolicy } from "../lib/types.js" */
/** @import { Policy } from "./types.js" */

/** @type {Record<MutationPolicy, string>} Strictest first. */
const MEANINGS = {
  "read-only": "The agent can't write at all, and its pending actions can't be confirmed.",
  "destructive-confirm-required": "Every write is approved by name, even in a plan.",
  "confirm-required": "Every write needs approval. A plan's approval covers its steps, except dangerous ones.",
};

export class PolicyPanel {
  #summary = h("div", { role: "status" });
  #problem = h("div");
  #choice = h("select");
  // No `maxlength`, which would cut a pasted text without saying so. The gate refuses one that is too long.
  #notes = h("input");
  #save = h("button", { class: "button" }, "Set override");
  #remove = button("Remove override", () => this.#change("DELETE", `?ifRevision=${this.#seenRevision}`));
  #hasRead = h("input", { type: "checkbox", onchange: () => this.#acknowledge() });
  #changed = notice(
    "warn",
    h("p", {}, "This policy was changed while you had the page open. It now stands as above."),
    h("label", { class: "tick" }, this.#hasRead, "I have read the change"),
  );
  #form = h("form", {}, labelled("Override", this.#choice), labelled("Notes", this.#notes), this.#save, this.#remove);
  #path;
  #history;
  #reloadPage;
  #policy;
  #seenRevision;
  /** @type {Set<EventTarget | null>} The fields that the person has changed. The others follow the policy. */
  #edited = new Set();
  #isSaving = false;

  /**
   * @param {Policy} policy
   * @param {boolean} mayManage
   * @param {() => Promise<void>} reloadPage
   */
  constructor(policy, mayManage, reloadPage) {
    this.#path = `/agents/${encodeURIComponent(policy.agentId)}/mutation-policy`;
    this.#history = policyHistory(`${this.#path}/history`);
    this.#reloadPage = reloadPage;
    this.#policy = policy;
    this.#seenRevision = policy.revision;
    this.#changed.hidden = true;
    this.element = h(
      "section",
      { class: "panel", "aria-label": policy.agentId },
      this.#summary,
      mayManage && [this.#changed, this.#form],
      this.#problem,
      this.#history.element,
    );
    this.#form.oninput = ({ target }) => this.#edited.add(target);
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      const notes = this.#notes.value.trim() || undefined;
      void this.#change("POST", "", { mutationPolicy: this.#choice.value, notes, ifRevision: this.#seenRevision });
    };
    this.#draw();
  }

  /** @param {Policy} policy */
  show(policy) {
    // A poll may be older than the person's own change, or see that change before its answer is here.
    if (this.#isSaving || policy.revision < this.#policy.revision) return;
    if (JSON.stringify(policy) === JSON.stringify(this.#policy)) return;
    this.#policy = policy;
    this.#draw();
  }

  #draw() {
    const { codeDeclared, effective, override, revision } = this.#policy;
    fill(this.#summary, describe(this.#policy));
    if (!this.#edited.has(this.#choice)) {
      const names = Object.keys(MEANINGS);
      const allowed = names.slice(0, names.indexOf(codeDeclared) + 1);
      fill(
        this.#choice,
        allowed.map((name) => h("option", {}, name)),
      );
      this.#choice.value = allowed.find((name) => name === override?.mutationPolicy) ?? effective;
    }
    if (!this.#edited.has(this.#notes)) this.#notes.value = override?.notes ?? "";
    this.#remove.hidden = !override;
    if (revision !== this.#seenRevision) {
      this.#changed.hidden = this.#hasRead.checked = false;
      this.#save.disabled = this.#remove.disabled = true;
    }
    this.#history.refresh();
  }

  #acknowledge() {
    if (this.#hasRead.checked) this.#seenRevision = this.#policy.revision;
    this.#save.disabled = this.#remove.disabled = !this.#hasRead.checked;
    fill(this.#problem);
  }

  /**
   * @param {"POST" | "DELETE"} method
   * @param {string} query
   * @param {object} [body]
   */
  async #change(method, query, body) {
    if (this.#isSaving) return;
    this.#isSaving = true;
    this.#form.ariaBusy = "true";
    fill(this.#problem);
    try {
      this.#policy = await request(method, this.#path + query, body);
      this.#seenRevision = this.#policy.revision;
      this.#edited.clear();
      this.#changed.hidden = true;
      this.#draw();
    } catch (error) {
      const wasOvertaken = codeOf(error) === "stale_version";
      fill(
        this.#problem,
        wasOvertaken ? errorNotice("Someone else changed it first, so yours wasn't saved.") : problemNotice(error),
      );
    }
    this.#isSaving = false;
    this.#form.ariaBusy = null;
    await this.#reloadPage();
  }
}

/** @param {Policy} policy */
function describe({ agentId, codeDeclared, effective, override }) {
  const isTightened = effective !== codeDeclared;
  const source = [
    override && ["Overridden by ", user(override.updatedByUserId), ", ", shortMoment(override.updatedAt), ". "],
    isTightened && effective !== override?.mutationPolicy && `The whole tenant is held to ${effective}. `,
  ].filter(Boolean);
  return [
    h("div", { class: "agent" }, h("h2", {}, visible(agentId)), badge(isTightened ? "warn" : "neutral", effective)),
    h("p", {}, MEANINGS[effective]),
    source.length > 0 && h("p", { class: "muted" }, source, `The configuration says ${codeDeclared}.`),
    override?.notes && h("blockquote", {}, visible(override.notes)),
  ];
}
