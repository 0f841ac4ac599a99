// The gate's stream of changes, and the domain events behind them.

import { createParser } from "eventsource-parser";

import type { Client } from "./client.ts";
import { type Connection, linkedTo, patiently, RETRY_SECONDS, sleep } from "./connection.ts";
import { hasCode, isTransient } from "./errors.ts";
import type { Abortable, Action, Changes, DomainEvent } from "./types.ts";

export interface ActionEvents {
  action: Action;
  /** None for a runtime tool, or a table tool with no `entity`. */
  events: DomainEvent[];
  /** The action has more events than these. */
  truncated: boolean;
}

/** The gate speaks every 25 seconds at least, so a longer silence is a dead connection. */
const SILENCE_SECONDS = 60;
const LONGEST_PAUSE_SECONDS = 5;
const REMEMBERED_ACTIONS = 10_000;

export async function* followChanges(gate: Connection, { cursor, signal }: Abortable & { cursor?: string }) {
  let pause = RETRY_SECONDS;
  while (!signal?.aborted) {
    try {
      for await (const changes of oneStream(gate, cursor, signal)) {
        cursor = changes.cursor;
        pause = RETRY_SECONDS;
        yield changes;
      }
    } catch (error) {
      if (!isTransient(error)) throw error;
    }
    // Spread out, so that a restarted gate doesn't get every page back at once.
    await sleep(pause * (0.5 + Math.random()), signal).catch(() => {});
    pause = Math.min(pause * 2, LONGEST_PAUSE_SECONDS);
  }
}

async function* oneStream(gate: Connection, cursor: string | undefined, signal: AbortSignal | undefined) {
  const link = linkedTo(signal);
  const unlessSilent = <T>(step: Promise<T>) => {
    const timer = setTimeout(link.close, SILENCE_SECONDS * 1000);
    return step.finally(() => clearTimeout(timer));
  };
  const arrived: Changes[] = [];
  const parser = createParser({ onEvent: ({ event, data }) => event === "changes" && arrived.push(JSON.parse(data)) });
  try {
    const response = await unlessSilent(gate.open("GET", ["events"], { query: { cursor }, signal: link.signal }));
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    for (;;) {
      const chunk = await unlessSilent(reader.read()).catch(() => undefined);
      if (!chunk || chunk.done) return;
      parser.feed(chunk.value);
      yield* arrived.splice(0);
    }
  } finally {
    link.close();
  }
}

export async function* followEvents(gate: Client, { signal, onReset }: Abortable & { onReset?: () => void }) {
  const ask = <T>(request: () => Promise<T>) => patiently(Infinity, request, signal);
  // A confirmed action changes again when it is undone, and must not be told twice.
  const told = new Set<string>();
  try {
    const me = await ask(() => gate.me({ signal }));
    let isFirst = true;
    for await (const { actionIds, reset } of gate.changes({ signal })) {
      if (reset || isFirst) onReset?.();
      isFirst = false;
      for (const id of actionIds) {
        if (told.has(id)) continue;
        try {
          const action = await ask(() => gate.get(id, { signal }));
          const isTheirs = action.createdByUserId === me.userId || action.approvals.some((a) => a.userId === me.userId);
          if (action.status !== "confirmed" || !isTheirs || Date.parse(action.resolvedAt!) < Date.parse(me.now))
            continue;
          const events = await ask(() => gate.domainEvents(id, { signal }));
          told.add(id);
          if (told.size > REMEMBERED_ACTIONS) told.delete(told.values().next().value!);
          yield { action, ...events };
        } catch (error) {
          if (!hasCode(error, "pending_action_not_found")) throw error;
        }
      }
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}
