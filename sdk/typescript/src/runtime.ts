// Running a function in this process once it is approved: claim, renew and report.

import type { Client } from "./client.ts";
import { now, PATIENCE_SECONDS, patiently, RETRY_SECONDS, sleep } from "./connection.ts";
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

/** What is found just before a claim. */
interface Check {
  versions: RecordVersion[];
  /** A second preview, which must agree with the card. */
  preview?: Preview;
  /** Why the function must not run. */
  refusal?: Failure;
}

/** For a preview that throws while someone waits. */
const CHECK_TRIES = 3;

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
  const ran = await runIfGranted(gate, tool, action, await checkOrRefuse(tool, action, signal));
  return ran ?? gate.wait(action.id, { timeoutSeconds: deadline - now(), signal });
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
export function runIfGranted<Input>(
  gate: Client,
  tool: RuntimeTool<Input>,
  action: Action,
  found: Check,
  onError = log,
) {
  return underClaim(gate, action.id, found.versions, (claim) => run(tool, claim, found, onError), onError);
}

/** Ends an approved action without running it. */
export function refuse(gate: Client, action: Action, why: Failure) {
  return underClaim(gate, action.id, shownVersions(action), async () => failure(why), log);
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

function shownVersions({ records }: Action): RecordVersion[] {
  return records.flatMap(({ recordId, recordVersion: version }) => (version == null ? [] : [{ recordId, version }]));
}

const isRevised = (action: Action) => Boolean(action.origin?.inputChanges.length);

const nameOf = (error: unknown) => (error instanceof Error ? error.name : typeof error);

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

/** Reads the records' versions, and previews the input again. It throws what may pass, such as an outage. */
export async function check<Input>(tool: RuntimeTool<Input>, action: Action): Promise<Check> {
  const shown = shownVersions(action);
  const needsPreview = tool.preview && (isRevised(action) || !tool.versions);
  // Only the claim has a bound input whole, so it is previewed only if the gate needs versions to grant that.
  if (!shown.length && (!needsPreview || action.bindings.length)) return { versions: [] };
  let input;
  try {
    input = await parsed(tool, action.input);
  } catch (error) {
    return { versions: shown, refusal: error as CountersignError };
  }
  // A record that is gone has no version, which makes it stale.
  const versionsIn = (current: Map<string, string | null | undefined>) =>
    shown.map(({ recordId }) => ({ recordId, version: current.get(recordId) ?? null }));
  try {
    const preview = needsPreview ? await tool.preview?.(input, callOf(action)) : undefined;
    const current =
      tool.versions && shown.length
        ? new Map(Object.entries(await tool.versions(input, callOf(action))))
        : new Map(preview?.records?.map((record) => [record.recordId, record.recordVersion]));
    return { versions: versionsIn(current), preview };
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    // It could be previewed then and can't be now, so what the person saw no longer holds.
    return { versions: versionsIn(new Map()), refusal: error };
  }
}

/** Nobody may come back for the action, so a check that keeps failing must end it, and say that nothing was written. */
async function checkOrRefuse<Input>(tool: RuntimeTool<Input>, action: Action, signal?: AbortSignal): Promise<Check> {
  for (let tries = 1; ; tries++) {
    try {
      return await check(tool, action);
    } catch (error) {
      log(error);
      const refusal = { code: "provider_error", message: `the tool's preview threw ${nameOf(error)}` };
      if (tries === CHECK_TRIES) return { versions: shownVersions(action), refusal };
    }
    await sleep(RETRY_SECONDS, signal);
  }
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

async function run<Input>(
  tool: RuntimeTool<Input>,
  claim: Claim,
  found: Check,
  onError: (error: unknown) => void,
): Promise<Report> {
  const { pendingAction: action, recordIds = [] } = claim;
  if (found.refusal) return failure(found.refusal);
  let hasBegun = false;
  try {
    const input = await parsed(tool, claim.input).catch((error: Error) => {
      throw new ToolError("invalid_input", error.message);
    });
    if (found.preview) {
      checkRecords(found.preview, action, recordIds);
      checkValues(found.preview, action, recordIds);
    }
    hasBegun = true;
    const call = { ...callOf(action), recordIds, idempotencyKey: claim.idempotencyKey! };
    return { output: asJson(await tool.run(input, call)) };
  } catch (error) {
    if (error instanceof ToolError) return failure(error);
    // The error's text may hold secrets, so it goes to the log and not to the model.
    onError(error);
    return hasBegun
      ? failure({ code: "outcome_unknown", message: `the tool threw ${nameOf(error)}` })
      : failure({ code: "provider_error", message: `checking the tool's preview threw ${nameOf(error)}` });
  }
}

/** The gate compares only the versions that it showed. A record without one is new, and its id may differ each time. */
function checkRecords({ records = [] }: Preview, action: Action, writable: string[]) {
  const compared = new Set(shownVersions(action).map(({ recordId }) => recordId));
  const mayWrite = new Set(writable);
  const keepsToClaim = action.skipsRecords && !isRevised(action);
  for (const { recordId, recordVersion } of records) {
    if (recordVersion == null || compared.has(recordId) || (keepsToClaim && !mayWrite.has(recordId))) continue;
    throw new ToolError(
      "diff_mismatch",
      `the call now changes record ${recordId}, which the card didn't show as existing`,
    );
  }
}

/** A revised card is only the gate's guess at a preview. One that only creates may hold times and random values. */
function checkValues({ records = [] }: Preview, action: Action, writable: string[]) {
  if (!isRevised(action) && (action.skipsRecords || !shownVersions(action).length)) return;
  const shownById = new Map(action.records.map((record) => [record.recordId, record]));
  const mayWrite = new Set(writable);
  for (const { recordId, fieldDiff = [] } of records) {
    const shown = shownById.get(recordId);
    if (!shown || !mayWrite.has(recordId)) continue;
    for (const { field, after } of fieldDiff) {
      const promised = shown.fieldDiff?.filter((diff) => diff.field === field) ?? [];
      if (promised.length && !promised.some((diff) => sameJson(diff.after, after))) {
        throw new ToolError("diff_mismatch", `the call now gives ${field} another value than the card showed`);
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
