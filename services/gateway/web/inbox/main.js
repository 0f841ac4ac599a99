// The inbox's frame: signs the person in, and shows the page that the address names.

import { codeOf, send, session } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { connection } from "../lib/live.js";
import { whoAmI } from "../lib/person.js";
import { visible } from "../lib/text.js";
import { errorNotice, user } from "../lib/widgets.js";
import { policiesPage } from "./policies.js";
import { currentRoute, onNavigate } from "./router.js";
import { showSignIn } from "./sign-in.js";
import { Workspace } from "./workspace.js";

/** @import { Person } from "../lib/types.js" */

const TABS = [
  { tab: "pending", href: "/", label: "Pending" },
  { tab: "past", href: "/past", label: "Past" },
  { tab: "policies", href: "/policies", label: "Policies" },
];

/** @param {Person} person */
function showInbox(person) {
  const links = TABS.map(({ href, label }) => h("a", { href }, label));
  const [main, problem] = [h("main"), h("div", { class: "page-problem" })];
  const workspace = new Workspace();
  const brand = h("span", { class: "brand" }, h("img", { src: "/ui/logo.svg", alt: "" }), h("span", {}, "Countersign"));
  const tabs = h("nav", { class: "tabs", "aria-label": "Pages" }, links);
  fill(document.body, h("header", { class: "top" }, brand, tabs, liveness(), account(person, problem), problem), main);

  const showRoute = () => {
    const route = currentRoute();
    TABS.forEach(({ tab, label }, index) => {
      links[index].ariaCurrent = tab === route.tab ? "page" : null;
      if (tab === route.tab) document.title = `${label} · Countersign`;
    });
    if (route.tab === "policies") return void fill(main, policiesPage(person));
    if (!workspace.element.isConnected) fill(main, workspace.element);
    workspace.show(route);
  };
  onNavigate(showRoute);
  showRoute();

  const endSession = () => {
    workspace.stop();
    void showSignIn("session_ended");
  };
  session.addEventListener("signed-out", endSession, { once: true });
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
 * @param {HTMLElement} problem
 */
function account({ userId, tenantId, organizationId }, problem) {
  const signOut = () =>
    send("/auth/logout", { method: "POST" }).then(
      () => location.assign("/"),
      (error) => fill(problem, errorNotice(error)),
    );
  const scope = h("small", {}, visible(organizationId ? `${tenantId} / ${organizationId}` : tenantId));
  return h("div", { class: "account" }, h("p", {}, user(userId), scope), button("Sign out", signOut, "small"));
}

const signInError = new URLSearchParams(location.search).get("signInError") ?? undefined;
try {
  const person = await whoAmI();
  // A used link opened by someone who is signed in anyway is nothing to report.
  if (signInError) history.replaceState(null, "", "/");
  showInbox(person);
} catch (error) {
  await showSignIn(signInError, codeOf(error) === "unauthenticated" ? undefined : error);
}
