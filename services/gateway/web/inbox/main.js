// Shows the inbox for as long as one and the same person is signed in.

import { codeOf, mayPass, request, session } from "../lib/api.js";
import { whoAmI } from "../lib/person.js";
import { showInbox } from "./frame.js";
import { onOtherTabs, tellOtherTabs } from "./other-tabs.js";
import { failedSignIn, showOutage, showSessionChange, showSignIn, takeSignInError } from "./sign-in.js";

/** @import { Person } from "../lib/types.js" */

const RETRY_MS = 3000;
const signInError = takeSignInError();

async function start() {
  try {
    enter(await whoAmI());
  } catch (error) {
    if (codeOf(error) === "unauthenticated") return showSignIn(signInError);
    if (codeOf(error) === "forbidden") return showSignIn(signInError ?? "no_access");
    showOutage(error, signInError);
    if (mayPass(error)) setTimeout(start, RETRY_MS);
  }
}

/** @param {Person} person */
function enter(person) {
  const visit = new AbortController();
  const { signal } = visit;
  const leave = (/** @type {() => unknown} */ showScreen) => {
    visit.abort();
    // At once, so that no card is left to act while the next screen loads.
    document.body.replaceChildren();
    showScreen();
  };
  for (const change of ["signed-out", "person-changed"]) {
    session.addEventListener(change, () => leave(() => showSessionChange(person)), { signal });
  }
  onOtherTabs(({ kind }) => {
    if (kind === "signed-out") leave(() => showSignIn("signed_out"));
    // Any request would do: the gate refuses it if the session is now someone else's.
    if (kind === "signed-in") request("GET", "/changes?waitSeconds=0").catch(() => {});
  }, signal);

  tellOtherTabs({ kind: "signed-in" });
  showInbox(person, signal, failedSignIn(signInError, person));
}

await start();
