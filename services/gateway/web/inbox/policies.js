// Each agent's policy, and the override that tightens it.

import { request } from "../lib/api.js";
import { button, fill, h, labelled } from "../lib/dom.js";
import { holds } from "../lib/rights.js";
import { visible } from "../lib/text.js";
import { shortMoment } from "../lib/time.js";
import { badge, errorNotice, notice, user } from "../lib/widgets.js";

/** @import { AgentPolicy, MutationPolicy, Person } from "../lib/types.js" */

const MANAGE = "ai_assistant.settings.manage";

/** @type {Record<MutationPolicy, string>} Strictest first. */
const MEANINGS = {
  "read-only": "The agent can't write at all, and its pending actions can't be confirmed.",
  "destructive-confirm-required": "Every write is approved by name, even in a plan.",
  "confirm-required": "Every write needs approval. A plan's approval covers its steps, except dangerous ones.",
};

/** @param {Person} person */
export function policiesPage(person) {
  const mayManage = holds(person, MANAGE);
  const agents = h("div", { class: "agents" });
  request("GET", "/agents").then(
    (/** @type {{policies: AgentPolicy[]}} */ { policies }) => {
      const panels = policies.map((policy) => agentPanel(policy, mayManage));
      fill(agents, panels.length > 0 ? panels : notice("neutral", "The configuration declares no agents."));
    },
    (error) => fill(agents, errorNotice(error)),
  );
  const scope = person.organizationId ? "your organization" : "the whole tenant";
  return h(
    "div",
    { class: "policies" },
    h("h1", {}, "Policies"),
    h("p", { class: "muted" }, `An override tightens an agent's policy for ${scope}. It can never loosen it.`),
    !mayManage && notice("neutral", "Changing an override needs the feature ", h("code", {}, MANAGE), "."),
    agents,
  );
}

/**
 * @param {AgentPolicy} initial
 * @param {boolean} mayManage
 */
function agentPanel(initial, mayManage) {
  const path = `/agents/${encodeURIComponent(initial.agentId)}/mutation-policy`;
  const [summary, problem] = [h("div", { role: "status" }), h("div")];
  const names = Object.keys(MEANINGS);
  const options = names.slice(0, names.indexOf(initial.codeDeclared) + 1).map((name) => h("option", {}, name));
  const [choice, notes] = [h("select", {}, options), h("input", { maxlength: 500 })];
  const remove = button("Remove override", () => change(request("DELETE", path)));

  /** @param {AgentPolicy} policy */
  function show(policy) {
    fill(summary, describe(policy));
    choice.value = policy.override?.mutationPolicy ?? policy.effective;
    notes.value = policy.override?.notes ?? "";
    remove.hidden = !policy.override;
    fill(problem);
  }

  /** @param {Promise<AgentPolicy>} answer */
  function change(answer) {
    answer.then(show, (error) => fill(problem, errorNotice(error)));
  }

  const save = h("button", { class: "button" }, "Set override");
  const form = h("form", {}, labelled("Override", choice), labelled("Notes", notes), save, remove);
  form.onsubmit = (event) => {
    event.preventDefault();
    change(request("POST", path, { mutationPolicy: choice.value, notes: notes.value.trim() || undefined }));
  };
  show(initial);
  return h("section", { class: "panel", "aria-label": initial.agentId }, summary, mayManage && form, problem);
}

/** @param {AgentPolicy} policy */
function describe({ agentId, codeDeclared, effective, override }) {
  const isTightened = effective !== codeDeclared;
  const source = override
    ? ["Overridden by ", user(override.updatedByUserId), ", ", shortMoment(override.updatedAt), ". "]
    : isTightened && "Overridden for the whole tenant. ";
  return [
    h("div", { class: "agent" }, h("h2", {}, visible(agentId)), badge(isTightened ? "warn" : "neutral", effective)),
    h("p", {}, MEANINGS[effective]),
    source && h("p", { class: "muted" }, source, `The configuration says ${codeDeclared}.`),
    override?.notes && h("blockquote", {}, visible(override.notes)),
  ];
}
