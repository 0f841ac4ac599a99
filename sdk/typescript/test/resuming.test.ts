// A server that keeps model messages itself, and may trim them, add to them or cancel a run.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { type ModelMessage, streamText, tool } from "ai";
import { z } from "zod";

import { cardOf } from "@countersign/sdk";
import { gated, runtimeTools } from "@countersign/sdk/ai";

import { scriptedModel } from "./support/chat.ts";
import { DevGate, until } from "./support/gate.ts";
import { keptChat, says } from "./support/kept.ts";

const gate = await DevGate.start();
after(() => gate.stop());

/** Ends a run that hangs. */
const soon = (seconds = 14) => AbortSignal.timeout(seconds * 1000);

test("a worker leaves a tool that needs a context to the request", () => {
  const plain = tool({ inputSchema: z.object({}), execute: () => 1 });
  assert.deepEqual(
    runtimeTools({ refund: keptChat(gate).refund, plain }).map(({ name }) => name),
    ["plain"],
  );
});

test("a new message decides nothing, and the model hears how the paused call stands", async () => {
  const { run, runs, heard, statuses } = keptChat(gate);
  const paused = await run([says(1)]);
  await run([...paused.history, says()]);
  assert.match(heard(), /nothing.*written/i);
  assert.deepEqual([runs, await statuses()], [[], ["pending"]]);
  await paused.confirm();
  const { history } = await run([...paused.history, says()]);
  await run([...history, says()]);
  assert.match(heard(), /approved and written.*1 EUR/);
  assert.deepEqual(runs, ["1 EUR"]);
});

test("answers count though a new message follows them", async () => {
  const { run, runs, heard, statuses } = keptChat(gate);
  const one = await run([says(1)]);
  const { history } = await run([...one.history, one.answer(false), says()]);
  assert.deepEqual(await statuses(), ["cancelled"]);

  const three = await run([...history, says(2, 3, 4)]);
  await three.confirm();
  await run([...three.history, three.answer(true, false, true), says()]);
  assert.match(heard(), /cancelled.*2 EUR.*declined.*earlier_call_failed/s);
  assert.deepEqual(runs, ["2 EUR"]);
});

test("an answered call runs after those of its batch that the last message doesn't answer", async () => {
  for (const isAnsweredEarlier of [false, true]) {
    const { run, runs, heard } = keptChat(gate);
    const { history, answer, confirm } = await run([says(1, 2)]);
    await confirm();
    await run([...history, ...(isAnsweredEarlier ? [answer(true)] : []), answer(undefined, true)], soon());
    assert.deepEqual(runs, ["1 EUR", "2 EUR"]);
    assert.equal(heard().match(/approved and written/g)?.length, 2);
  }
});

test("an unanswered call of another tool never runs without its context", async () => {
  const { agent, person } = gate.tenant();
  const contexts: unknown[] = [];
  const tools = {
    mail: tool({ inputSchema: z.object({}), execute: (_, { context }) => contexts.push(context) }),
    refund: tool({ inputSchema: z.object({}), execute: () => 1 }),
  };
  const gating = { mail: { name: "mail.send" }, refund: { name: "billing.refund" } };
  const run = (messages: ModelMessage[]) =>
    streamText({
      ...gated({ gate: agent, conversationId: "chat", model: scriptedModel(), tools, gating }),
      toolsContext: { mail: { sender: "north" } } as never,
      messages,
      abortSignal: soon(45),
    });
  const asked: ModelMessage = { role: "user", content: JSON.stringify(Object.keys(tools).map((name) => [name, "{}"])) };
  const paused = run([asked]);
  const requests = (await paused.content).filter((part) => part.type === "tool-approval-request");
  const approvedCallIds = requests.map((request) => cardOf(request)!.callId);
  await person.confirmBatch(cardOf(requests[0])!.batchId!, { approvedCallIds, waitSeconds: 0 });
  const answer = { type: "tool-approval-response", approvalId: requests[1]!.approvalId, approved: true } as const;
  await run([asked, ...(await paused.responseMessages), { role: "tool", content: [answer] }]).content;
  assert.deepEqual(contexts, [{ sender: "north" }]);
});

test("a call stops waiting behind one that nobody claims", async () => {
  const { run, runs, heard, statuses } = keptChat(gate);
  const { history, answer, confirm } = await run([says(1, 2)]);
  await confirm();
  // As `convertToModelMessages` drops an unanswered call.
  const dropped = JSON.parse(JSON.stringify(history), (_key, value) =>
    Array.isArray(value) ? value.filter((part) => part.toolCallId !== "call_0") : value,
  );
  await run([...dropped, answer(undefined, true)], soon(45));
  assert.match(heard(), /approved/);
  assert.deepEqual([runs, await statuses()], [[], ["executing", "executing"]]);
});

test("a denial that came too late is corrected in every later request", async () => {
  const { run, heard } = keptChat(gate);
  const paused = await run([says(1)]);
  await paused.confirm();
  await run([...paused.history, paused.answer(true)]);
  const { history } = await run([...paused.history, paused.answer(false)]);
  await run([...history, says()]);
  assert.match(heard(), /approved and written/);
});

test("a reused id never gets the result of a call that was trimmed away, even without its card", async (t) => {
  t.mock.method(console, "error", () => {});
  const { run, runs, heard } = keptChat(gate);
  const first = await run([says(1)]);
  await first.confirm();
  await run([...first.history, first.answer(true)]);

  const { history, answer } = await run([says(2)]);
  const bare = JSON.parse(JSON.stringify(history, (key, value) => (key === "providerOptions" ? undefined : value)));
  for (const messages of [history, bare]) {
    for (const rest of [[answer(true)], [says()], [answer(false)]]) {
      await run([...messages, ...rest]);
      assert.match(heard(), messages === bare ? /couldn't be learned/ : /nothing.*written/i);
    }
  }
  assert.deepEqual(runs, ["1 EUR"]);
});

test("a run that is cancelled during a write still finishes and reports it", async () => {
  const stop = new AbortController();
  const { run, runs, statuses } = keptChat(gate, () => stop.abort());
  const paused = await run([says(1)]);
  await paused.confirm();
  await run([...paused.history, paused.answer(true)], stop.signal).catch(() => {});
  await until(async () => (await statuses())[0] !== "executing");
  assert.deepEqual([stop.signal.aborted, runs, await statuses()], [true, ["1 EUR"], ["confirmed"]]);
});
