import { type ClientOptions, Connection, LONG_POLL_SECONDS, now, PATIENCE_SECONDS } from "./connection.ts";
import { type ActionEvents, followChanges, followEvents } from "./live.ts";
import type * as api from "./types.ts";
import type { Abortable, Action, BatchOutcome, Outcome, WaitOptions } from "./types.ts";

type Input = Record<string, unknown>;
type Options<T> = T & Abortable;

export const hasEnded = (action: Action) => action.status !== "pending" && action.status !== "executing";

const withWritten = (outcome: Outcome) => ({ ...outcome, written: outcome.pendingAction.status === "confirmed" });
const withAllWritten = (outcome: BatchOutcome) => ({
  ...outcome,
  written: outcome.batch.actions.every((action) => action.status === "confirmed"),
});

/** Calls the gate as the agent, the person or the worker whom the token names. */
export class Client {
  readonly #gate: Connection;

  constructor(options: ClientOptions = {}) {
    this.#gate = new Connection(options);
  }

  // Staging, for an agent

  /** The tools that this agent may use now. */
  async tools(options: Abortable = {}): Promise<api.ToolInfo[]> {
    return (await this.#get<{ tools: api.ToolInfo[] }>(["tools"], options)).tools;
  }

  /** For whom this agent acts, as the gate reads its token. */
  requester(options: Abortable = {}): Promise<api.Requester> {
    return this.#get(["requester"], options);
  }

  /** Runs a tool of the `read` tier, and gives its output. */
  async read<Output = unknown>(toolName: string, input: Input, options: Abortable = {}): Promise<Output> {
    return (await this.#post<{ output: Output }>(["tools", toolName, "read"], { input, ...options })).output;
  }

  /** Stages a write. The same `callId` in the same conversation always answers with the same action. */
  prepare(request: Options<api.PrepareRequest>): Promise<api.Prepared> {
    return this.#post(["actions"], request);
  }

  /** Stages all of the calls behind one card, or none. A plan is a titled batch under `plan-reviewed`. */
  prepareBatch(request: Options<api.BatchRequest>): Promise<api.PreparedBatch> {
    return this.#post(["batches"], request);
  }

  // Looking

  get(actionId: string, options: Abortable = {}): Promise<Action> {
    return this.#get(["actions", actionId], options);
  }

  getBatch(batchId: string, options: Abortable = {}): Promise<api.Batch> {
    return this.#get(["batches", batchId], options);
  }

  /** The newest version of a call's action, if the call was ever staged. */
  async find(conversationId: string, callId: string, options: Abortable = {}): Promise<Action | undefined> {
    if (!conversationId || !callId) throw new TypeError("a call is found by its conversation's id and its own");
    return (await this.#get<api.ActionPage>(["actions"], { conversationId, callId, ...options })).actions[0];
  }

  /** A page of the actions that the caller may see, newest first. */
  list(query: Options<api.ListQuery> = {}): Promise<api.ActionPage> {
    return this.#get(["actions"], query);
  }

  search(query: Options<api.SearchQuery> = {}): Promise<api.SearchPage> {
    return this.#get(["search"], query);
  }

  /** What a search finds, as the body of a file. */
  async export(
    format: "jsonl" | "csv",
    { signal, ...query }: Options<api.SearchQuery> = {},
  ): Promise<ReadableStream<Uint8Array>> {
    try {
      const response = await this.#gate.open("GET", ["export"], { query: { format, ...query }, signal });
      return response.body ?? new Blob().stream();
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    }
  }

  async history(actionId: string, options: Abortable = {}): Promise<api.HistoryEntry[]> {
    return (await this.#get<{ entries: api.HistoryEntry[] }>(["actions", actionId, "history"], options)).entries;
  }

  /** The domain events of a confirmed action. */
  domainEvents(actionId: string, options: Abortable = {}): Promise<{ events: api.DomainEvent[]; truncated: boolean }> {
    return this.#get(["actions", actionId, "events"], options);
  }

  // Waiting. Each of these outlasts a restart of the gate.

  /** Waits until the action, or the one that took its place, has ended. */
  async wait(actionId: string, options: WaitOptions & { untilClaimable?: boolean } = {}): Promise<Outcome> {
    const { untilClaimable, timeoutSeconds = Infinity, signal } = options;
    const deadline = now() + timeoutSeconds;
    for (;;) {
      const outcome = await this.#poll<Outcome>(["actions", actionId, "wait"], deadline, { untilClaimable, signal });
      const action = outcome.pendingAction;
      if (hasEnded(action) || (untilClaimable && action.claimable) || now() >= deadline) return withWritten(outcome);
      actionId = action.id;
    }
  }

  /** Waits until every call of the batch has ended. */
  async waitBatch(batchId: string, { timeoutSeconds = Infinity, signal }: WaitOptions = {}): Promise<BatchOutcome> {
    const deadline = now() + timeoutSeconds;
    for (;;) {
      const outcome = await this.#poll<BatchOutcome>(["batches", batchId, "wait"], deadline, { signal });
      if (outcome.batch.actions.every(hasEnded) || now() >= deadline) return withAllWritten(outcome);
      batchId = outcome.batch.id;
    }
  }

  /** For a person: the ids of actions as they change, until the signal aborts. The first comes on connecting. */
  changes(options: Options<{ cursor?: string }> = {}): AsyncGenerator<api.Changes, void> {
    return followChanges(this.#gate, options);
  }

  /**
   * For a person: each action that they asked for or approved, once it is confirmed, with its domain events.
   * `onReset` is called on connecting, and whenever some may have been missed: load the page's data then.
   */
  events(options: Options<{ onReset?: () => void }> = {}): AsyncGenerator<ActionEvents, void> {
    return followEvents(this, options);
  }

  // Deciding, for a person. An agent may cancel its own.

  /** Approves an action, or some of its records, and waits a while for the run. */
  async confirm(
    actionId: string,
    options: Options<{ recordIds?: string[]; waitSeconds?: number }> = {},
  ): Promise<Outcome> {
    const { waitSeconds, ...body } = options;
    return withWritten(await this.#post(["actions", actionId, "confirm"], body, { waitSeconds }));
  }

  /** Runs the named calls of a batch and cancels the others, or runs a whole plan. */
  async confirmBatch(
    batchId: string,
    { waitSeconds, ...body }: Options<{ approvedCallIds: string[]; waitSeconds?: number }>,
  ): Promise<BatchOutcome> {
    return withAllWritten(await this.#post(["batches", batchId, "confirm"], body, { waitSeconds }));
  }

  /** Cancels a pending action. The model is told the reason. */
  async cancel(actionId: string, options: Options<{ reason?: string }> = {}): Promise<Outcome> {
    return withWritten(await this.#post(["actions", actionId, "cancel"], options));
  }

  async cancelBatch(batchId: string, options: Options<{ reason?: string }> = {}): Promise<BatchOutcome> {
    return withAllWritten(await this.#post(["batches", batchId, "cancel"], options));
  }

  /** Leaves records out, or puts them back. It approves nothing. */
  select(actionId: string, recordIds: Options<api.Selection>): Promise<Action> {
    return this.#post(["actions", actionId, "selection"], recordIds);
  }

  selectBatch(batchId: string, callIds: Options<api.Selection>): Promise<api.Batch> {
    return this.#post(["batches", batchId, "selection"], callIds);
  }

  /** Stages the action again with other input. Like a refresh and an undo, the new action needs its own confirm. */
  revise(actionId: string, input: Input, options: Abortable = {}): Promise<api.Prepared> {
    return this.#post(["actions", actionId, "revise"], { input, ...options });
  }

  refresh(actionId: string, options: Abortable = {}): Promise<api.Prepared> {
    return this.#post(["actions", actionId, "refresh"], options);
  }

  undo(actionId: string, options: Abortable = {}): Promise<api.Prepared> {
    return this.#post(["actions", actionId, "undo"], options);
  }

  /** Records whether an `outcome_unknown` turned out to have written, and gives the history. */
  async recordFinding(
    actionId: string,
    finding: Options<{ written: boolean; note?: string }>,
  ): Promise<api.HistoryEntry[]> {
    return (await this.#post<{ entries: api.HistoryEntry[] }>(["actions", actionId, "finding"], finding)).entries;
  }

  me(options: Abortable = {}): Promise<api.Identity> {
    return this.#get(["me"], options);
  }

  // Policies

  async policies(options: Abortable = {}): Promise<api.AgentPolicy[]> {
    return (await this.#get<{ policies: api.AgentPolicy[] }>(["agents"], options)).policies;
  }

  getPolicy(agentId: string, options: Abortable = {}): Promise<api.AgentPolicy> {
    return this.#get(["agents", agentId, "mutation-policy"], options);
  }

  async policyHistory(agentId: string, options: Abortable = {}): Promise<api.PolicyChange[]> {
    const path = ["agents", agentId, "mutation-policy", "history"];
    return (await this.#get<{ entries: api.PolicyChange[] }>(path, options)).entries;
  }

  setPolicy(agentId: string, request: Options<api.PolicyRequest>): Promise<api.AgentPolicy> {
    return this.#post(["agents", agentId, "mutation-policy"], request);
  }

  clearPolicy(agentId: string, { signal, ...query }: Options<{ ifRevision?: number }> = {}): Promise<api.AgentPolicy> {
    return this.#gate.json("DELETE", ["agents", agentId, "mutation-policy"], { query, signal });
  }

  // The steps of a runtime tool. `finish` and `work` take them for you.

  /** Waits a while for approved actions that nobody has claimed, and gives the oldest. */
  async claimable(
    query: Options<{ tools?: string[]; except?: string[]; waitSeconds?: number }> = {},
  ): Promise<Action[]> {
    const lists = { tools: query.tools?.join(), except: query.except?.join() || undefined };
    return (await this.#get<api.ActionPage>(["claimable"], { ...query, ...lists })).actions;
  }

  claim(actionId: string, claim: Options<{ claimId: string; versions?: api.RecordVersion[] }>): Promise<api.Claim> {
    return this.#post(["actions", actionId, "claim"], claim);
  }

  renew(actionId: string, claim: Options<{ claimId: string }>): Promise<void> {
    return this.#post(["actions", actionId, "renew"], claim);
  }

  async report(
    actionId: string,
    report: Options<{ claimId: string } & ({ output: unknown } | { error: api.Failure })>,
  ): Promise<Outcome> {
    return withWritten(await this.#post(["actions", actionId, "report"], report));
  }

  #get<T>(path: string[], options: Abortable | Input): Promise<T> {
    const { signal, ...query } = options as Abortable;
    return this.#gate.json("GET", path, { query, signal });
  }

  #post<T>(path: string[], options: Abortable | Input, query?: object): Promise<T> {
    const { signal, ...body } = options as Abortable;
    return this.#gate.json("POST", path, { body, query, signal });
  }

  #poll<T>(path: string[], deadline: number, { signal, ...query }: Options<{ untilClaimable?: boolean }>): Promise<T> {
    const left = Math.max(0, deadline - now());
    const waitSeconds = Math.ceil(Math.min(left, LONG_POLL_SECONDS));
    const patience = Math.min(left, PATIENCE_SECONDS);
    return this.#gate.json("GET", path, { query: { waitSeconds, ...query }, patience, signal });
  }
}
