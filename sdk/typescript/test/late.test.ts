// Answers and decisions that come after the chat has moved on.

import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";

import { tool } from "ai";
import { z } from "zod";

import { cardOf, Client, finish } from "@countersign/sdk";
import { gateTools } from "@countersign/sdk/ai";

import { Chat } from "./support/chat.ts";
import { DevGate } from "./support/gate.ts";
import { keptChat, says } from "./support/kept.ts";

const gate = await DevGate.start();
after(() => gate.stop());

const NOTE: [string, string] = ["notes_add", '{"values": {"body": "x"}}'];

async function chatWithLapsingToken(t: TestContext) {
  t.mock.method(console, "error", () => {});
  const { agent, person, tenant } = gate.tenant();
  const [good, token] = [gate.token("agent", tenant), { hasLapsed: false }];
  const client = new Client({ url: gate.url, token: () => (token.hasLapsed ? "expired" : good) });
  return { chat: new Chat({ gate: client, tools: await gateTools(agent) }), person, token };
}

test("an approval that comes after another turn runs the call, and its result is put in its own turn", async () => {
  const { run, runs, heard, model } = keptChat(gate);
  const roles = () => model.doStreamCalls.at(-1)!.prompt.map(({ role }) => role);
  const paused = await run([says(1)]);
  const talked = await run([...paused.history, says()]);
  await paused.confirm();
  const { history } = await run([...talked.history, paused.answer(true)]);
  const first = ["user", "assistant", "tool", "user", "assistant", "user"];
  assert.deepEqual([runs, roles()], [["1 EUR"], first]);
  await run([...history, says()]);
  assert.deepEqual(roles(), [...first, "assistant", "user"]);
  assert.match(heard(), /^.*approved and written.*1 EUR.*$/);
});

test("a late approval counts though a new message follows it", async () => {
  const { run, runs, heard } = keptChat(gate);
  const paused = await run([says(1)]);
  const talked = await run([...paused.history, says()]);
  await paused.confirm();
  await run([...talked.history, paused.answer(true), says()]);
  assert.deepEqual(runs, ["1 EUR"]);
  assert.match(heard(), /approved and written/);
});

