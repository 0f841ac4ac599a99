// The gate's own `cards.js`, and a client that listens on the cards' stream.

import { Client } from "../client.ts";
import { type ClientOptions, sleep } from "../connection.ts";
import { CountersignError } from "../errors.ts";
import type { Abortable, Changes } from "../types.ts";

export type TokenGetter = () => string | Promise<string>;

interface Cards {
  configure(options: { getToken: TokenGetter }): void;
  onChanges(listener: (actionIds: string[] | undefined) => void): () => void;
}

const RETRY_SECONDS = 3;
const loads = new Map<string, Promise<Cards>>();
let failures = 0;

/** The cards come from the gate, so that they always match its version. */
export function loadCards(url: string): Promise<Cards> {
  // A browser remembers a failed import by its address.
  const address = `${url.replace(/\/+$/, "")}/ui/cards.js${failures ? `?attempt=${failures}` : ""}`;
  const load =
    loads.get(url) ??
    import(/* webpackIgnore: true */ /* @vite-ignore */ address).catch((cause) => {
      failures++;
      loads.delete(url);
      const message = `the cards didn't load from ${url}: it is down, or this page isn't in its allowed_origins`;
      throw new CountersignError("unavailable", message, { cause });
    });
  loads.set(url, load);
  return load;
}

/** Tries until it succeeds or the signal aborts. It never rejects. */
export async function keepTrying(signal: AbortSignal, attempt: () => Promise<void>, onError: (error: Error) => void) {
  while (!signal.aborted) {
    try {
      return await attempt();
    } catch (error) {
      if (!signal.aborted) onError(error instanceof Error ? error : new Error(String(error)));
    }
    await sleep(RETRY_SECONDS, signal).catch(() => {});
  }
}

/** A browser opens six connections to a host at most, so hooks must not hold one each. */
export class SharingClient extends Client {
  readonly #cards: Cards;

  constructor(options: ClientOptions, cards: Cards) {
    super(options);
    this.#cards = cards;
  }

  /** Begins with a reset. What changes while the caller is busy comes as one. There is no cursor to resume from. */
  override async *changes({ signal }: Abortable = {}): AsyncGenerator<Changes, void> {
    const ids = new Set<string>();
    let reset = true;
    let wake = () => {};
    const abort = () => wake();
    signal?.addEventListener("abort", abort);
    const unsubscribe = this.#cards.onChanges((changed) => {
      reset ||= !changed;
      for (const id of changed ?? []) ids.add(id);
      wake();
    });
    try {
      while (!signal?.aborted) {
        if (!reset && !ids.size) {
          await new Promise<void>((resolve) => (wake = resolve));
          continue;
        }
        const changes = { actionIds: [...ids], reset, cursor: "" };
        ids.clear();
        reset = false;
        yield changes;
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      unsubscribe();
    }
  }
}
