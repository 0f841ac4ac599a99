// One request to the gate: its token, its JSON, its refusal and its retries.

import { CountersignError, isTransient } from "./errors.ts";
import { isObject, parse, stringify } from "./json.ts";
import type { Abortable } from "./types.ts";

export interface ClientOptions {
  /** Defaults to `COUNTERSIGN_URL`, or in a browser to the page's origin. */
  url?: string;
  /**
   * Defaults to `COUNTERSIGN_TOKEN`, or in a browser to the gate's session cookie. A function is asked before each request,
   * and if it throws, the request fails as `unavailable`, unless it throws a `CountersignError` of its own.
   */
  token?: string | (() => string | Promise<string>);
  /** For your own TLS or proxy settings. */
  fetch?: typeof fetch;
}

export const LONG_POLL_SECONDS = 25;
/** Long enough for the gate to restart. */
export const PATIENCE_SECONDS = 60;
export const RETRY_SECONDS = 0.5;
/** Above the gate's longest wait, so that only a dead connection reaches it. */
const TIMEOUT_SECONDS = 75;

interface Request extends Abortable {
  query?: object;
  body?: object;
  /** For how many seconds to try again, after the gate is first found unavailable. */
  patience?: number;
}

export const now = () => performance.now() / 1000;

export function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, seconds * 1000);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

export async function patiently<T>(patience: number, attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  let giveUpAt = Infinity;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      giveUpAt = Math.min(giveUpAt, now() + patience);
      if (!isTransient(error) || now() >= giveUpAt) throw error;
    }
    await sleep(RETRY_SECONDS, signal);
  }
}

/** A signal that also aborts with `outer`, until it is closed. `AbortSignal.any` would leave a trace on `outer` each time. */
export function linkedTo(outer: AbortSignal | undefined) {
  const controller = new AbortController();
  const abort = () => controller.abort(outer?.reason);
  if (outer?.aborted) abort();
  outer?.addEventListener("abort", abort);
  const close = () => {
    outer?.removeEventListener("abort", abort);
    controller.abort();
  };
  return { signal: controller.signal, close };
}

/** A token's source can be down or hang as the gate can, and a finished write's report must outlast that. */
async function tokenFrom(source: () => string | Promise<string>, signal?: AbortSignal): Promise<string> {
  const link = linkedTo(signal);
  try {
    link.signal.throwIfAborted();
    const aborted = new Promise<never>((_, reject) => (link.signal.onabort = () => reject(link.signal.reason)));
    return await Promise.race([aborted, (async () => source())()]);
  } catch (cause) {
    if (cause instanceof CountersignError) throw cause;
    throw new CountersignError("unavailable", "the client's `token` function gave no token", { cause });
  } finally {
    link.close();
  }
}

export class Connection {
  readonly #url: string;
  readonly #token: ClientOptions["token"];
  readonly #fetch: typeof fetch | undefined;

  constructor(options: ClientOptions) {
    const environment = globalThis.process?.env ?? {};
    const url = options.url ?? (environment.COUNTERSIGN_URL || globalThis.location?.origin);
    if (url == null) throw new TypeError("set COUNTERSIGN_URL, or pass `url` to the client");
    this.#url = url.replace(/\/+$/, "");
    // A `token` that turned out undefined must not fall back on the environment's, which may be another caller's.
    this.#token = "token" in options ? options.token : environment.COUNTERSIGN_TOKEN;
    this.#fetch = options.fetch;
  }

  async json<T>(method: string, path: string[], request: Request = {}): Promise<T> {
    const text = await this.text(method, path, request);
    try {
      return (text ? parse(text) : undefined) as T;
    } catch (cause) {
      if (!(cause instanceof SyntaxError)) throw cause;
      throw new CountersignError("internal", `${this.#url} didn't answer with JSON: is it the gate?`, { cause });
    }
  }

  text(method: string, path: string[], request: Request): Promise<string> {
    const attempt = async () => {
      const link = linkedTo(request.signal);
      const timer = setTimeout(link.close, TIMEOUT_SECONDS * 1000);
      try {
        const response = await this.open(method, path, { ...request, signal: link.signal });
        return await response.text().catch((cause) => Promise.reject(this.#unavailable(cause)));
      } catch (error) {
        request.signal?.throwIfAborted();
        throw error;
      } finally {
        clearTimeout(timer);
        link.close();
      }
    };
    return patiently(request.patience ?? 0, attempt, request.signal);
  }

  /** A successful response, whose body is still to be read. */
  async open(method: string, path: string[], { query = {}, body, signal }: Request): Promise<Response> {
    // Not in the constructor: a server that renders a page makes its client, whose URL may be relative.
    if (!globalThis.location && !/^https?:\/\//.test(this.#url))
      throw new TypeError(`"${this.#url}" is not an http(s) URL`);
    // A URL can't escape these, so such an id would lead to another route.
    if (path.some((segment) => /^\.{0,2}$/.test(segment ?? ""))) throw new TypeError("an id or a name is missing");
    const present = Object.entries(query).filter(([, value]) => value != null);
    const search = new URLSearchParams(present.map(([name, value]) => [name, String(value)])).toString();
    const url = `${this.#url}/api/ai/${path.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
    const token = typeof this.#token === "function" ? await tokenFrom(this.#token, signal) : this.#token;
    const headers = new Headers(body && { "Content-Type": "application/json" });
    if (token != null) headers.set("Authorization", `Bearer ${token.trim()}`);
    const init = { method, headers, body: body && stringify(body), signal, cache: "no-store" } as const;
    let response;
    try {
      response = await (this.#fetch ?? fetch)(url, init);
    } catch (cause) {
      throw this.#unavailable(cause);
    }
    if (!response.ok) throw await this.#refusal(response);
    return response;
  }

  #unavailable(cause: unknown) {
    return new CountersignError("unavailable", `no answer from ${this.#url}`, { cause });
  }

  async #refusal(response: Response) {
    const body: unknown = await response.json().catch(() => null);
    if (isObject(body) && typeof body.code === "string" && typeof body.error === "string") {
      return new CountersignError(body.code, body.error, body);
    }
    // Not the gate's own answer: a proxy's, perhaps.
    const codes: Record<number, string> = {
      413: "limit_exceeded",
      502: "unavailable",
      503: "unavailable",
      504: "unavailable",
    };
    return new CountersignError(
      codes[response.status] ?? "internal",
      `${this.#url} answered with status ${response.status}`,
    );
  }
}
