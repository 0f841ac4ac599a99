// The page's one event stream. It uses fetch because EventSource can't send a token.

import { codeOf, send, session } from "./api.js";

/** @typedef {(changedIds: string[] | undefined) => void} Listener Without ids, anything may have changed. */

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 15_000;
// The gateway speaks at least every 25 seconds, so a longer silence is a dead connection.
const SILENCE_MS = 60_000;

/** Fires `up` and `down`. */
export const connection = new EventTarget();

/** @type {Set<Listener>} */
const listeners = new Set();
/** @type {AbortController | undefined} */
let following;
/** @type {string | undefined} */
let cursor;
let staysWhileHidden = false;

/**
 * @param {Listener} listener
 * @returns {() => void} Unsubscribes.
 */
export function onChanges(listener) {
  listeners.add(listener);
  connectIfWanted();
  return () => {
    listeners.delete(listener);
    queueMicrotask(connectIfWanted);
  };
}

// A browser opens six HTTP/1.1 connections to a host at most, so hidden tabs let go and catch up later.
document.addEventListener("visibilitychange", connectIfWanted);

/** For the one tab that watches on behalf of the others. */
export function stayWhileHidden() {
  staysWhileHidden = true;
  connectIfWanted();
}

session.addEventListener("person-changed", () => {
  following?.abort();
  following = cursor = undefined;
  queueMicrotask(connectIfWanted);
});

function connectIfWanted() {
  if (listeners.size === 0 || (document.hidden && !staysWhileHidden)) {
    following?.abort();
    following = undefined;
  } else if (!following) {
    following = new AbortController();
    void follow(following.signal);
  }
}

/** @param {AbortSignal} stopped */
async function follow(stopped) {
  let retryMs = FIRST_RETRY_MS;
  while (!stopped.aborted) {
    try {
      for await (const data of events(stopped)) {
        retryMs = FIRST_RETRY_MS;
        connection.dispatchEvent(new Event("up"));
        deliver(JSON.parse(data));
      }
    } catch (error) {
      if (codeOf(error) === "invalid_request") cursor = undefined;
    }
    if (stopped.aborted) return;
    connection.dispatchEvent(new Event("down"));
    await new Promise((resolve) => setTimeout(resolve, retryMs * (0.5 + Math.random())));
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }
}

/** @param {{actionIds: string[], reset: boolean, cursor: string}} changes */
function deliver(changes) {
  // Whatever was loaded before the first cursor may have changed in between.
  const changedIds = changes.reset || !cursor ? undefined : changes.actionIds;
  cursor = changes.cursor;
  if (changedIds?.length === 0) return;
  for (const listener of listeners) {
    try {
      listener(changedIds);
    } catch (error) {
      // A host's listener must not cost the cards their update.
      reportError(error);
    }
  }
}

/**
 * Yields each event's data, which the gateway writes on one line.
 * @param {AbortSignal} stopped
 */
async function* events(stopped) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const signal = AbortSignal.any([stopped, silence.signal]);
    const { body } = await send("/api/ai/events", { signal, headers: cursor ? { "last-event-id": cursor } : {} });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await reader?.read(); chunk?.done === false; chunk = await reader?.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = (unfinished + chunk.value).split("\n");
      unfinished = lines.pop() ?? "";
      yield* lines.filter((line) => line.startsWith("data:")).map((line) => line.slice("data:".length));
    }
  } finally {
    clearTimeout(watchdog);
    silence.abort();
  }
}
