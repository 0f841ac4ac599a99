// What tests/conformance leaves out: streaming, the round trip through a page, and the AI SDK's own kinds of tool.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { type ModelMessage, tool, ToolLoopAgent } from "ai";
import { z } from "zod";

import { cardOf, Client, type PreviewCall, ToolError, work } from "@countersign/sdk";
import { callOf, gated, gateTools, runtimeTools } from "@countersign/sdk/ai";

import { Chat, heardBy, type ScriptedCall, scriptedModel } from "./support/chat.ts";
import { DevGate } from "./support/gate.ts";

const gate = await DevGate.start();
after(() => gate.stop());

const refund = (euros: number): ScriptedCall => ["billing_refund", `{"euros": ${euros}}`];

async function setUp() {
  const who = gate.tenant();
  const runs: unknown[] = [];
  const tools = {
    "billing.refund": tool({
      inputSchema: z.object({ euros: z.number().positive() }).transform(({ euros }) => ({ cents: euros * 100 })),
      execute({ cents }, options) {
        runs.push(cents);
        return { cents, id: 2n ** 60n, by: callOf(options).userId };
      },
    }),
    mail: tool({
      inputSchema: z.object({ to: z.string(), copy: z.boolean().default(true) }),
      async *execute() {
        yield "sending";
        yield "sent";
      },
      toModelOutput: ({ output }) => ({ type: "text", value: `It was ${output}.` }),
    }),
    undeclared: tool({ inputSchema: z.object({}), execute: () => runs.push("undeclared") }),
  };
  const preview = ({ to }: { to: string }) => {
    if (to === "nobody") throw new ToolError("record_not_found", "there is no such address");
    return {};
  };
  const gating = { mail: { name: "mail.send", preview } };
  const chat = new Chat({ gate: who.agent, tools: { ...tools, ...(await gateTools(who.agent)) }, gating });
  const card = () => cardOf(chat.calls[0])!;
  async function confirm() {
    const { actionId, batchId } = card();
    if (!batchId) return who.person.confirm(actionId, { waitSeconds: 0 });
    const approvedCallIds = (await who.person.getBatch(batchId)).actions.map(({ callId }) => callId!);
    return who.person.confirmBatch(batchId, { approvedCallIds, waitSeconds: 0 });
  }
  return { ...who, tools, runs, chat, card, confirm };
}

test("a page gets one card for a turn, and the calls run in order", async () => {
  const { chat, confirm, runs } = await setUp();
  await chat.ask(refund(1), ["notes_add", '{"values": {"body": "refunded"}}'], refund(2));
  assert.deepEqual(
    chat.calls.map(({ state }) => state),
    Array(3).fill("approval-requested"),
  );
  assert.equal(new Set(chat.calls.map((part) => cardOf(part)!.approvalUrl)).size, 1);
  await confirm();
  await chat.answer(true, true, true);
  assert.deepEqual(runs, [100, 200]);
  assert.partialDeepStrictEqual(chat.results[0], {
    written: true,
    output: { cents: 100, id: "1152921504606846976", by: "you" },
  });
  assert.ok(chat.calls.every(cardOf), "a card stays with its call");
  assert.doesNotMatch(JSON.stringify(chat.model.doStreamCalls.at(-1)!.prompt), /countersign/);
});

test("the person's input runs, through the schema once, and not the browser's", async () => {
  const { chat, card, person, runs } = await setUp();
  await chat.ask(refund(5));
  await person.confirm((await person.revise(card().actionId, { euros: 3 })).pendingAction.id, { waitSeconds: 0 });
  Object.assign(chat.calls[0]!, { input: { euros: 9 } });
  await chat.answer(true);
  assert.deepEqual(runs, [300]);
  assert.match(chat.told[0]!, /revised your request/);
});

test("an id that the model uses again is a new call", async () => {
  const { chat, confirm, runs } = await setUp();
  await chat.ask(refund(1));
  await confirm();
  await chat.answer(true);
  await chat.ask(refund(1));
  await chat.answer(true);
  assert.partialDeepStrictEqual(chat.results, [{ written: false, status: "pending" }]);
  assert.deepEqual(runs, [100]);
});

test("a call that is made again while its twin is pending runs once, from the same card", async () => {
  const { chat, card, confirm, runs } = await setUp();
  for (const calls of [[refund(1)], [refund(2), refund(3)]]) {
    await chat.ask(...calls);
    const first = card();
    await chat.answer(true, true);
    await chat.ask(...calls);
    assert.equal(card().approvalUrl, first.approvalUrl);
    await confirm();
    await chat.answer(true, true);
    assert.ok(chat.results.every(({ written }) => written));
  }
  assert.deepEqual(runs, [100, 200, 300]);
});

