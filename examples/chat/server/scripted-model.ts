// Stands in for a model, so that the example needs no key.

import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

type Message = Parameters<MockLanguageModelV4["doStream"]>[0]["prompt"][number];

const HELP = "I only follow a script. Try: Set the price of product 1 to 35 and the stock of product 2 to 40";
const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export const scriptedModel = new MockLanguageModelV4({
  async doStream({ prompt }) {
    const last = prompt.at(-1);
    const calls = callsFor(last);
    const parts = calls.length > 0 ? calls : say(resultsIn(last) || HELP);
    const finishReason = { unified: calls.length > 0 ? "tool-calls" : "stop", raw: undefined } as const;
    return { stream: simulateReadableStream({ chunks: [...parts, { type: "finish" as const, finishReason, usage }] }) };
  },
});

function callsFor(message?: Message) {
  if (message?.role !== "user") return [];
  const text = message.content.map((part) => (part.type === "text" ? part.text : "")).join(" ");
  return [...text.toLowerCase().matchAll(/(price|stock) of product (\d+) to (-?\d+(?:\.\d+)?)/g)].map(
    ([, field, id, value]) =>
      field === "price"
        ? call("update_products", { id: Number(id), patch: { price: value } })
        : call("set_stock", { productId: Number(id), stock: Number(value) }),
  );
}

function resultsIn(message?: Message) {
  if (message?.role !== "tool") return "";
  const outputs = message.content.flatMap((part) => (part.type === "tool-result" ? part.output : []));
  return outputs.map((output) => `I was told: ${"value" in output ? output.value : output.type}`).join("\n");
}

function call(toolName: string, input: object) {
  return { type: "tool-call", toolCallId: crypto.randomUUID(), toolName, input: JSON.stringify(input) } as const;
}

function say(delta: string) {
  const id = "text";
  return [
    { type: "text-start", id },
    { type: "text-delta", id, delta },
    { type: "text-end", id },
  ] as const;
}
