// Running a function in this process once it is approved: claim, renew and report.

import type { Client } from "./client.ts";
import { now, PATIENCE_SECONDS, patiently } from "./connection.ts";
import { CountersignError, hasCode, log, ToolError } from "./errors.ts";
import { parse, sameJson, stringify } from "./json.ts";
import type { Action, Claim, Failure, Outcome, Prepared, PrepareRequest, Preview } from "./types.ts";
import type { Abortable, RecordChange, RecordVersion, Requester, WaitOptions } from "./types.ts";

type Awaitable<T> = T | PromiseLike<T>;

/** Whom a function runs for, and what it may write. */
export interface Call {
  actionId: string;
  toolName: string;
  tenantId: string;
  organizationId: string | null;
  /** Who asked for it, whoever approved it and whichever process runs it. */
  userId: string;
  conversationId: string | null;
  callId: string | null;
  metadata: Record<string, unknown>;
  /** As the card showed them, with their versions. */
  records: RecordChange[];
  /** The records that may be written. With `skips_records`, those that are unticked or stale are missing. */
  recordIds: string[];
  /** To pass to whatever the function calls, so that that too can drop a repeat. */
  idempotencyKey: string;
}

/** What a preview knows of its call, which may not be staged yet. */
export type PreviewCall = Omit<Call, "actionId" | "records" | "recordIds" | "idempotencyKey">;

/** A function behind the gate. Its methods throw a `ToolError` to say that nothing was written, and why. */
export interface RuntimeTool<Input = unknown> {
  /** As the gate's configuration declares it. */
  name: string;
  /** Checks the JSON input, which a person may have revised, and gives what the other methods take. */
  parse?(input: unknown): Awaitable<Input>;
  /** What the card shows. */
  preview?(input: Input, call: PreviewCall): Awaitable<Preview>;
  /** The previewed records' current versions, by record id. Without it, they come from a second preview. */
  versions?(input: Input, call: PreviewCall): Awaitable<Record<string, string | null | undefined>>;
  run(input: Input, call: Call): unknown;
}

type Report = { output: unknown } | { error: Failure };

/** Previews a call and stages it. `finish` or a worker runs it. */
export async function stage<Input>(
  gate: Client,
  tool: RuntimeTool<Input>,
  request: Omit<PrepareRequest, "toolName" | "preview"> & Abortable,
): Promise<Prepared> {
  const { conversationId, callId, signal } = request;
  const input = await parsed(tool, parse(stringify(request.input)));
  let preview;
  try {
    preview = await tool.preview?.(input, unstagedCall(tool.name, await gate.requester({ signal }), request));
  } catch (error) {
    // A replayed call needs no preview, and its own write may be why there can't be one.
    if (!(conversationId && callId && (await gate.find(conversationId, callId, { signal })))) throw error;
  }
  return gate.prepare({ ...request, toolName: tool.name, preview });
}

/**
 * Waits for the action's end, and runs the function if it is approved and no other process has claimed it.
 * The time-out and the signal end the waiting, and never a function that has begun or its report.
 */
export async function finish<Input>(
  gate: Client,
  tool: RuntimeTool<Input>,
  actionId: string,
  { timeoutSeconds = Infinity, signal }: WaitOptions = {},
): Promise<Outcome> {
  const deadline = now() + timeoutSeconds;
  const outcome = await gate.wait(actionId, { untilClaimable: true, timeoutSeconds, signal });
  const action = outcome.pendingAction;
  if (action.toolName !== tool.name) {
    throw new TypeError(`action ${action.id} is a call of ${action.toolName}, not of ${tool.name}`);
  }
  if (!action.claimable) return outcome;
  return (await runIfGranted(gate, tool, action)) ?? gate.wait(action.id, { timeoutSeconds: deadline - now(), signal });
}

/** What a preview is told of a call that has no action yet. */
export function unstagedCall(
  toolName: string,
  { tenantId, organizationId = null, userId }: Requester,
  { conversationId = null, callId = null, metadata }: Pick<PrepareRequest, "conversationId" | "callId" | "metadata">,
): PreviewCall {
  return { toolName, tenantId, organizationId, userId, conversationId, callId, metadata: metadata ?? {} };
}

/** Undefined if another process has the action. */
export async function runIfGranted<Input>(gate: Client, tool: RuntimeTool<Input>, action: Action, onError = log) {
  let versions;
  try {
    versions = await currentVersions(tool, action);
  } catch (error) {
    if (error instanceof CountersignError && error.code === "invalid_input") return refuse(gate, action, error);
    // Another process may have run the action meanwhile, and removed what was to be read.
    if ((await gate.get(action.id)).claimable) throw error;
    return undefined;
  }
  return underClaim(gate, action.id, versions, (claim) => run(tool, claim, onError), onError);
}

/** Ends an approved action without running it. */
export function refuse(gate: Client, action: Action, why: Failure) {
  const unchanged = versioned(action.records).map(({ recordId, recordVersion }) => ({
    recordId,
    version: recordVersion,
  }));
  return underClaim(gate, action.id, unchanged, async () => failure(why), log);
}

export async function parsed<Input>(tool: RuntimeTool<Input>, input: unknown): Promise<Input> {
  try {
    return tool.parse ? await tool.parse(input) : (input as Input);
  } catch (cause) {
    const message = cause instanceof Error ? cause.message : String(cause);
    const modelMessage = `The request was refused (invalid_input): ${message}. Fix this and call again.`;
    throw new CountersignError("invalid_input", message, { modelMessage, cause });
  }
}

