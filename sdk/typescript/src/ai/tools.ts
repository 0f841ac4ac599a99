// Between the AI SDK's tools and the gate's.

import { type InferToolInput, jsonSchema, type Tool, type ToolExecutionOptions, type ToolSet } from "ai";

import type { Client } from "../client.ts";
import { withoutBigints } from "../json.ts";
import type { Call, RuntimeTool } from "../runtime.ts";
import type { Abortable, ToolInfo } from "../types.ts";
import { refusal } from "./result.ts";
import { validated } from "./schemas.ts";

type Settings<Input> = Partial<Pick<RuntimeTool<Input>, "name" | "preview" | "versions">>;

/** For each tool that needs one: its preview or its name at the gate, or `false` to let it run with no approval. */
export type Gating<TOOLS extends ToolSet> = { [NAME in keyof TOOLS]?: false | Settings<InferToolInput<TOOLS[NAME]>> };

export type ExecuteOptions = ToolExecutionOptions<unknown>;

const INFO = Symbol.for("countersign.tool");
const CALL = Symbol.for("countersign.call");

/** What the gate lists for one of its own tools. */
export const infoOf = (tool: Tool) => (tool as { [INFO]?: ToolInfo })[INFO];

/** Model APIs take no dots in a tool's name. */
export function byModelName<T>(named: [string, T][]): Map<string, T> {
  const renamed = new Map<string, T>();
  for (const [name, value] of named) {
    const modelName = name.replaceAll(".", "_");
    if (renamed.has(modelName)) throw new TypeError(`two tools would be named ${modelName} for the model`);
    renamed.set(modelName, value);
  }
  return renamed;
}

/** A module may name a tool as no model API would. A hash keeps such names apart, and the end has the verb. */
function portable(name: string): string {
  if (/^[A-Za-z_][\w.-]{0,63}$/.test(name)) return name;
  const hash = [...name].reduce((sum, letter) => (Math.imul(sum, 31) + letter.codePointAt(0)!) >>> 0, 0);
  return `_${hash.toString(36)}_${name.replace(/[^\w-]/g, "_").slice(-55)}`;
}

/** The tools that the gate runs itself for this agent. The writes among them only work through `gated`. */
export async function gateTools(gate: Client, options: Abortable = {}): Promise<ToolSet> {
  const own = (await gate.tools(options)).filter((info) => !info.runsInRuntime);
  const asTool = (info: ToolInfo) => ({
    [INFO]: info,
    description: info.description,
    inputSchema: jsonSchema<Record<string, unknown>>(withoutBigints(info.inputSchema) as object),
    execute: (input: Record<string, unknown>, { abortSignal: signal }: ExecuteOptions) =>
      gate.read(info.name, input, { signal }).then(withoutBigints, (error) => refusal(error).modelMessage),
  });
  return Object.fromEntries(byModelName(own.map((info) => [portable(info.name), asTool(info)])));
}

/**
 * The app's gated tools, for `work`. There `execute` gets no `messages`, but has `callOf`.
 * A tool with a `contextSchema` is left out, as only a request has its context.
 */
export function runtimeTools<TOOLS extends ToolSet>(tools: TOOLS, gating: Gating<NoInfer<TOOLS>> = {}): RuntimeTool[] {
  return Object.entries(tools)
    .filter(([, tool]) => !tool.contextSchema)
    .flatMap(([key, tool]) => asRuntimeTool(key, tool, gating) ?? []);
}

/** An entry that has no effect would let the app believe that a write is gated. */
export function checkGating(tools: ToolSet, gating: object) {
  for (const [key, settings] of Object.entries(gating)) {
    if (!Object.hasOwn(tools, key)) throw new TypeError(`\`gating\` names ${key}, which is not among the tools`);
    if (settings && !tools[key]!.execute) throw new TypeError(`${key} has no \`execute\`, so it can't be gated`);
  }
}

/** In a gated tool's `execute`, from its second argument: whom it runs for, and what it may write. */
export function callOf(options: object): Call {
  const call = (options as { [CALL]?: Call })[CALL];
  if (!call) throw new TypeError("this tool is not running through the gate");
  return call;
}

/** Undefined for a tool that isn't gated, or that this process doesn't run. */
export function asRuntimeTool(
  key: string,
  tool: Tool,
  gating: object,
  options?: ExecuteOptions,
): RuntimeTool | undefined {
  const settings = Object.hasOwn(gating, key) ? (gating as Gating<ToolSet>)[key] : undefined;
  const { execute } = tool;
  if (settings === false || !execute || infoOf(tool)) return undefined;
  return {
    ...settings,
    name: settings?.name ?? key,
    parse: (input) => validated(tool.inputSchema, structuredClone(input)),
    async run(input, call) {
      const alone = { toolCallId: call.callId ?? call.actionId, messages: [], context: undefined };
      // No signal: a closed tab must not stop an approved write halfway.
      const given = { ...(options ?? alone), abortSignal: undefined, [CALL]: call };
      const result = await execute.call(tool, input, given);
      if (typeof result?.[Symbol.asyncIterator] !== "function") return result;
      let last;
      for await (last of result);
      return last;
    },
  };
}
