// What the model reads of earlier calls. The messages may lack a result, or hold one that is no longer true.

import type { ModelMessage, ToolResultPart } from "ai";

import { log } from "../errors.ts";
import { deny, isStillDeniable } from "./denials.ts";
import { type PastCall, storedOutput, withResults } from "./history.ts";
import type { Prompt } from "./middleware.ts";
import {
  cardLost,
  forModel,
  type GatedResult,
  isGatedResult,
  mayChange,
  resultOf,
  settled,
  unknown,
} from "./result.ts";
import { resume, type Scope, writesIn } from "./resuming.ts";
import { validated } from "./schemas.ts";

export interface Step {
  messages: ModelMessage[];
  toolsContext?: unknown;
}

type Output = ToolResultPart["output"];
type Denied = Extract<Output, { type: "execution-denied" }>;

/** An earlier call isn't worth holding the chat up for an outage. */
const LOOK_SECONDS = 5;

/** How a call stands, once a denial that the gate has yet to hear of has been carried there. */
async function look(scope: Scope, { callId }: PastCall, denial?: Denied): Promise<GatedResult | undefined> {
  if (callId === undefined) return undefined;
  const { gate, conversationId } = scope;
  const signal = AbortSignal.timeout(LOOK_SECONDS * 1000);
  const action = await gate.find(conversationId, callId, { signal });
  if (!action) return undefined;
  const isDenying = denial && (await isStillDeniable(gate, action, signal));
  const denied = isDenying ? await deny(scope, { callId, reason: denial.reason }, signal) : undefined;
  return resultOf(denied ?? (await gate.wait(action.id, { timeoutSeconds: 0, signal })));
}

function denialOf(call: PastCall): Denied | undefined {
  const stored = storedOutput(call);
  if (stored?.type === "execution-denied") return stored;
  // A page stores a denial as an error.
  const isDenied = call.answer?.approved === false && (!stored || stored.type === "error-text");
  return isDenied ? { type: "execution-denied", reason: call.answer?.reason } : undefined;
}

const asText = ({ modelMessage }: GatedResult): Output => ({ type: "text", value: modelMessage });

/**
 * Gives each write a true result. The AI SDK resumes only from answers in the last message, and throws on a call that
 * has no result. It carries these messages on to the run's later steps, but stores none, so every request asks again.
 */
export async function withTrueResults(scope: Scope, { messages, toolsContext }: Step) {
  const calls = writesIn(scope, messages);

  function told({ toolCallId, toolName, input }: PastCall, output: GatedResult) {
    return forModel(scope.writes.get(toolName)?.tool)({ toolCallId, input, output });
  }

  /** For a call that a new message passed over. */
  async function run(call: PastCall) {
    const { toolCallId, toolName } = call;
    const { contextSchema } = scope.writes.get(toolName)!.tool;
    const context = await validated(contextSchema, (toolsContext as Record<string, unknown>)?.[toolName]);
    return resume(scope, call, calls, { toolCallId, messages, context });
  }

  async function denied(call: PastCall): Promise<Output> {
    const denial = denialOf(call)!;
    // A new one is left to `withDenialsCarried`.
    const truth = call.isOld ? await look(scope, call, denial).catch(unknown) : undefined;
    return truth ? asText(truth) : denial;
  }

  async function current(call: PastCall): Promise<Output> {
    let stored = storedOutput(call);
    if (!stored) return told(call, (await look(scope, call).catch(unknown)) ?? cardLost());
    // `convertToModelMessages` leaves a result whole if it wasn't given the tool.
    if (stored.type === "json" && isGatedResult(stored.value)) stored = await told(call, stored.value);
    // An error of the AI SDK's would invite the model to call again.
    const ifAway: (error: unknown) => GatedResult | void = stored.type === "error-text" ? unknown : log;
    const truth = mayChange(stored) ? await look(scope, call).catch(ifAway) : undefined;
    return truth ? told(call, truth) : stored;
  }

  const outputs = new Map<PastCall, Output>();
  const settle = (some: PastCall[], outputOf: (call: PastCall) => Promise<Output>) =>
    Promise.all(some.map(async (call) => outputs.set(call, await outputOf(call))));

  // In this order, as a denial ends the rest of its batch, and a batch's calls run one by one.
  await settle(calls.filter(denialOf), denied);
  for (const call of calls) {
    const { isOld } = call.answer ?? call;
    if (outputs.has(call) || isOld || storedOutput(call) || !scope.writes.has(call.toolName)) continue;
    outputs.set(call, await told(call, await run(call).catch(unknown)));
  }
  await settle(
    calls.filter((call) => !outputs.has(call)),
    current,
  );
  return { messages: withResults(messages, new Map(calls.map((call) => [call, settled(outputs.get(call)!)]))) };
}

/**
 * The AI SDK calls no tool for a denial, and keeps its own word for it, though it may have come too late.
 * So this carries each new one to the gate. That can take long, and only here is the run's signal at hand.
 */
export async function withDenialsCarried(scope: Scope, prompt: Prompt, signal?: AbortSignal): Promise<Prompt> {
  const outputs = new Map<PastCall, Output>();
  async function carry(call: PastCall) {
    const [{ callId }, denial] = [call, denialOf(call)];
    if (call.isOld || !denial) return;
    if (callId === undefined) return outputs.set(call, asText(cardLost()));
    const truth = await deny(scope, { callId, reason: denial.reason }, signal).then(
      (outcome) => outcome && resultOf(outcome),
      unknown,
    );
    if (truth) outputs.set(call, asText(truth));
  }
  await Promise.all(writesIn(scope, prompt).map(carry));
  return withResults(prompt, outputs);
}