const versioned = (records: RecordChange[] = []) => records.filter((record) => record.recordVersion != null);

function callOf(action: Action) {
  return {
    actionId: action.id,
    toolName: action.toolName,
    tenantId: action.tenantId,
    organizationId: action.organizationId ?? null,
    userId: action.createdByUserId,
    conversationId: action.conversationId ?? null,
    callId: action.callId ?? null,
    metadata: action.metadata ?? {},
    records: action.records,
  };
}

/** Of each record that was previewed with one. A record that is gone has none, which makes it stale. */
async function currentVersions<Input>(tool: RuntimeTool<Input>, action: Action): Promise<RecordVersion[]> {
  const records = versioned(action.records);
  if (!records.length) return [];
  const input = await parsed(tool, action.input);
  let current = new Map<string, string | null | undefined>();
  try {
    if (tool.versions) {
      current = new Map(Object.entries(await tool.versions(input, callOf(action))));
    } else {
      const preview = await tool.preview?.(input, callOf(action));
      current = new Map(preview?.records?.map((record) => [record.recordId, record.recordVersion]));
    }
  } catch (error) {
    // It could be previewed then and can't be now, so what the person saw no longer holds.
    if (!(error instanceof ToolError)) throw error;
  }
  return records.map(({ recordId }) => ({ recordId, version: current.get(recordId) ?? null }));
}

async function underClaim(
  gate: Client,
  actionId: string,
  versions: RecordVersion[],
  act: (claim: Claim) => Promise<Report>,
  onError: (error: unknown) => void,
): Promise<Outcome | undefined> {
  const claimId = crypto.randomUUID();
  const claim = await patiently(PATIENCE_SECONDS, () => gate.claim(actionId, { claimId, versions }));
  if (!claim.granted) {
    // The claim itself may have ended it, as when a record is stale.
    const { pendingAction, modelMessage } = claim;
    const outcome = {
      ok: false,
      written: false,
      pendingAction,
      modelMessage,
      mutationResult: pendingAction.executionResult,
    };
    return pendingAction.status === "failed" ? outcome : undefined;
  }
  const report = (result: Report) => patiently(PATIENCE_SECONDS, () => gate.report(actionId, { claimId, ...result }));
  let isReporting = false;
  // The function goes on if this fails: even after a lost lease, its result belongs in the history.
  const renew = () => void gate.renew(actionId, { claimId }).catch((error) => isReporting || onError(error));
  const renewing = setInterval(renew, (claim.leaseSeconds * 1000) / 3);
  try {
    const result = await act(claim);
    isReporting = true;
    try {
      return await report(result);
    } catch (error) {
      if (!hasCode(error, "limit_exceeded", "invalid_input", "invalid_request")) throw error;
      if ("error" in result) return await report({ error: { ...result.error, code: "provider_error" } });
      return await report({ output: `The tool ran, but its output couldn't be kept (${error.code}).` });
    }
  } finally {
    clearInterval(renewing);
  }
}

async function run<Input>(tool: RuntimeTool<Input>, claim: Claim, onError: (error: unknown) => void): Promise<Report> {
  const action = claim.pendingAction;
  let hasBegun = false;
  try {
    const input = await parsed(tool, claim.input).catch((error: Error) => {
      throw new ToolError("invalid_input", error.message);
    });
    if (action.origin?.inputChanges.length && tool.preview) {
      checkAgainstCard(await tool.preview(input, callOf(action)), action.records, claim.recordIds ?? []);
    }
    hasBegun = true;
    const call = { ...callOf(action), recordIds: claim.recordIds ?? [], idempotencyKey: claim.idempotencyKey! };
    return { output: asJson(await tool.run(input, call)) };
  } catch (error) {
    if (error instanceof ToolError) return failure(error);
    // The error's text may hold secrets, so it goes to the log and not to the model.
    onError(error);
    const thrown = error instanceof Error ? error.name : typeof error;
    return hasBegun
      ? failure({ code: "outcome_unknown", message: `the tool threw ${thrown}` })
      : failure({ code: "provider_error", message: `the tool's preview threw ${thrown}` });
  }
}

/** The gate can't run a preview, so the card of a revised action is its guess at one. */
function checkAgainstCard(preview: Preview, card: RecordChange[], writable: string[]) {
  const shownById = new Map(card.map((record) => [record.recordId, record]));
  const mayWrite = new Set(writable);
  for (const { recordId, recordVersion, fieldDiff = [] } of preview.records ?? []) {
    const shown = shownById.get(recordId);
    if (!shown && recordVersion != null) {
      throw new ToolError("diff_mismatch", `the revised input writes record ${recordId}, which the card didn't show`);
    }
    if (!shown || !mayWrite.has(recordId)) continue;
    for (const { field, after } of fieldDiff) {
      if (shown.fieldDiff?.some((diff) => diff.field === field && !sameJson(diff.after, after))) {
        throw new ToolError("diff_mismatch", `the revised input gives ${field} another value than the card showed`);
      }
    }
  }
}

function failure({ code, message }: Failure): Report {
  return { error: { code, message: message.slice(0, 1000).toWellFormed().replaceAll("\0", "") } };
}

/** The write has happened, so no output may keep it from being reported. */
function asJson(output: unknown): unknown {
  try {
    return parse(stringify(output ?? null));
  } catch {
    return "The tool ran, but its output isn't JSON.";
  }
}
