// One model turn's writes become one action, or one batch.

import type { Card } from "../card.ts";
import type { Client } from "../client.ts";
import { patiently } from "../connection.ts";
import { CountersignError } from "../errors.ts";
import { isObject, parse, sameJson, stringify } from "../json.ts";
import { parsed, type RuntimeTool, unstagedCall } from "../runtime.ts";
import type { BatchCall, QueueMode, Requester } from "../types.ts";

export interface Conversation {
  /** A client with the agent's token for this user. */
  gate: Client;
  conversationId: string;
  /** Kept with each action, and given to its function. */
  metadata?: Record<string, unknown>;
  queueMode?: QueueMode;
}

export interface Write {
  toolCallId: string;
  /** At the gate. */
  toolName: string;
  /** The model's own text, in which no number has been rounded yet. */
  input: string;
  runtime?: RuntimeTool;
}

/** Short, as a user is waiting, and a refusal loses nothing. */
const PATIENCE_SECONDS = 5;

/** Stages all of the writes or none, and gives their cards in order. */
export async function stageTurn(conversation: Conversation, writes: Write[], signal?: AbortSignal): Promise<Card[]> {
  const { gate, conversationId, queueMode } = conversation;
  let asked: Promise<Requester> | undefined;
  const requester = () => (asked ??= patiently(PATIENCE_SECONDS, () => gate.requester({ signal }), signal));
  const calls = await Promise.all(writes.map((write) => asCall(conversation, write, requester, signal)));
  const request = { conversationId, queueMode, writeGate: "per-write", signal } as const;
  if (calls.length === 1) {
    const call = calls[0]!;
    const { pendingAction } = await patiently(PATIENCE_SECONDS, () => gate.prepare({ ...call, ...request }), signal);
    const { id: actionId, batchId = null, approvalUrl } = pendingAction;
    return [{ callId: call.callId, actionId, batchId, approvalUrl }];
  }
  const { batch } = await patiently(PATIENCE_SECONDS, () => gate.prepareBatch({ calls, ...request }), signal);
  const { id: batchId, approvalUrl } = batch;
  return calls.map(({ callId }, position) => ({ callId, actionId: batch.actions[position]!.id, batchId, approvalUrl }));
}

export function inputOf(text: string): Record<string, unknown> {
  let input;
  try {
    input = parse(text.trim() || "{}");
  } catch {
    // Refused below.
  }
  if (isObject(input)) return input;
  const modelMessage =
    "The request was refused (invalid_input): the input must be a JSON object. Fix this and call again.";
  throw new CountersignError("invalid_input", "the input must be a JSON object", { modelMessage });
}

async function asCall(
  conversation: Conversation,
  write: Write,
  requester: () => Promise<Requester>,
  signal?: AbortSignal,
): Promise<BatchCall> {
  const { conversationId, metadata } = conversation;
  const { toolCallId, toolName, runtime } = write;
  const input = inputOf(write.input);
  const callId = (await isFree(conversation, toolCallId, signal)) ? toolCallId : crypto.randomUUID();
  if (!runtime) return { callId, toolName, input, metadata };
  const value = await parsed(runtime, input);
  const ids = { conversationId, callId, metadata };
  const preview = await runtime.preview?.(value, unstagedCall(toolName, await requester(), ids));
  return { callId, toolName, input: (await asFinalInput(runtime, value)) ?? input, metadata, preview };
}

/** Some models use one id in every turn, and the gate would answer with the old action. Others' ids are too long for it. */
async function isFree({ gate, conversationId }: Conversation, callId: string, signal?: AbortSignal) {
  if (!/^[!-~]{1,128}$/.test(callId)) return false;
  return !(await patiently(PATIENCE_SECONDS, () => gate.find(conversationId, callId, { signal }), signal));
}

/** The schema's output shows the person its defaults too. It is staged unless a second parse would change it. */
async function asFinalInput(runtime: RuntimeTool, value: unknown) {
  try {
    const json = parse(stringify(value));
    return isObject(json) && sameJson(await parsed(runtime, json), value) && isPlain(value) ? json : undefined;
  } catch {
    return undefined;
  }
}

/** A Map or a class may hold more than its JSON shows. */
function isPlain(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return typeof value !== "function";
  const isLiteral = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  return isLiteral && Object.values(value).every(isPlain);
}
