// What a gated call gives the app, and what the model reads of it.

import type { Tool } from "ai";

import { CountersignError, log, ToolError } from "../errors.ts";
import { isObject, withoutBigints } from "../json.ts";
import type { Outcome, Status } from "../types.ts";

export interface GatedResult<Output = unknown> {
  written: boolean;
  /** The action's, or `refused` if none was staged, or `unknown` if the gate couldn't be asked. */
  status: Status | "refused" | "unknown";
  /** The action's last version. */
  actionId?: string;
  modelMessage: string;
  /** The tool's own, once it is written. It has been through JSON, in which an integer beyond 2^53 became a string. */
  output?: Output;
}

type ToModelOutput = NonNullable<Tool["toModelOutput"]>;

export function resultOf({ written, pendingAction, modelMessage }: Outcome): GatedResult {
  const output = pendingAction.executionResult?.output;
  const result = { written, status: pendingAction.status, actionId: pendingAction.id, modelMessage };
  return written && output != null ? { ...result, output: withoutBigints(output) } : result;
}

export function refused(modelMessage: string): GatedResult {
  return { written: false, status: "refused", modelMessage };
}

export function refusal(error: unknown): GatedResult {
  if (error instanceof CountersignError) return refused(error.modelMessage);
  if (error instanceof ToolError) return refused(`The request was refused (${error.code}): ${error.message}`);
  // The error's text may hold secrets, so it goes to the log and not to the model.
  log(error);
  return refused("The request failed in the app, and nothing was written. Tell the user.");
}

/** The call may have been staged and approved, so this must not say that nothing was written. */
export function unknown(error: unknown): GatedResult {
  log(error);
  const cause = error instanceof CountersignError ? ` (${error.code})` : "";
  const modelMessage = `The outcome of this call couldn't be learned${cause}. It may still be written if it is approved. Don't call again; tell the user to check.`;
  return { written: false, status: "unknown", modelMessage };
}

/** The gate's message, and then the output as the tool itself would put it. */
export function forModel(tool: Tool): ToModelOutput {
  return async (call) => {
    // A stored chat may hold results from before the tool was gated.
    const isGated = isObject(call.output) && typeof call.output.modelMessage === "string";
    const { modelMessage, output } = (isGated ? call.output : { modelMessage: "", output: call.output }) as GatedResult;
    if (output === undefined) return { type: "text", value: modelMessage };
    let own;
    try {
      own = await tool.toModelOutput?.({ ...call, output });
    } catch (error) {
      log(error);
    }
    if (own?.type === "content") {
      return isGated ? { ...own, value: [{ type: "text", text: modelMessage }, ...own.value] } : own;
    }
    const value = own && "value" in own ? own.value : output;
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return { type: "text", value: isGated ? `${modelMessage}\nOutput: ${text}` : text };
  };
}
