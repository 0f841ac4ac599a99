// The AI SDK asks about one call at a time, so only a wrapper of the model sees a turn whole.

import { gateway, type LanguageModel, type LanguageModelMiddleware, wrapLanguageModel } from "ai";

import type { Card } from "../card.ts";
import { withDistinctIds } from "./ids.ts";

type Params = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];
type Stream = Awaited<ReturnType<NonNullable<LanguageModelMiddleware["wrapStream"]>>>["stream"];
type StreamPart = Stream extends ReadableStream<infer Part> ? Part : never;

export type Prompt = Params["prompt"];
export type ModelCall = Extract<StreamPart, { type: "tool-call" }>;

export interface Hooks {
  beforeTurn(prompt: Prompt, signal?: AbortSignal): Promise<Prompt>;
  /** Gets the calls that the AI SDK will go on to run, and gives the cards of those that it staged. */
  afterTurn(calls: ModelCall[], signal?: AbortSignal): Promise<Map<ModelCall, Card>>;
}

export function withHooks(model: LanguageModel, hooks: Hooks): ReturnType<typeof wrapLanguageModel> {
  async function withCards<Part extends { type: string }>(parts: Part[], finishReason: string, params: Params) {
    const mayRun = (finishReason === "stop" || finishReason === "tool-calls") && params.toolChoice?.type !== "none";
    const offered = new Set(params.tools?.map((tool) => tool.name));
    const calls = parts.filter(isCall).filter((call) => mayRun && offered.has(call.toolName));
    const cards = await hooks.afterTurn(calls, params.abortSignal);
    return parts.map((part) => {
      const card = isCall(part) && cards.get(part);
      // The AI SDK keeps this with the call, in model messages and in UI messages alike.
      return card ? { ...part, providerMetadata: { ...part.providerMetadata, countersign: { ...card } } } : part;
    });
  }

  const middleware: LanguageModelMiddleware = {
    transformParams: async ({ params }) => ({
      ...params,
      prompt: withoutCards(await hooks.beforeTurn(params.prompt, params.abortSignal)),
    }),
    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      const content = result.content.map(withDistinctIds(idsIn(params.prompt)));
      return { ...result, content: await withCards(content, result.finishReason.unified, params) };
    },
    async wrapStream({ doStream, params }) {
      const result = await doStream();
      const held: StreamPart[] = [];
      const distinct = withDistinctIds(idsIn(params.prompt));
      const holding = new TransformStream<StreamPart, StreamPart>({
        async transform(given, controller) {
          const part = distinct(given);
          if (part.type === "finish") {
            const parts = await withCards(held.splice(0), part.finishReason.unified, params);
            for (const each of [...parts, part]) controller.enqueue(each);
          } else if (isCall(part) || (held.length && !/^(tool-input-|error$|raw$)/.test(part.type))) {
            // What follows a call is held with it, since providers want a turn back in its order.
            held.push(part);
          } else {
            controller.enqueue(part);
          }
        },
        flush: (controller) => held.forEach((part) => controller.enqueue(part)),
      });
      return { ...result, stream: result.stream.pipeThrough(holding) };
    },
  };
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  return wrapLanguageModel({ model: typeof model === "string" ? provider.languageModel(model) : model, middleware });
}

function isCall<Part extends { type: string }>(part: Part): part is Part & ModelCall {
  return part.type === "tool-call" && !(part as Part & ModelCall).providerExecuted;
}

function idsIn(prompt: Prompt): string[] {
  const parts = prompt.flatMap(({ role, content }) => (role === "assistant" ? content : []));
  return parts.flatMap((part) => (part.type === "tool-call" ? part.toolCallId : []));
}

/** Some providers pass all of a prompt's options on. */
function withoutCards(prompt: Prompt): Prompt {
  return prompt.map((message) => {
    if (typeof message.content === "string") return message;
    const content = message.content.map((part) => {
      const { countersign, ...providerOptions } = part.providerOptions ?? {};
      return countersign ? { ...part, providerOptions } : part;
    });
    return { ...message, content } as typeof message;
  });
}