test("a call resumes though its parsed input isn't JSON, or its schema has changed", async () => {
  const { agent, person } = gate.tenant();
  const mail = (shape: z.ZodRawShape) => tool({ inputSchema: z.object(shape), execute: (input) => input });
  const on = z.iso.date().transform((text) => new Date(text));
  const tools = { "mail.send": mail({ on }) };
  const chat = new Chat({ gate: agent, tools });
  const resumeWith = async (shape: z.ZodRawShape) => {
    tools["mail.send"] = mail({ on });
    await chat.ask(["mail_send", '{"on": "2030-01-02"}']);
    await person.confirm(cardOf(chat.calls[0])!.actionId, { waitSeconds: 0 });
    tools["mail.send"] = mail(shape);
    await chat.answer(true);
    return chat.results[0];
  };
  const output = { on: "2030-01-02T00:00:00.000Z" };
  assert.partialDeepStrictEqual(await resumeWith({ on }), { written: true, output });
  assert.partialDeepStrictEqual(await resumeWith({ on, copy: z.boolean().default(true) }), { output: { copy: true } });
  assert.partialDeepStrictEqual(await resumeWith({ to: z.string() }), { written: false, status: "failed" });
});

test("previews learn whom they are for from one request, which a turn with no preview doesn't make", async () => {
  const { tools, tenant } = await setUp();
  const [paths, seen] = [[] as string[], [] as string[][]];
  const noting: typeof fetch = (url, init) => (paths.push(String(url)), fetch(url, init));
  const agent = new Client({ url: gate.url, token: gate.token("agent", tenant, "asker"), fetch: noting });
  const preview = (_input: unknown, { tenantId, userId }: PreviewCall) => (seen.push([tenantId, userId]), {});
  const chat = new Chat({ gate: agent, tools, gating: { mail: { name: "mail.send", preview } } });
  await chat.ask(refund(1));
  await chat.answer(false);
  await chat.ask(["mail", '{"to": "a"}'], ["mail", '{"to": "b"}']);
  assert.deepEqual(seen, Array(2).fill([tenant, "asker"]));
  assert.equal(paths.filter((path) => path.endsWith("/requester")).length, 1);
});

test("the card shows a schema's defaults, and a generator's last value is the output", async () => {
  const { chat, card, confirm, person } = await setUp();
  await chat.ask(["mail", '{"to": "a", "stray": 1}']);
  assert.deepEqual((await person.get(card().actionId)).input, { to: "a", copy: true });
  await confirm();
  await chat.answer(true);
  assert.match(chat.told[0]!, /written.*It was sent\./);
});

test("a denial of one call cancels its pending batch, and declines it alone once approved", async () => {
  const { chat, confirm, runs } = await setUp();
  await chat.ask(refund(1), refund(2));
  await chat.answer(true, false);
  assert.deepEqual(
    chat.told.map((text) => /cancelled/.test(text)),
    [true, true],
  );

  await chat.ask(refund(3), refund(4), refund(5));
  await confirm();
  await chat.answer(true, false, true);
  assert.deepEqual(runs, [300]);
  assert.match(chat.told.toSorted().join(), /declined/);
  assert.match(chat.results[2]!.modelMessage, /earlier_call_failed/);
});

test("the model hears that a denial came too late", async () => {
  const { chat, card, person } = await setUp();
  await chat.ask(["notes_add", '{"values": {"body": "x"}}']);
  await person.confirm(card().actionId);
  await chat.answer(false);
  assert.match(chat.told[0]!, /approved and written/);
  await chat.ask(refund(1));
  await chat.answer(false);
  await chat.ask();
  assert.match(chat.heard[0]!, /approved and written/);
  assert.match(chat.heard[1]!, /cancelled/);
});

test("calls whose ids are the same, empty or too long each run once", async () => {
  for (const id of ["same", "", "x".repeat(2000)]) {
    const { chat, confirm, runs } = await setUp();
    await chat.ask(["billing_refund", '{"euros": 1}', id], ["billing_refund", '{"euros": 2}', id]);
    await confirm();
    await chat.answer(true, true);
    assert.deepEqual(runs, [100, 200]);
    assert.partialDeepStrictEqual(chat.results, [{ output: { cents: 100 } }, { output: { cents: 200 } }]);
    assert.equal(chat.calls.length, 2);
  }
});

test("a page may answer a paused call and send a message at once", async () => {
  const { chat, confirm, runs } = await setUp();
  await chat.ask(refund(1));
  await confirm();
  await chat.addToolApprovalResponse({ id: chat.calls[0]!.approval!.id, approved: true });
  // Its id is the first call's too.
  await chat.ask(["undeclared", "{}"]);
  assert.match(chat.heard[0]!, /approved and written.*cents/);
  assert.deepEqual([runs, chat.results[0]!.status], [[100], "refused"]);
});

