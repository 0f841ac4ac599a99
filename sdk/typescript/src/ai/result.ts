// What a gated call gives the app, and what the model reads of it.

import type { Tool, ToolResultPart } from "ai";

import { CountersignError, log, ToolError } from "../errors.ts";
import { isObject, withoutBigints } from "../json.ts";
import type { Outcome, Status } from "../types.ts";
import { validated } from "./schemas.ts";

export interface GatedResult<Output = unknown> {
  written: boolean;
  /** The action's, or `refused` if none was staged, or `unknown` if the gate couldn't be asked. */
  status: Status | "refused" | "unknown";
  /** Why it failed, was refused or is unknown. After `outcome_unknown` it may have been written. */
  code?: string;
  /** The action's last version. */
  actionId?: string;
  modelMessage: string;
  /** Once it is written: the input as it was approved, which a person may have revised. */
  input?: unknown;
  /** The tool's own, once it is written. It has been through JSON, in which an integer beyond 2^53 became a string. */
  output?: Output;
}

type ToModelOutput = NonNullable<Tool["toModelOutput"]>;
type ModelOutput = ToolResultPart["output"];

export function isGatedResult(value: unknown): value is GatedResult {
  return isObject(value) && typeof value.written === "boolean" && typeof value.modelMessage === "string";
}

export function resultOf({ written, pendingAction, modelMessage }: Outcome): GatedResult {
  const { id: actionId, status, input, executionResult } = pendingAction;
  const { output, error } = executionResult ?? {};
  const result = { written, status, actionId, modelMessage };
  if (!written) return error ? { ...result, code: error.code } : result;
  return { ...result, input: withoutBigints(input), ...(output != null && { output: withoutBigints(output) }) };
}

function refused(code: string, modelMessage: string): GatedResult {
  return { written: false, status: "refused", code, modelMessage };
}

export const neverStaged = () =>
  refused(
    "pending_action_not_found",
    "This call never reached the gate, so nobody approved it and nothing was written. Call again if it is still wanted.",
  );

export function refusal(error: unknown): GatedResult {
  if (error instanceof CountersignError) return refused(error.code, error.modelMessage);
  if (error instanceof ToolError)
    return refused(error.code, `The request was refused (${error.code}): ${error.message}`);
  // The error's text may hold secrets, so it goes to the log and not to the model.
  log(error);
  return refused("provider_error", "The request failed in the app, and nothing was written. Tell the user.");
}

/** The call may have been staged and approved, so this must not say that nothing was written. */
export function unknown(error: unknown): GatedResult {
  log(error);
  const code = error instanceof CountersignError ? error.code : "internal";
  const modelMessage = `The outcome of this call couldn't be learned (${code}). It may still be written if it is approved. Don't call again; tell the user to check.`;
  return { written: false, status: "unknown", code, modelMessage };
}

export const cardLost = () =>
  unknown(new Error("the messages have lost this call's card, which is in its providerOptions"));

/** Messages keep only a result's text, so one that a later decision could overtake carries this. */
const UNSETTLED = { countersign: { unsettled: true } };

/** A gated tool gives no error of its own, so one says only that the AI SDK stopped waiting. */
export function mayChange(output: ModelOutput): boolean {
  return output.type === "text" ? Boolean(output.providerOptions?.countersign) : output.type === "error-text";
}

/** As the model gets it, and with nothing more to ask in this run. */
export function settled(output: ModelOutput): ModelOutput {
  return output.type === "text" && mayChange(output) ? { type: "text", value: output.value } : output;
}

/** The output as the tool itself would put it. Undefined if it can't, since its hook may be there to hide something. */
async function ownOutput(tool: Tool | undefined, call: Parameters<ToModelOutput>[0]): Promise<ModelOutput | undefined> {
  if (!tool) return undefined;
  if (!tool.toModelOutput)
    return { type: typeof call.output === "string" ? "text" : "json", value: call.output ?? null };
  // The write itself may be why its input no longer passes.
  const input = await validated(tool.inputSchema, structuredClone(call.input)).catch(() => call.input);
  try {
    return await tool.toModelOutput({ ...call, input });
  } catch (error) {
    return void log(error);
  }
}

/** The gate's message, and then the tool's output. */
export function forModel(tool: Tool | undefined): ToModelOutput {
  return async (call) => {
    // A stored chat may hold results from before the tool was gated.
    if (!isGatedResult(call.output)) return (await ownOutput(tool, call)) ?? { type: "text", value: "It has run." };
    const { written, status, modelMessage, input = call.input, output } = call.output;
    if (!written && status !== "refused") return { type: "text", value: modelMessage, providerOptions: UNSETTLED };
    const own = output === undefined ? undefined : await ownOutput(tool, { ...call, input, output });
    if (!own || !("value" in own)) return { type: "text", value: modelMessage };
    if (own.type === "content") return { ...own, value: [{ type: "text", text: modelMessage }, ...own.value] };
    const text = typeof own.value === "string" ? own.value : JSON.stringify(own.value);
    return { type: "text", value: `${modelMessage}\nOutput: ${text}` };
  };
}
