// The class behind `useChat`, joined to a `streamText` route through JSON, with a scripted model.

import { AbstractChat, convertToModelMessages, createUIMessageStreamResponse, DefaultChatTransport } from "ai";
import { isStepCount, isToolUIPart, simulateReadableStream, streamText, toUIMessageStream } from "ai";
import type { ChatState, ToolSet, UIMessage } from "ai";
import { MockLanguageModelV4 } from "ai/test";

import { gated, type GatedOptions, type GatedResult } from "@countersign/sdk/ai";

/** A tool's name, its input as the model's text, and perhaps its id. */
export type ScriptedCall = [string, string, string?];

const tokens = { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0, text: 1, reasoning: 0 };

/** The user's message is the script. Ids start from `call_0` in every turn, as some models' do. */
export function scriptedModel() {
  return new MockLanguageModelV4({
    async doStream({ prompt }) {
      const last = prompt.at(-1)!;
      const text = last.role === "user" ? (last.content[0] as { text: string }).text : "";
      const calls: ScriptedCall[] = text.startsWith("[") ? JSON.parse(text) : [];
      const chunks = [
        ...calls.flatMap(([toolName, input, given], n) => {
          const id = given ?? `call_${n}`;
          return [
            { type: "tool-input-start" as const, id, toolName },
            { type: "tool-input-delta" as const, id, delta: input },
            { type: "tool-input-end" as const, id },
            { type: "tool-call" as const, toolCallId: id, toolName, input },
          ];
        }),
        { type: "text-start" as const, id: "t" },
        { type: "text-delta" as const, id: "t", delta: "done" },
        { type: "text-end" as const, id: "t" },
        {
          type: "finish" as const,
          finishReason: { unified: calls.length ? ("tool-calls" as const) : ("stop" as const), raw: undefined },
          usage: { inputTokens: tokens, outputTokens: tokens },
        },
      ];
      return { stream: simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  });
}

export function heardBy(model: MockLanguageModelV4) {
  const parts = model.doStreamCalls.at(-1)!.prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
  return parts.map((part) => JSON.stringify((part as { output: unknown }).output));
}

export class Chat<TOOLS extends ToolSet> extends AbstractChat<UIMessage> {
  readonly model: MockLanguageModelV4;

  constructor(options: Omit<GatedOptions<TOOLS>, "model" | "conversationId">, { passesTools = true } = {}) {
    const model = scriptedModel();
    const route: typeof fetch = async (_url, init) => {
      const { id: conversationId, messages } = JSON.parse(init!.body as string);
      const settings = gated({ ...(options as Omit<GatedOptions<ToolSet>, "model">), conversationId, model });
      const { stream } = streamText({
        ...settings,
        messages: await convertToModelMessages(messages, passesTools ? { tools: settings.tools } : {}),
        stopWhen: isStepCount(5),
      });
      return createUIMessageStreamResponse({ stream: toUIMessageStream({ stream }) });
    };
    const state: ChatState<UIMessage> = {
      status: "ready",
      error: undefined,
      messages: [],
      pushMessage: (message) => state.messages.push(message),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => (state.messages[index] = message),
      snapshot: (thing) => structuredClone(thing),
    };
    super({ state, transport: new DefaultChatTransport({ fetch: route }) });
    this.model = model;
  }

  /** The latest message's tool calls. */
  get calls() {
    return this.lastMessage!.parts.filter(isToolUIPart);
  }

  get results() {
    return this.calls.map((part) => part.output as GatedResult);
  }

  /** What the model last read of its calls. */
  get told() {
    const { content } = this.model.doStreamCalls.at(-1)!.prompt.at(-1)!;
    return (content as { output: unknown }[]).map(({ output }) => JSON.stringify(output));
  }

  /** Every result in the model's latest request. */
  get heard() {
    return heardBy(this.model);
  }

  async ask(...calls: ScriptedCall[]) {
    await this.sendMessage({ text: JSON.stringify(calls) });
    if (this.error) throw this.error;
  }

  async answer(...approvals: boolean[]) {
    for (const [index, part] of this.calls.filter(({ state }) => state === "approval-requested").entries()) {
      await this.addToolApprovalResponse({ id: part.approval!.id, approved: approvals[index]! });
    }
    await this.sendMessage();
    if (this.error) throw this.error;
  }
}
