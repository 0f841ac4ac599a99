// The screens that stand in the inbox's place. Each keeps the address, so the person goes on to what they came for.

import { send } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { forgetPerson, whoAmI } from "../lib/person.js";
import { visible } from "../lib/text.js";
import { notice, user } from "../lib/widgets.js";
import { onOtherTabs } from "./other-tabs.js";
import { problemNotice } from "./problems.js";

/** @import { Child, Person } from "../lib/types.js" */

const REASONS = new Map([
  ["session_ended", "Your session has ended."],
  ["signed_out", "You have signed out in another tab."],
  ["link_used", "That link has been used already, or isn't valid. Each link works once."],
  ["attempt_expired", "The sign-in took too long, or began in another browser. Try again."],
  ["denied", "Your identity provider didn't sign you in."],
  [
    "provider_unavailable",
    "Your identity provider can't be reached, or its answer wasn't valid. Try again in a moment.",
  ],
  ["gate_unavailable", "The gate couldn't sign you in just now. Try again in a moment: a sign-in link still works."],
  [
    "token_rejected",
    "The gate couldn't accept what your identity provider sent. Tell whoever runs it: its log says why.",
  ],
  ["no_access", "Your account has no access here. Ask whoever runs the gate, or sign in with another account."],
]);

/** Takes the gateway's name for a failed sign-in out of the address, and leaves the page that was asked for. */
export function takeSignInError() {
  const here = new URL(location.href);
  const name = here.searchParams.get("signInError");
  if (!name) return undefined;
  here.searchParams.delete("signInError");
  history.replaceState(null, "", here);
  return name;
}

/**
 * For someone who is signed in all the same. A used link is then nothing to report.
 * @param {string | undefined} reason
 * @param {Person} person
 */
export function failedSignIn(reason, { userId }) {
  if (!reason || reason === "link_used") return undefined;
  return explanation(reason, " You are still signed in as ", user(userId), ".");
}

/** @param {string} [reason] One of `REASONS`. */
export async function showSignIn(reason) {
  showScreen("Sign in", reason && explanation(reason), await wayIn());
}

/**
 * @param {unknown} error Why the gate couldn't say who is signed in.
 * @param {string} [reason]
 */
export function showOutage(error, reason) {
  showScreen("Unavailable", reason ? explanation(reason) : problemNotice(error), tryAgain());
}

/**
 * A sign-in in another tab ends this one's session, so a request that was under way may say either.
 * @param {Person} earlier
 */
export async function showSessionChange(earlier) {
  onOtherTabs(({ kind }) => kind === "signed-in" && showWhoIsThere(earlier));
  await showWhoIsThere(earlier);
}

/** @param {Person} earlier */
async function showWhoIsThere(earlier) {
  forgetPerson();
  const now = await whoAmI().catch(() => undefined);
  if (!now) return showSignIn("session_ended");
  const isSame = now.userId === earlier.userId && now.tenantId === earlier.tenantId;
  if (isSame && now.organizationId === earlier.organizationId) return location.reload();
  const name = (/** @type {Person} */ { userId, tenantId, organizationId }) => [
    user(userId),
    now.userId === earlier.userId && [" (", visible([tenantId, organizationId].filter(Boolean).join(" / ")), ")"],
  ];
  const words = ["This tab showed ", name(earlier), ", but ", name(now), " has since signed in to this browser. "];
  showScreen(
    "Someone else signed in",
    alert(words, "This tab has done nothing in their name."),
    button(["Continue as ", visible(now.userId)], () => location.reload(), "primary"),
  );
}

/**
 * @param {string} reason
 * @param {Child[]} more
 */
function explanation(reason, ...more) {
  return alert(REASONS.get(reason) ?? "The sign-in failed.", more);
}

/** @param {Child[]} words */
function alert(...words) {
  return Object.assign(notice("warn", words), { role: "alert" });
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
function showScreen(title, ...content) {
  const panel = h(
    "div",
    { class: "panel" },
    h("img", { src: "/ui/logo.svg", alt: "" }),
    h("h1", {}, "Countersign"),
    h("p", { class: "muted" }, "See what an agent wants to change, before it does."),
    content,
  );
  document.title = `${title} · Countersign`;
  if (document.body.textContent !== panel.textContent) fill(document.body, h("main", { class: "sign-in" }, panel));
}

function tryAgain() {
  return button("Try again", () => location.reload());
}

async function wayIn() {
  const methods = await send("/auth/methods", {})
    .then((response) => response.json())
    .catch(() => undefined);
  if (!methods) return tryAgain();
  if (!methods.openId) {
    // A link opens in a tab of its own, and knows nothing of this one's address.
    onOtherTabs(({ kind }) => kind === "signed-in" && location.reload());
    const [dev, token] = ["countersign dev", "countersign token person --link"].map((text) => h("code", {}, text));
    return h("p", {}, "Open the link that ", dev, " printed, or make a new one with ", token, ".");
  }
  const next = location.pathname + location.search;
  const href = `/auth/login?${new URLSearchParams({ next })}`;
  return h("a", { class: "button primary", href }, "Sign in");
}