test("a function that another process ran gives its output, and doesn't run again", async () => {
  const { chat, confirm, client, tools, runs } = await setUp();
  await chat.ask(refund(1));
  await confirm();
  const stop = new AbortController();
  await work(client("worker"), runtimeTools(tools), { signal: stop.signal, onOutcome: () => stop.abort() });
  await chat.answer(true);
  assert.deepEqual([runs, chat.results[0]!.written], [[100], true]);
  assert.match(chat.told[0]!, /cents/);
});

test("a model's big integer reaches the gate's tools exactly", async () => {
  const { chat, card, person, tenant } = await setUp();
  gate.sql(`INSERT INTO notes VALUES (9007199254740992, '${tenant}', 'even'), (9007199254740993, '${tenant}', 'odd')`);
  await chat.ask(["notes_find", '{"filters": [{"column": "id", "value": 9007199254740993}]}']);
  assert.match(chat.told[0]!, /odd/);
  assert.doesNotMatch(chat.told[0]!, /even/);
  await chat.ask(["notes_update", '{"id": 9007199254740993, "patch": {"body": "changed"}}']);
  await person.confirm(card().actionId);
  await chat.answer(true);
  assert.equal(gate.sql("SELECT id FROM notes WHERE body = 'changed'"), "9007199254740993");
});

test("a refusal reaches the model, and no tool runs unless it is exempt", async () => {
  const { chat, person, runs } = await setUp();
  await chat.ask(["undeclared", "{}"]);
  assert.match(chat.told[0]!, /tool_not_whitelisted/);
  await chat.ask(refund(1), ["mail", '{"to": "nobody"}']);
  assert.match(chat.told[0]!, /None of this turn's writes.*no such address/);
  await chat.ask(refund(1), refund(-1));
  assert.match(chat.told.join(), /None of this turn's writes.*invalid_input/);
  await chat.ask(["notes_find", '{"nonsense": 1}']);
  assert.match(chat.told[0]!, /invalid_input/);
  await person.setPolicy("support", { mutationPolicy: "read-only" });
  await chat.ask(refund(1));
  assert.match(chat.told[0]!, /read_only_agent/);
  assert.deepEqual([runs, (await person.list()).actions], [[], []]);
});

test("gating that would have no effect is refused", () => {
  const options = { gate: new Client({ url: gate.url }), conversationId: "chat", model: scriptedModel() };
  const tools = { refund: tool({ inputSchema: z.object({}), outputSchema: z.string() }) };
  assert.throws(() => gated({ ...options, tools, gating: { refund: { name: "billing.refund" } } }), /no `execute`/);
  assert.throws(() => gated({ ...options, tools, gating: { refunds: false } as object }), /not among the tools/);
  gated({ ...options, tools, gating: { refund: false } });
});

test("a ToolLoopAgent pauses, and resumes after an approval or a denial", async () => {
  const { agent, person, tools, runs } = await setUp();
  const model = scriptedModel();
  async function run(messages: ModelMessage[]) {
    const looping = new ToolLoopAgent({ ...gated({ gate: agent, conversationId: "chat", model, tools }) });
    const result = await looping.stream({ messages });
    const request = (await result.content).find((part) => part.type === "tool-approval-request")!;
    return { request, history: [...messages, ...(await result.responseMessages)] };
  }
  for (const approved of [true, false]) {
    const { request, history } = await run([{ role: "user", content: JSON.stringify([refund(approved ? 1 : 2)]) }]);
    if (approved) await person.confirm(cardOf(request)!.actionId, { waitSeconds: 0 });
    const { approvalId } = request;
    await run([...history, { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved }] }]);
    assert.match(heardBy(model).join(), approved ? /approved and written/ : /cancelled/);
  }
  assert.deepEqual(runs, [100]);
});

test("a token that fails on resuming is no error, and the model isn't told that nothing was written", async (t) => {
  const { tools, tenant } = await setUp();
  t.mock.method(console, "error", () => {});
  let token = gate.token("agent", tenant);
  const chat = new Chat({ gate: new Client({ url: gate.url, token: () => token }), tools });
  await chat.ask(refund(1), refund(2));
  token = "expired";
  await chat.answer(true, false);
  assert.equal(chat.results[0]!.status, "unknown");
  assert.deepEqual(
    chat.told.map((text) => /couldn't be learned \(unauthenticated\)/.test(text)),
    [true, true],
  );
});
