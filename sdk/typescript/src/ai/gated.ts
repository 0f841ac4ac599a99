import type { LanguageModel, Tool, ToolApprovalStatus, ToolSet } from "ai";

import type { Card } from "../card.ts";
import type { AsJson } from "../json.ts";
import { type ModelCall, withHooks } from "./middleware.ts";
import { forModel, type GatedResult, neverStaged, refusal, unknown } from "./result.ts";
import { conclude, isResumed, resumeInOrder, writesIn } from "./resuming.ts";
import { checkingOnly } from "./schemas.ts";
import { type Conversation, inputOf, stageTurn } from "./staging.ts";
import { type Step, withDenialsCarried, withTrueResults } from "./telling.ts";
import { asRuntimeTool, byModelName, checkGating, type ExecuteOptions, type Gating, infoOf } from "./tools.ts";

export interface GatedOptions<TOOLS extends ToolSet, GATING = Gating<TOOLS>> extends Conversation {
  model: LanguageModel;
  /** Each that has an `execute` is gated, unless `gating` says `false`. So a tool that the gate doesn't know can't run. */
  tools: TOOLS;
  gating?: GATING & Gating<NoInfer<TOOLS>>;
}

type Dotless<NAME> = NAME extends `${infer HEAD}.${infer TAIL}` ? `${HEAD}_${Dotless<TAIL>}` : NAME;

/** The tools as the AI SDK gets them. A gated one's output is a `GatedResult`. */
export type GatedTools<TOOLS extends ToolSet, GATING = object> = string extends keyof TOOLS
  ? ToolSet
  : {
      [NAME in keyof TOOLS as Dotless<NAME>]: NAME extends keyof GATING
        ? GATING[NAME] extends false
          ? TOOLS[NAME]
          : GatedTool<TOOLS[NAME]>
        : GatedTool<TOOLS[NAME]>;
    };
type GatedTool<TOOL> =
  TOOL extends Tool<infer INPUT, infer OUTPUT, infer CONTEXT>
    ? Tool<INPUT, GatedResult<AsJson<OUTPUT>>, CONTEXT>
    : TOOL;

/** Puts tools behind the gate for one request. Spread the answer into `generateText`, `streamText` or an agent's settings. */
export function gated<TOOLS extends ToolSet, const GATING = object>(options: GatedOptions<TOOLS, GATING>) {
  const { conversationId, gating = {} } = options;
  if (!conversationId) throw new TypeError("`gated` needs a conversationId, by which a paused call is found again");
  checkGating(options.tools, gating);

  const all = byModelName(Object.entries(options.tools).map(([key, tool]) => [key, { key, tool: tool as Tool }]));
  const writes = new Map(
    [...all].flatMap(([modelName, { key, tool }]) => {
      const [info, runtime] = [infoOf(tool), asRuntimeTool(key, tool, gating)];
      const toolName = runtime?.name ?? (info?.tier === "read" ? undefined : info?.name);
      return toolName ? [[modelName, { key, tool, toolName, runtime }]] : [];
    }),
  );

  const scope = { ...options, gating, writes };

  /** The model's latest turn: its calls, and the cards of its writes or why they have none. */
  let turn: { calls: ModelCall[]; cards: Map<string, Card>; refusal?: GatedResult } = { calls: [], cards: new Map() };

  async function afterTurn(calls: ModelCall[], signal?: AbortSignal) {
    turn = { calls, cards: new Map() };
    const writing = calls.filter((call) => writes.has(call.toolName));
    const cards = new Map<ModelCall, Card>();
    if (!writing.length) return cards;
    try {
      const staged = await stageTurn(
        options,
        writing.map((call) => ({ ...call, ...writes.get(call.toolName)! })),
        signal,
      );
      staged.forEach((card, position) => cards.set(writing[position]!, card));
      for (const [call, card] of cards) turn.cards.set(call.toolCallId, card);
    } catch (error) {
      signal?.throwIfAborted();
      turn.refusal = refusal(error);
      if (writing.length > 1)
        turn.refusal.modelMessage = `None of this turn's writes was staged. ${turn.refusal.modelMessage}`;
    }
    return cards;
  }

  async function execute(modelName: string, given: ExecuteOptions): Promise<GatedResult> {
    const calls = writesIn(scope, given.messages);
    const past = calls.findLast(({ toolCallId }) => toolCallId === given.toolCallId);
    if (past && isResumed(past, given.messages)) return resumeInOrder(scope, past, calls, given);
    const card = turn.cards.get(given.toolCallId);
    return card ? conclude(scope, modelName, card.callId, given) : (turn.refusal ?? neverStaged());
  }

  function wrapped(modelName: string, tool: Tool): Tool {
    if (writes.has(modelName)) {
      const run = (_input: unknown, given: ExecuteOptions) => execute(modelName, given).catch(unknown);
      return {
        ...tool,
        inputSchema: checkingOnly(tool, () => turn.calls.length > 0),
        execute: run,
        toModelOutput: forModel(tool),
        outputSchema: undefined,
        needsApproval: undefined,
      } as Tool;
    }
    if (!infoOf(tool)) return tool;
    // The AI SDK has rounded any big integer, which would read another row.
    const read = (input: unknown, given: ExecuteOptions) => {
      const text = turn.calls.find(({ toolCallId }) => toolCallId === given.toolCallId)?.input ?? "";
      return tool.execute!(/\d{16}/.test(text) ? inputOf(text) : input, given);
    };
    return { ...tool, execute: read } as Tool;
  }

  const approval = (_input: unknown, { toolCallId }: { toolCallId: string }): ToolApprovalStatus => {
    const card = turn.cards.get(toolCallId);
    return card ? { type: "user-approval", reason: card.approvalUrl } : "not-applicable";
  };

  return {
    model: withHooks(options.model, {
      beforeTurn: (prompt, signal) => withDenialsCarried(scope, prompt, signal),
      afterTurn,
    }),
    prepareStep: (step: Step) => withTrueResults(scope, step),
    tools: Object.fromEntries([...all].map(([name, { tool }]) => [name, wrapped(name, tool)])) as GatedTools<
      TOOLS,
      GATING
    >,
    toolApproval: Object.fromEntries([...writes.keys()].map((name) => [name, approval])) as object,
  };
}
