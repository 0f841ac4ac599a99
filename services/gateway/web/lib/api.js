// Calls the gateway that served this module.

import { parseExact } from "./json.js";

/** @import { Person } from "./types.js" */
/** @typedef {() => string | Promise<string>} TokenGetter */

// Longer than the gate ever waits. Without a limit, one lost answer would hold up every later reload.
const TIMEOUT_MS = 60_000;

export const gateway = new URL(import.meta.url).origin;

/**
 * Fires `signed-out` when the gateway refuses the credentials, and `person-changed` when they may be someone else's:
 * whatever was shown for the earlier person must then go.
 */
export const session = new EventTarget();

/** @type {{getToken?: TokenGetter, person?: string}} Replaced when the person changes, which dates requests in flight. */
let caller = {};

/** @param {TokenGetter} getToken */
export function useToken(getToken) {
  changeCaller(getToken);
}

/** @param {TokenGetter | undefined} getToken */
function changeCaller(getToken) {
  caller = { getToken };
  session.dispatchEvent(new Event("person-changed"));
}

/**
 * Names the person in later requests. Tabs share a cookie, and the gate refuses a request if it has become another's.
 * @param {Person} person
 */
export function actAs({ tenantId, userId, organizationId }) {
  caller.person = new URLSearchParams({ tenantId, userId, ...(organizationId && { organizationId }) }).toString();
}

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function codeOf(error) {
  return error instanceof ApiError ? error.code : undefined;
}

/**
 * Whether the same request may succeed later.
 * @param {unknown} error
 */
export function mayPass(error) {
  return ["unavailable", "internal", "unauthenticated"].includes(codeOf(error) ?? "");
}

/** @returns {never} */
export function unreachable() {
  throw new ApiError("unavailable", "the gate can't be reached");
}

/** @param {TokenGetter} getter */
async function bearer(getter) {
  try {
    return `Bearer ${await getter()}`;
  } catch (cause) {
    throw Object.assign(new ApiError("unauthenticated", "this page couldn't get your token"), { cause });
  }
}

/**
 * Answers with the response, or throws the gateway's refusal.
 * @param {string} path
 * @param {RequestInit} init
 */
export async function send(path, init) {
  const sender = caller;
  const { getToken, person } = sender;
  const headers = new Headers(init.headers);
  if (person && path.startsWith("/api/ai/") && path !== "/api/ai/me") headers.set("countersign-person", person);
  if (getToken) headers.set("authorization", await bearer(getToken));
  // Firefox's cache would hold a second tab's event stream back for 20 seconds, waiting for the first one's to end.
  const response = await fetch(gateway + path, { ...init, headers, cache: "no-store" }).catch(unreachable);
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  if (sender !== caller) personChanged();
  if (response.status === 401) session.dispatchEvent(new Event("signed-out"));
  if (refusal.code === "person_changed") {
    changeCaller(getToken);
    throw new ApiError("person_changed", "someone else is signed in now, so nothing was done");
  }
  throw new ApiError(refusal.code ?? "unavailable", refusal.error ?? "the gate isn't answering just now");
}

/** @returns {never} */
function personChanged() {
  throw new ApiError("person_changed", "someone else is signed in now");
}

/**
 * @param {"GET" | "POST" | "DELETE"} method
 * @param {string} path Below /api/ai.
 * @param {object | string} [body] A string is sent as it is.
 */
export async function request(method, path, body) {
  const sender = caller;
  if (method !== "GET" && !sender.person) personChanged();
  const response = await send(`/api/ai${path}`, {
    method,
    headers: body ? { "content-type": "application/json" } : {},
    body: typeof body === "string" ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await response.text().catch(unreachable);
  // The next person must not see this answer, nor have the step that would follow it taken in their name.
  if (sender !== caller) personChanged();
  return parseExact(text);
}

/**
 * Wraps a reload so that runs never overlap, and a call during a run causes exactly one more.
 * @param {() => Promise<void>} reload
 */
export function coalesced(reload) {
  /** @type {Promise<void> | undefined} */
  let queued;
  let running = Promise.resolve();
  const start = () => {
    queued = undefined;
    return (running = reload());
  };
  return () => (queued ??= running.then(start, start));
}
