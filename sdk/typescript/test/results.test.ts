// What a gated call gives the app, and how much of it the model reads.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { type InferToolOutput, tool, type ToolSet } from "ai";
import { z } from "zod";

import { cardOf, ToolError } from "@countersign/sdk";
import type { GatedTools } from "@countersign/sdk/ai";

import { Chat } from "./support/chat.ts";
import { DevGate } from "./support/gate.ts";

const gate = await DevGate.start();
after(() => gate.stop());

const inputSchema = z.object({ euros: z.number() }).transform(({ euros }) => ({ cents: euros * 100 }));
const execute = () => ({ at: new Date(0), key: "s3cret" });

/** A chat that has asked for 5 euros, of which a person approved 3. */
async function ran(tools: ToolSet, settings?: { passesTools: boolean }) {
  const { agent, person } = gate.tenant();
  const chat = new Chat({ gate: agent, tools }, settings);
  await chat.ask(["billing_refund", '{"euros": 5}']);
  const { pendingAction } = await person.revise(cardOf(chat.calls[0])!.actionId, { euros: 3 });
  await person.confirm(pendingAction.id, { waitSeconds: 0 });
  await chat.answer(true);
  return chat;
}

const hiding = tool({
  inputSchema,
  execute,
  toModelOutput: ({ input }) => ({ type: "text", value: `${input.cents} cents` }),
});

test("toModelOutput gets the approved input, parsed", async () => {
  const chat = await ran({ "billing.refund": hiding });
  assert.match(chat.told[0]!, /Output: 300 cents/);
  assert.deepEqual(chat.results[0]!.input, { euros: 3 });
});

test("toModelOutput is called though the write has made its input invalid", async () => {
  let isRefunded = false;
  const refund = tool({
    inputSchema: z.object({ euros: z.number() }).refine(() => !isRefunded),
    execute: () => (isRefunded = true),
    toModelOutput: ({ input }) => ({ type: "text", value: `${input.euros} euros` }),
  });
  assert.match((await ran({ "billing.refund": refund })).told[0]!, /Output: 3 euros/);
});

test("what toModelOutput hides stays hidden if the messages are converted without the tool", async () => {
  const tools: ToolSet = { "billing.refund": hiding };
  const chat = await ran(tools, { passesTools: false });
  const { told } = chat;
  await chat.ask();
  assert.deepEqual(chat.heard, told);
  delete tools["billing.refund"];
  await chat.ask();
  assert.match(chat.heard[0]!, /approved and written/);
  assert.doesNotMatch(chat.heard[0]!, /s3cret/);
});

test("if toModelOutput throws, the model reads only the gate's message", async (t) => {
  t.mock.method(console, "error", () => {});
  const refund = tool({
    inputSchema,
    execute,
    toModelOutput: ({ output }) => ({ type: "text", value: output.at.toISOString() }),
  });
  const chat = await ran({ "billing.refund": refund });
  assert.match(chat.told[0]!, /approved and written/);
  assert.doesNotMatch(chat.told[0]!, /s3cret/);
  // The type says what JSON has made of the date.
  const { output } = chat.results[0] as InferToolOutput<GatedTools<{ refund: typeof refund }>["refund"]>;
  assert.equal(output!.at satisfies string, "1970-01-01T00:00:00.000Z");
});

test("a result's code tells a write that didn't happen from one that may have", async (t) => {
  t.mock.method(console, "error", () => {});
  for (const [error, code] of [
    [new ToolError("record_not_found", "there is no such order"), "record_not_found"],
    [new Error("the line dropped"), "outcome_unknown"],
  ] as const) {
    const chat = await ran({ "billing.refund": tool({ inputSchema, execute: () => Promise.reject<string>(error) }) });
    assert.partialDeepStrictEqual(chat.results, [{ written: false, status: "failed", code }]);
    await chat.ask(["billing_refund", "{}"], ["billing_refund", '{"euros": 1}']);
    assert.partialDeepStrictEqual(chat.results[1], { status: "refused", code: "invalid_input" });
  }
});
