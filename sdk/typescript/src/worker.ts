import type { Client } from "./client.ts";
import { LONG_POLL_SECONDS, now, RETRY_SECONDS, sleep } from "./connection.ts";
import { isTransient, log } from "./errors.ts";
import { check, runIfGranted, type RuntimeTool } from "./runtime.ts";
import type { Action, Outcome } from "./types.ts";

export interface WorkOptions {
  /** Stops the worker: it takes no more, and returns when its running functions have been reported. */
  signal?: AbortSignal;
  /** How many functions may run at once, from 1 to 100. The default is 4. */
  concurrency?: number;
  /** Hears of each action that this worker ran, or that failed as it claimed it. The place to carry its conversation on. */
  onOutcome?(outcome: Outcome): unknown;
  /** Hears of outages, and of what functions and `onOutcome` throw. The default is `console.error`. */
  onError?(error: unknown): void;
}

const LONGEST_PAUSE_SECONDS = 10;
const REST_SECONDS = 5;
/** The most that the gate takes. */
const MAX_EXCEPT = 200;

/** Runs approved actions of these tools, whichever process staged them. It only rejects if the gate never accepted it. */
export async function work(gate: Client, tools: RuntimeTool[], options: WorkOptions = {}): Promise<void> {
  const { signal, concurrency = 4 } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > 100) {
    throw new RangeError("`concurrency` must be a whole number from 1 to 100");
  }
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  if (!tools.length || byName.size < tools.length) throw new TypeError("a worker needs tools, each with its own name");

  const running = new Map<string, Promise<void>>();
  /** Until when to leave an action alone, after it couldn't be started. */
  const resting = new Map<string, number>();
  const onError = (error: unknown) => void (async () => (options.onError ?? log)(error))().catch(log);

  /** Undefined if another process has the action. */
  async function attempt(action: Action) {
    const tool = byName.get(action.toolName)!;
    const found = await check(tool, action).catch(async (error) => {
      // Another process may have run the action meanwhile, and removed what was to be read.
      if ((await gate.get(action.id)).claimable) throw error;
    });
    return found ? runIfGranted(gate, tool, action, found, onError) : undefined;
  }

  async function handle(action: Action) {
    let outcome;
    try {
      outcome = await attempt(action);
    } catch (error) {
      resting.set(action.id, now() + REST_SECONDS);
      return onError(error);
    }
    try {
      if (outcome) await options.onOutcome?.(outcome);
    } catch (error) {
      onError(error);
    }
  }

  function next() {
    for (const [id, until] of resting) if (until <= now()) resting.delete(id);
    const except = [...running.keys(), ...resting.keys()].slice(0, MAX_EXCEPT);
    // An action that is left out may need another try soon, and the gate won't say so.
    return gate.claimable({
      tools: [...byName.keys()],
      except,
      waitSeconds: except.length ? REST_SECONDS : LONG_POLL_SECONDS,
      signal,
    });
  }

  let wasAccepted = false;
  let pause = RETRY_SECONDS;
  while (!signal?.aborted) {
    if (running.size >= concurrency) {
      await Promise.race(running.values());
      continue;
    }
    const askedAt = now();
    let fresh: Action[] = [];
    try {
      // The first request doesn't wait, so that a token is known to be good before it can expire.
      const actions = await (wasAccepted
        ? next()
        : gate.claimable({ tools: [...byName.keys()], waitSeconds: 0, signal }));
      fresh = actions.filter(({ id }) => !running.has(id) && !resting.has(id));
      if (!wasAccepted || fresh.length) pause = 0;
      else pause = RETRY_SECONDS;
      wasAccepted = true;
    } catch (error) {
      if (signal?.aborted) break;
      if (!wasAccepted && !isTransient(error)) throw error;
      onError(error);
      pause = Math.min(Math.max(pause * 2, RETRY_SECONDS), LONGEST_PAUSE_SECONDS);
    }
    for (const action of fresh.slice(0, concurrency - running.size)) {
      running.set(
        action.id,
        handle(action).finally(() => running.delete(action.id)),
      );
    }
    if (askedAt + pause > now()) await sleep(askedAt + pause - now(), signal).catch(() => {});
  }
  await Promise.all(running.values());
}
