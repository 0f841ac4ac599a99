// What the inbox's tabs in one browser tell each other. They share a session, and hidden ones have no stream.

/** @import { TabMessage } from "./types.js" */

const channel = new BroadcastChannel("countersign-inbox");

/** @param {TabMessage} message */
export function tellOtherTabs(message) {
  channel.postMessage(message);
}

/**
 * @param {(message: TabMessage) => void} listener
 * @param {AbortSignal} [signal]
 */
export function onOtherTabs(listener, signal) {
  channel.addEventListener("message", ({ data }) => listener(data), { signal });
}
