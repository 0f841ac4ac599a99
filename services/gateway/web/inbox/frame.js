// What surrounds every page of a signed-in person: the tabs, the account, and the browser tab's title.

import { send } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { connection } from "../lib/live.js";
import { visible } from "../lib/text.js";
import { errorNotice, user } from "../lib/widgets.js";
import { notificationSwitch, notify } from "./notifications.js";
import { tellOtherTabs } from "./other-tabs.js";
import { policiesPage } from "./policies.js";
import { problemNotice } from "./problems.js";
import { currentRoute, hrefOf, onNavigate } from "./router.js";
import { watchWaiting } from "./waiting.js";
import { Workspace } from "./workspace.js";

/** @import { Person } from "../lib/types.js" */

const TABS = { pending: "Pending", past: "Past", policies: "Policies" };

/**
 * @param {Person} person
 * @param {AbortSignal} signal Ends all that the inbox does for this person.
 * @param {HTMLElement} [warning] Shown until it is dismissed.
 */
export function showInbox(person, signal, warning) {
  const tabs = /** @type {(keyof typeof TABS)[]} */ (Object.keys(TABS));
  const links = tabs.map((tab) => h("a", {}, TABS[tab]));
  const [main, problem] = [h("main"), h("div", { class: "page-problem" })];
  const warn = (/** @type {HTMLElement} */ notice) => {
    notice.append(button("Dismiss", () => fill(problem), "small"));
    fill(problem, notice);
  };
  const header = h(
    "header",
    { class: "top" },
    h("span", { class: "brand" }, h("img", { src: "/ui/logo.svg", alt: "" }), h("span", {}, "Countersign")),
    h("nav", { class: "tabs", "aria-label": "Pages" }, links),
    liveness(),
    account(person, warn),
    problem,
  );
  fill(document.body, header, main);
  if (warning) warn(warning);

  let waiting = "";
  const showTitle = () => (document.title = `${waiting && `(${waiting}) `}${TABS[currentRoute().tab]} · Countersign`);
  const onCount = (/** @type {string} */ count) => {
    waiting = count;
    showTitle();
  };
  watchWaiting(person.now, { onCount, onArrivals: (actions) => notify(person, actions) }, signal);

  const workspace = new Workspace(signal);
  const showRoute = () => {
    const route = currentRoute();
    tabs.forEach((tab, index) => {
      links[index].href = hrefOf({ tab, search: route.search });
      links[index].ariaCurrent = tab === route.tab ? "page" : null;
    });
    showTitle();
    if (route.tab === "policies") return void fill(main, policiesPage(person));
    if (!workspace.element.isConnected) fill(main, workspace.element);
    void workspace.show(route);
  };
  onNavigate(showRoute, signal);
  showRoute();
}

function liveness() {
  const element = h("span", { class: "liveness", role: "status" });
  for (const [state, label] of Object.entries({ up: "Live", down: "Reconnecting…" })) {
    connection.addEventListener(state, () => {
      if (element.dataset.state !== state) element.textContent = label;
      element.dataset.state = state;
    });
  }
  return element;
}

/**
 * @param {Person} person
 * @param {(notice: HTMLElement) => void} warn
 */
function account({ userId, tenantId, organizationId }, warn) {
  const signOut = () =>
    send("/auth/logout", { method: "POST" }).then(
      () => {
        tellOtherTabs({ kind: "signed-out" });
        location.assign("/");
      },
      (error) => warn(problemNotice(error, "You are still signed in. Try again in a moment.")),
    );
  const scope = h("small", {}, visible(organizationId ? `${tenantId} / ${organizationId}` : tenantId));
  return h(
    "div",
    { class: "account" },
    h("p", {}, user(userId), scope),
    notificationSwitch((reason) => warn(errorNotice(reason))),
    button("Sign out", signOut, "small"),
  );
}
