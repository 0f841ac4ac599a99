// The agents' policies, kept current. The changes feed is about actions only, so this page asks again and again.

import { coalesced, request } from "../lib/api.js";
import { arrange, fill, h } from "../lib/dom.js";
import { holds } from "../lib/rights.js";
import { notice } from "../lib/widgets.js";
import { PolicyPanel } from "./policy-panel.js";
import { problemNotice, report } from "./problems.js";

/** @import { Person } from "../lib/types.js" */
/** @import { Policy } from "./types.js" */

const MANAGE = "ai_assistant.settings.manage";
const POLL_MS = 2000;

/** @param {Person} person */
export function policiesPage(person) {
  const mayManage = holds(person, MANAGE);
  const [agents, problem] = [h("div", { class: "agents" }), h("div")];
  const noAgents = notice("neutral", "The configuration declares no agents.");
  /** @type {Map<string, PolicyPanel>} */
  const panels = new Map();

  const reload = coalesced(async () => {
    try {
      /** @type {{policies: Policy[]}} */
      const { policies } = await request("GET", "/agents");
      const shown = policies.map((policy) => {
        const panel = panels.get(policy.agentId) ?? new PolicyPanel(policy, mayManage, reload);
        panels.set(policy.agentId, panel);
        panel.show(policy);
        return panel.element;
      });
      arrange(agents, shown.length > 0 ? shown : [noAgents]);
      fill(problem);
    } catch (error) {
      report(problem, problemNotice(error, panels.size > 0 ? "What you see here may be out of date." : undefined));
    }
  });

  const scope = person.organizationId ? "your organization" : "the whole tenant";
  const page = h(
    "div",
    { class: "policies" },
    h("h1", {}, "Policies"),
    h("p", { class: "muted" }, `An override tightens an agent's policy for ${scope}. It can never loosen it.`),
    !mayManage && notice("neutral", "Changing an override needs the feature ", h("code", {}, MANAGE), "."),
    problem,
    agents,
  );

  function poll() {
    if (!page.isConnected) {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", poll);
    } else if (!document.hidden) void reload();
  }
  const timer = setInterval(poll, POLL_MS);
  document.addEventListener("visibilitychange", poll);
  void reload();
  return page;
}
