import { useEffect, useMemo, useState } from "react";

import type { Client } from "../client.ts";
import { log } from "../errors.ts";
import type { ActionEvents } from "../live.ts";
import type { Action, Changes, ListQuery } from "../types.ts";
import { keepTrying } from "./gate.ts";
import { useLatest } from "./latest.ts";
import { useGate } from "./provider.tsx";

/** An action by its id, or by the call that staged it. */
export type ActionRef =
  | { actionId: string; conversationId?: never; callId?: never }
  | { actionId?: never; conversationId: string; callId: string };

interface Query<T> {
  load(gate: Client, signal: AbortSignal): Promise<T | undefined>;
  isOutdated(value: T, changes: Changes): boolean;
}

/** Loads until there is a value, and again whenever it is outdated. `query` must be memoized. */
function useLive<T>(query: Query<T> | undefined): { value?: T; error?: Error } {
  const { live, error } = useGate();
  const [state, setState] = useState<{ query: Query<T>; value?: T; error?: Error }>();

  useEffect(() => {
    if (!live || !query) return;
    const stop = new AbortController();
    const { signal } = stop;
    let value: T | undefined;
    const follow = async () => {
      let isFirst = true;
      for await (const changes of live.changes({ signal })) {
        if (!isFirst && value !== undefined && !query.isOutdated(value, changes)) continue;
        isFirst = false;
        value = await query.load(live, signal);
        if (!signal.aborted) setState({ query, value });
      }
    };
    void keepTrying(signal, follow, (error) => setState({ query, value, error }));
    return () => stop.abort();
  }, [live, query]);

  return state && state.query === query ? state : { error };
}

/** An action, kept current. It follows revisions. `action` is undefined until it has loaded, or has been staged. */
export function useAction(ref: ActionRef | undefined): { action: Action | undefined; error: Error | undefined } {
  const { actionId, conversationId, callId } = ref ?? {};
  const query = useMemo((): Query<Action> | undefined => {
    if (!actionId && !(conversationId && callId)) return undefined;
    return {
      async load(gate, signal) {
        let action = await (actionId
          ? gate.get(actionId, { signal })
          : gate.find(conversationId!, callId!, { signal }));
        // What replaces a batch's call is a whole batch, with calls of its own.
        while (action?.supersededBy && !action.batchId) action = await gate.get(action.supersededBy, { signal });
        return action;
      },
      isOutdated: ({ id }, { reset, actionIds }) => reset || actionIds.includes(id),
    };
  }, [actionId, conversationId, callId]);
  const { value, error } = useLive(query);
  return { action: value, error };
}

/** The id of a call's action as first found. A card follows revisions by itself, and warns whoever was reading. */
export function useFirstFound(conversationId: string | undefined, callId: string | undefined) {
  const query = useMemo((): Query<string> | undefined => {
    if (!conversationId || !callId) return undefined;
    return {
      load: async (gate, signal) => (await gate.find(conversationId, callId, { signal }))?.id,
      isOutdated: () => false,
    };
  }, [conversationId, callId]);
  return useLive(query);
}

/** The pending actions that the person may see, newest first, kept current. Each call of a batch is one. */
export function usePendingActions(
  filter: Pick<ListQuery, "agentId" | "toolName" | "conversationId" | "pageSize"> = {},
): {
  actions: Action[] | undefined;
  hasMore: boolean;
  error: Error | undefined;
} {
  const { agentId, toolName, conversationId, pageSize } = filter;
  const query = useMemo(
    () => ({
      load: (gate: Client, signal: AbortSignal) =>
        gate.list({ status: "pending", agentId, toolName, conversationId, pageSize, signal }),
      isOutdated: () => true,
    }),
    [agentId, toolName, conversationId, pageSize],
  );
  const { value, error } = useLive(query);
  return { actions: value?.actions, hasMore: Boolean(value?.nextPageToken), error };
}

/**
 * Hears of each action that the person asked for or approved, once it is confirmed, with its domain events.
 * `onReset` is called on connecting, and whenever some may have been missed: load the page's data then too.
 */
export function useDomainEvents(onEvents: (confirmed: ActionEvents) => unknown, onReset?: () => unknown): void {
  const { live } = useGate();
  const latest = useLatest({ onEvents, onReset });

  useEffect(() => {
    if (!live) return;
    const stop = new AbortController();
    const { signal } = stop;
    // A listener's failure must not start the stream over.
    const tell = (listen: () => unknown) => void (async () => signal.aborted || listen())().catch(log);
    const follow = async () => {
      const onReset = () => tell(() => latest.current.onReset?.());
      for await (const confirmed of live.events({ signal, onReset })) tell(() => latest.current.onEvents(confirmed));
    };
    void keepTrying(signal, follow, log);
    return () => stop.abort();
  }, [live, latest]);
}
