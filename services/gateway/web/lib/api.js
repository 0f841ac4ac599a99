// Calls the gateway that served this module.

import { parseExact } from "./json.js";

/** @typedef {() => string | Promise<string>} TokenGetter */

// Longer than the gate ever waits. Without a limit, one lost answer would hold up every later reload.
const TIMEOUT_MS = 60_000;

export const gateway = new URL(import.meta.url).origin;

/** Fires `signed-out` when the gateway refuses the credentials. */
export const session = new EventTarget();

/** @type {TokenGetter | undefined} */
let getToken;

/** @param {TokenGetter} getter */
export function useToken(getter) {
  getToken = getter;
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
  const headers = new Headers(init.headers);
  if (getToken) headers.set("authorization", await bearer(getToken));
  const response = await fetch(gateway + path, { ...init, headers }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401) session.dispatchEvent(new Event("signed-out"));
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(refusal.code ?? "unavailable", refusal.error ?? `the gate answered ${response.status}`);
}

/**
 * @param {"GET" | "POST" | "DELETE"} method
 * @param {string} path Below /api/ai.
 * @param {object | string} [body] A string is sent as it is.
 */
export async function request(method, path, body) {
  const response = await send(`/api/ai${path}`, {
    method,
    headers: body ? { "content-type": "application/json" } : {},
    body: typeof body === "string" ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  return parseExact(await response.text().catch(unreachable));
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