test("while the gate is away, a stored error doesn't read as a call to make again", async (t) => {
  t.mock.method(console, "error", () => {});
  const { run, agent, heard } = keptChat(gate);
  const paused = await run([says(1)]);
  t.mock.method(agent, "find", () => Promise.reject(new Error("the gate is away")));
  const output = { type: "error-text", value: "An error occurred." } as const;
  const content = [{ type: "tool-result" as const, toolCallId: "call_0", toolName: "refund", output }];
  await run([...paused.history, { role: "tool", content }, says()]);
  assert.match(heard(), /Don't call again/);
});

test("a late answer is for its own call, though the model has used the id again", async () => {
  for (const approved of [true, false]) {
    const { run, runs, heard, statuses } = keptChat(gate);
    const first = await run([says(1)]);
    const second = await run([...first.history, says(2)]);
    if (approved) await first.confirm();
    await run([...second.history, first.answer(approved)]);
    assert.deepEqual(await statuses(), ["pending", approved ? "confirmed" : "cancelled"]);
    assert.deepEqual(runs, approved ? ["1 EUR"] : []);
    assert.match(heard(), approved ? /1 EUR.*\n.*waiting for approval/ : /cancelled.*\n.*waiting for approval/);
  }
});

test("a call that was answered too early can be answered again", async () => {
  const { run, runs, heard } = keptChat(gate);
  const paused = await run([says(1)]);
  const early = await run([...paused.history, paused.answer(true)]);
  await paused.confirm();
  await run([...early.history, paused.answer(true)]);
  assert.deepEqual(runs, ["1 EUR"]);
  assert.match(heard(), /^.*approved and written.*$/);
});

test("a denial that comes after another turn ends the action, pending or approved", async () => {
  for (const isApproved of [false, true]) {
    const { run, runs, heard, statuses } = keptChat(gate);
    const paused = await run([says(1)]);
    const talked = await run([...paused.history, says()]);
    if (isApproved) await paused.confirm();
    await run([...talked.history, paused.answer(false)]);
    assert.deepEqual([runs, await statuses()], [[], [isApproved ? "failed" : "cancelled"]]);
    assert.match(heard(), isApproved ? /declined/ : /cancelled/);
  }
});

test("a page's denial of an earlier call cancels its action", async () => {
  const { agent, person } = gate.tenant();
  const chat = new Chat({ gate: agent, tools: await gateTools(agent) });
  await chat.ask(NOTE);
  const call = chat.calls[0]!;
  await chat.ask();
  await chat.addToolApprovalResponse({ id: call.approval!.id, approved: false });
  await chat.ask();
  assert.equal((await person.get(cardOf(call)!.actionId)).status, "cancelled");
});

test("a denial that didn't reach the gate is carried by a later request, to a revision too", async (t) => {
  const { chat, person, token } = await chatWithLapsingToken(t);
  await chat.ask(NOTE);
  const { actionId } = cardOf(chat.calls[0])!;
  token.hasLapsed = true;
  await chat.answer(false);
  token.hasLapsed = false;
  const revised = (await person.revise(actionId, { values: { body: "y" } })).pendingAction;
  await chat.ask();
  assert.equal((await person.get(revised.id)).status, "cancelled");
  assert.match(chat.heard[0]!, /cancelled/);
});

test("an old denial spares what a person has staged again, and what the model has asked for anew", async () => {
  const { run, person, statuses, heard } = keptChat(gate);
  const paused = await run([says(1)]);
  const denied = await run([...paused.history, paused.answer(false)]);
  const anew = await run([...denied.history, says(1)]);
  await run([...anew.history, says()]);
  assert.deepEqual(await statuses(), ["pending", "cancelled"]);

  await person.cancel(anew.card.actionId);
  const again = await person.revise(paused.card.actionId, { amount: 2 });
  const revised = await person.revise(again.pendingAction.id, { amount: 3 });
  await run([...denied.history, says()]);
  assert.equal((await person.get(revised.pendingAction.id)).status, "pending");
  assert.match(heard(), /waiting for approval/);
});

test("a result that said pending gives way to a worker's write", async () => {
  const { run, heard, agent } = keptChat(gate);
  const paused = await run([says(1)]);
  const { history } = await run([...paused.history, paused.answer(true)]);
  assert.match(heard(), /Nothing has been written/);
  await paused.confirm();
  await finish(agent, { name: "billing.refund", run: () => "by a worker" }, paused.card.actionId);
  await run([...JSON.parse(JSON.stringify(history)), says()]);
  assert.match(heard(), /approved and written.*by a worker/);
});

test("an expired result gives way once it is staged again and confirmed, and stays while the gate is away", async (t) => {
  const { chat, person, token } = await chatWithLapsingToken(t);
  await chat.ask(["notes_add_soon", NOTE[1]]);
  const { actionId } = cardOf(chat.calls[0])!;
  await person.wait(actionId);
  await chat.answer(true);
  const told = chat.heard;
  assert.match(told[0]!, /expired/);
  token.hasLapsed = true;
  await chat.ask();
  assert.deepEqual(chat.heard, told);
  token.hasLapsed = false;
  await person.confirm((await person.refresh(actionId)).pendingAction.id);
  await chat.ask();
  assert.match(chat.heard[0]!, /approved and written/);
});

test("an unwritten call costs a later run two requests, however many steps it has, and a written one none", async () => {
  const { agent, person, tenant } = gate.tenant();
  const token = gate.token("agent", tenant);
  let requests = 0;
  const tools = { ...(await gateTools(agent)), hours: tool({ inputSchema: z.object({}), execute: () => "9 to 5" }) };
  const counting = new Client({ url: gate.url, token: () => (requests++, token) });
  const chat = new Chat({ gate: counting, tools, gating: { hours: false } });
  for (const [n, decide] of (["confirm", "cancel", undefined] as const).entries()) {
    await chat.ask(["notes_add", `{"values": {"body": "${n}"}}`]);
    if (decide) await person[decide](cardOf(chat.calls[0])!.actionId);
    await chat.answer(Boolean(decide));
  }
  requests = 0;
  await chat.ask(["hours", "{}"]);
  assert.equal(requests, 4);
  assert.doesNotMatch(JSON.stringify(chat.model.doStreamCalls.map(({ prompt }) => prompt)), /countersign/);
});

test("a paused call whose tool has gone is still answered, and its denial still cancels", async () => {
  for (const [isConfirmed, approved, status, told] of [
    [true, true, "confirmed", /approved and written/],
    [false, true, "pending", /waiting for approval/],
    [false, false, "cancelled", /cancelled/],
  ] as const) {
    const { agent, person } = gate.tenant();
    const options = { gate: agent, tools: await gateTools(agent) };
    const chat = new Chat(options);
    await chat.ask(NOTE);
    const { actionId } = cardOf(chat.calls[0])!;
    if (isConfirmed) await person.confirm(actionId);
    await person.setPolicy("support", { mutationPolicy: "read-only" });
    options.tools = await gateTools(agent);
    await chat.answer(approved);
    assert.match(chat.told[0]!, told);
    await chat.ask();
    assert.match(chat.heard[0]!, told);
    assert.equal((await person.get(actionId)).status, status);
  }
});
