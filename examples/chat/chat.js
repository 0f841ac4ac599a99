// A host page: it shows each uiPart as a card, and hears how it ended.

import { answer } from "./agent.js";

/** @typedef {{from: "person" | "agent", text?: string, uiPart?: any, outcomeOf?: string}} Message */
/** @typedef {{gateway: string, agentToken: string, personToken: string}} Settings */

const log = /** @type {HTMLElement} */ (document.getElementById("messages"));
const [connect, compose] = document.querySelectorAll("form");

/** @type {Message[]} */
const messages = JSON.parse(sessionStorage.getItem("messages") ?? "[]");

/** @param {Settings} settings */
async function startChat({ gateway, agentToken, personToken }) {
  /** @type {typeof import("../../services/gateway/web/cards.js")} */
  const { configure, renderUiPart } = await import(new URL("/ui/cards.js", gateway).href);
  configure({ getToken: () => personToken });

  /** @param {Message} message */
  function show({ from, text = "", uiPart }) {
    const bubble = () => Object.assign(document.createElement("p"), { className: from, textContent: text });
    log.append(uiPart ? renderUiPart(uiPart) : bubble());
  }

  /** @param {Message} message */
  function post(message) {
    messages.push(message);
    sessionStorage.setItem("messages", JSON.stringify(messages));
    show(message);
  }

  log.addEventListener("countersign-outcome", (event) => {
    const { pendingActionId, modelMessage } = /** @type {CustomEvent} */ (event).detail;
    // A card tells its outcome again after a reload.
    if (messages.some(({ outcomeOf }) => outcomeOf === pendingActionId)) return;
    post({ from: "agent", text: modelMessage, outcomeOf: pendingActionId });
  });
  compose.onsubmit = async (event) => {
    event.preventDefault();
    const text = String(new FormData(compose).get("text"));
    post({ from: "person", text });
    const reply = await answer(text, gateway, agentToken).catch(() => ({ text: "I can't reach the gateway." }));
    post({ from: "agent", ...reply });
  };
  messages.forEach(show);
  [connect.hidden, compose.hidden] = [true, false];
}

/** @param {string} settings As JSON. */
async function connectWith(settings) {
  try {
    log.replaceChildren();
    await startChat(JSON.parse(settings));
    sessionStorage.setItem("settings", settings);
  } catch {
    connect.hidden = false;
    log.textContent = `The cards didn't load. Is the gateway running, with ${location.origin} in its allowed_origins?`;
  }
}

connect.addEventListener("submit", (event) => {
  event.preventDefault();
  void connectWith(JSON.stringify(Object.fromEntries(new FormData(connect))));
});

const saved = sessionStorage.getItem("settings");
if (saved) await connectWith(saved);
else connect.hidden = false;
