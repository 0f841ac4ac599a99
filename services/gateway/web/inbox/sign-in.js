// The screen for someone who isn't signed in.

import { send } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { errorNotice, notice } from "../lib/widgets.js";

const REASONS = new Map([
  ["session_ended", "Your session has ended."],
  ["link_used", "That link has been used already, or isn't valid. Each link works once."],
  ["attempt_expired", "The sign-in took too long, or began in another browser. Try again."],
  ["denied", "Your identity provider didn't sign you in."],
  ["provider_unavailable", "The identity provider can't be reached, or its answer wasn't valid."],
  ["token_rejected", "You signed in, but the gate doesn't accept your account. Its log says why."],
]);

/**
 * @param {string} [reason] One of the gateway's `signInError` names, or `session_ended`.
 * @param {unknown} [error] Why the person couldn't be looked up, if it wasn't for lack of a session.
 */
export async function showSignIn(reason, error) {
  const explanation = reason && notice("warn", REASONS.get(reason) ?? "The sign-in failed.");
  if (explanation) explanation.role = "alert";
  const panel = h(
    "div",
    { class: "panel" },
    h("img", { src: "/ui/logo.svg", alt: "" }),
    h("h1", {}, "Countersign"),
    h("p", { class: "muted" }, "See what an agent wants to change, before it does."),
    explanation,
    error !== undefined && errorNotice(error),
    await wayIn(),
  );
  document.title = "Sign in · Countersign";
  fill(document.body, h("main", { class: "sign-in" }, panel));
}

async function wayIn() {
  const methods = await send("/auth/methods", {}).then(
    (response) => response.json(),
    () => undefined,
  );
  if (!methods) return button("Try again", () => location.reload());
  if (!methods.openId) {
    const command = h("code", {}, "countersign token person --link");
    return h(
      "p",
      {},
      "Open the link that ",
      h("code", {}, "countersign dev"),
      " printed, or make a new one with ",
      command,
      ".",
    );
  }
  const here = new URL(location.href);
  here.searchParams.delete("signInError");
  const query = new URLSearchParams({ next: here.pathname + here.search });
  return h("a", { class: "button primary", href: `/auth/login?${query}` }, "Sign in");
}
