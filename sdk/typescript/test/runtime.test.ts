import assert from "node:assert/strict";
import { after, test } from "node:test";

import { type Call, Client, finish, type Outcome, type RuntimeTool, stage, ToolError, work } from "@countersign/sdk";

import { DevGate, until } from "./support/gate.ts";

const gate = await DevGate.start();
after(() => gate.stop());

const writeGate = "per-write";
const errorOf = (outcome: Outcome) => outcome.pendingAction.executionResult?.error;

type Refund = { order: string; amount: number };

function refunds(more: Partial<RuntimeTool<Refund>> = {}) {
  const tool = {
    name: "billing.refund",
    version: "1",
    runs: [] as Refund[],
    preview: ({ order, amount }: Refund) => ({
      records: [{ recordId: order, recordVersion: tool.version, fieldDiff: [{ field: "amount", after: amount }] }],
    }),
    run: (input: Refund): unknown => tool.runs.push(input),
  };
  return Object.assign(tool, more) as typeof tool;
}

async function approved<Input>(
  who: { agent: Client; person: Client },
  tool: RuntimeTool<Input>,
  input: Refund | object,
) {
  const { id } = (await stage(who.agent, tool, { input: { ...input }, writeGate })).pendingAction;
  await who.person.confirm(id, { waitSeconds: 0 });
  return id;
}

test("of two processes, one runs the function and both get its output", async () => {
  const [who, tool] = [gate.tenant(), refunds()];
  const id = await approved(who, tool, { order: "A", amount: 5 });
  const outcomes = await Promise.all([finish(who.agent, tool, id), finish(who.agent, tool, id)]);
  assert.deepEqual(
    outcomes.map(({ mutationResult }) => mutationResult?.output),
    [1, 1],
  );
  await assert.rejects(finish(who.agent, { ...tool, name: "mail.send" }, id), /not of mail.send/);
});

test("a record that changed since the preview stops the function", async () => {
  const [who, tool] = [gate.tenant(), refunds()];
  const id = await approved(who, tool, { order: "A", amount: 5 });
  tool.version = "2";
  assert.equal(errorOf(await finish(who.agent, tool, id))?.code, "stale_version");
  assert.deepEqual(tool.runs, []);
});

test("a record that appears after the preview stops a function, unless it writes only its claim's", async () => {
  const who = gate.tenant();
  for (const [name, code] of [
    ["billing.refund", "diff_mismatch"],
    ["mail.send", undefined],
  ] as const) {
    const [records, runs] = [[{ recordId: "a", recordVersion: "1" }], [] as string[]];
    const tool: RuntimeTool = { name, preview: () => ({ records }), run: (_, call) => runs.push(...call.recordIds) };
    const id = await approved(who, tool, {});
    records.push({ recordId: "b", recordVersion: "1" });
    assert.deepEqual([errorOf(await finish(who.agent, tool, id))?.code, runs], [code, code ? [] : ["a"]]);
  }
});

test("a bound input is checked only once it is filled in", async () => {
  for (const [bound, code, written] of [
    ["A", undefined, ["A"]],
    [7, "invalid_input", []],
  ] as const) {
    const { agent, person } = gate.tenant();
    const [previews, runs] = [[] as string[], [] as string[]];
    const tool: RuntimeTool<string> = {
      name: "billing.refund",
      parse(input) {
        const { order } = input as Refund;
        assert.equal(typeof order, "string");
        return order;
      },
      preview: (order) => (previews.push(order), {}),
      run: (order) => runs.push(order),
    };
    const bindings = [{ pointer: "/order", fromCallId: "a", resultPointer: "/output" }];
    const calls = [
      { callId: "a", toolName: "mail.send", input: {} },
      { callId: "b", toolName: tool.name, input: { order: null }, bindings },
    ];
    const plan = { calls, writeGate: "plan-reviewed", conversationId: "c", title: "Refund" } as const;
    const { id, actions } = (await agent.prepareBatch(plan)).batch;
    await person.confirmBatch(id, { approvedCallIds: [], waitSeconds: 0 });
    await finish(agent, { name: "mail.send", run: () => bound }, actions[0]!.id);
    assert.deepEqual([errorOf(await finish(agent, tool, actions[1]!.id))?.code, runs, previews], [code, written, []]);
  }
});

test("a card with no versioned record lets no existing record be written", async () => {
  const [fresh, existing] = [{ recordId: "x" }, { recordId: "x", recordVersion: "1" }];
  for (const [name, shown, code, written] of [
    ["billing.refund", [], "diff_mismatch", []],
    ["billing.refund", [{ recordId: "other" }], "diff_mismatch", []],
    ["billing.refund", [fresh], "diff_mismatch", []],
    ["mail.send", [fresh], "diff_mismatch", []],
    ["mail.send", [{ recordId: "other" }], undefined, ["other"]],
  ] as const) {
    const [who, runs] = [gate.tenant(), [] as string[][]];
    const run = (_: unknown, call: Call) => runs.push(call.recordIds);
    const id = await approved(who, { name, preview: () => ({ records: [...shown] }), run }, {});
    const outcome = await finish(who.agent, { name, preview: () => ({ records: [existing] }), run }, id);
    assert.deepEqual([errorOf(outcome)?.code, runs], [code, code ? [] : [written]], JSON.stringify([name, shown]));
  }
});

test("a create runs though its previews differ in ids and values, but not once its preview refuses", async () => {
  const who = gate.tenant();
  const fieldDiff = () => [{ field: "token", after: crypto.randomUUID() }];
  const preview = () => ({
    records: ["x", crypto.randomUUID()].map((recordId) => ({ recordId, fieldDiff: fieldDiff() })),
  });
  const tool = refunds();
  const create = { ...tool, preview };
  assert.equal((await finish(who.agent, create, await approved(who, create, { order: "A" }))).written, true);

  const taken = { ...tool, preview: () => Promise.reject(new ToolError("taken", "x exists")) };
  assert.equal(errorOf(await finish(who.agent, taken, await approved(who, create, { order: "B" })))?.code, "taken");
  assert.deepEqual(tool.runs, [{ order: "A" }]);
});

test("a second preview that throws is tried again, and then fails the action as unwritten", async (t) => {
  t.mock.method(console, "error", () => {});
  const who = gate.tenant();
  const failing = async (times: number) => {
    const id = await approved(who, refunds(), { order: "A", amount: times });
    const tool = refunds({ preview: (input) => (times-- > 0 ? assert.fail("s3cret") : refunds().preview(input)) });
    const outcome = await finish(who.agent, tool, id);
    assert.doesNotMatch(outcome.modelMessage, /s3cret/);
    return [errorOf(outcome)?.code, tool.runs.length];
  };
  assert.deepEqual(await failing(1), [undefined, 1]);
  assert.deepEqual(await failing(99), ["provider_error", 0]);
});

test("a revised input runs only if its preview is what the card showed", async () => {
  const { agent, person } = gate.tenant();
  const revisedTo = async (tool: RuntimeTool<Refund>, amount: unknown) => {
    const { id } = (await stage(agent, tool, { input: { order: crypto.randomUUID(), amount: 5 }, writeGate }))
      .pendingAction;
    const { order } = (await agent.get(id)).input as Refund;
    await person.confirm((await person.revise(id, { order, amount })).pendingAction.id, { waitSeconds: 0 });
    return finish(agent, tool, id);
  };
  const plain = refunds();
  assert.equal((await revisedTo(plain, 50)).written, true);
  assert.equal(plain.runs[0]?.amount, 50);

  const capped = refunds({ preview: (input) => plain.preview({ ...input, amount: Math.min(input.amount, 10) }) });
  const fee = { recordId: "fees", recordVersion: "1" };
  const wider = refunds({
    preview: (input) => ({ records: [...plain.preview(input).records, ...(input.amount > 10 ? [fee] : [])] }),
  });
  for (const tool of [capped, wider]) assert.equal(errorOf(await revisedTo(tool, 50))?.code, "diff_mismatch");

  const checked = refunds({ parse: (input) => (assert.ok((input as Refund).amount > 0), input as Refund) });
  assert.equal(errorOf(await revisedTo(checked, -1))?.code, "invalid_input");
  assert.deepEqual([capped.runs, wider.runs, checked.runs], [[], [], []]);
});

test("an output that can't be kept doesn't lose the write", async () => {
  const who = gate.tenant();
  const cycle: unknown[] = [];
  cycle.push(cycle);
  for (const [index, output] of [cycle, "x".repeat(1_100_000), "\0", "\ud800", undefined].entries()) {
    const tool = { name: "mail.send", run: () => output };
    assert.equal(
      (await finish(who.agent, tool, await approved(who, tool, { index }))).written,
      true,
      `output ${index}`,
    );
  }
});

test("a token's function that fails once doesn't lose a write's report", async () => {
  const who = gate.tenant();
  const token = gate.token("agent", who.tenant);
  const faults: Error[] = [];
  const agent = new Client({ url: gate.url, token: () => (faults.length ? Promise.reject(faults.pop()) : token) });
  const tool = refunds({ run: () => faults.push(new Error("the token's issuer is down")) });
  const { written } = await finish(agent, tool, await approved(who, tool, { order: "A", amount: 5 }));
  assert.deepEqual([written, faults], [true, []]);
});

test("a function that outlasts its lease keeps its claim, even once the signal has aborted", async () => {
  const who = gate.tenant();
  let renewals = 0;
  const counting: typeof fetch = (url, init) => (
    (renewals += Number(String(url).endsWith("/renew"))),
    fetch(url, init)
  );
  const agent = new Client({ url: gate.url, token: gate.token("agent", who.tenant), fetch: counting });
  const stop = new AbortController();
  const slow = { name: "mail.send", run: () => (stop.abort(), until(() => renewals > 3)) };
  assert.equal((await finish(agent, slow, await approved(who, slow, {}), { signal: stop.signal })).written, true);
});

function startWorker(worker: Client, tools: RuntimeTool[], concurrency?: number) {
  const [stop, outcomes, errors] = [new AbortController(), [] as Outcome[], [] as unknown[]];
  const done = work(worker, tools, {
    signal: stop.signal,
    concurrency,
    onError: (error) => errors.push(error),
    async onOutcome(outcome) {
      outcomes.push(outcome);
      throw new Error("the hook's own");
    },
  });
  return { outcomes, errors, end: () => (stop.abort(), done) };
}

test("a worker runs a function as its requester, on the records that are ticked and fresh", async () => {
  const { tenant, client } = gate.tenant();
  let call: Call | undefined;
  const mail: RuntimeTool = {
    name: "mail.send",
    preview: (_input, { userId }) => ({
      records: ["a", "b", "c"].map((recordId) => ({ recordId, recordVersion: userId })),
    }),
    versions: (_input, { tenantId }) => (tenantId === tenant ? { a: "asker", b: "asker", c: "changed" } : {}),
    run: (_input, given) => void (call = given),
  };
  const ids = { conversationId: "chat", callId: "call", metadata: { thread: 1 } };
  const { id } = (await stage(client("agent", "asker"), mail, { input: {}, writeGate, ...ids })).pendingAction;
  await client("person", "asker").select(id, { leaveOut: ["b"] });
  await client("person", "asker").confirm(id, { waitSeconds: 0 });
  const worker = startWorker(client("worker"), [mail]);
  await until(() => worker.outcomes.length);
  await worker.end();
  assert.partialDeepStrictEqual(call, { ...ids, actionId: id, tenantId: tenant, userId: "asker" });
  assert.deepEqual([call?.recordIds, call?.records.length, typeof call?.idempotencyKey], [["a"], 3, "string"]);
});

test("a worker keeps to its concurrency, and stops only when its functions have been reported", async () => {
  const who = gate.tenant();
  const releases: (() => void)[] = [];
  const held = { name: "mail.send", run: () => new Promise<void>((resolve) => releases.push(resolve)) };
  for (const index of [1, 2, 3, 4]) await approved(who, held, { index });
  const worker = startWorker(who.client("worker"), [held], 2);
  await until(() => releases.length === 2);
  assert.equal((await who.agent.claimable({ waitSeconds: 0 })).length, 2);
  releases[0]!();
  await until(() => releases.length === 3);
  const ended = worker.end();
  releases.forEach((release) => release());
  await ended;
  assert.deepEqual(
    worker.outcomes.map(({ written }) => written),
    [true, true, true],
  );
  assert.equal((await who.agent.claimable({ waitSeconds: 0 })).length, 1);
});

test("a worker goes on past functions that throw, and rests an action that it can't start", async () => {
  const who = gate.tenant();
  let tries = 0;
  const stuck = refunds({ versions: () => Promise.reject(new Error(`try ${++tries}`)) });
  const mail: RuntimeTool<{ fault?: string }> = {
    name: "mail.send",
    run({ fault }) {
      if (fault) throw fault === "known" ? new ToolError("bounced", "no such address") : new Error("s3cret");
    },
  };
  await approved(who, stuck, { order: "A", amount: 1 });
  for (const fault of ["known", "other", undefined]) await approved(who, mail, { fault });
  const worker = startWorker(who.client("worker"), [stuck, mail], 1);
  await until(() => worker.outcomes.length === 3);
  await worker.end();
  assert.deepEqual(
    worker.outcomes.map((outcome) => errorOf(outcome)?.code),
    ["bounced", "outcome_unknown", undefined],
  );
  assert.doesNotMatch(JSON.stringify(worker.outcomes), /s3cret/);
  assert.match(worker.errors.join(), /try 1.*s3cret/);
  assert.deepEqual(stuck.runs, []);
  assert.equal((await who.agent.claimable({ waitSeconds: 0 }))[0]?.toolName, stuck.name, "it is still on offer");
});

test("a worker's hook hears of a stale action, whose function never ran", async () => {
  const [who, tool] = [gate.tenant(), refunds()];
  await approved(who, tool, { order: "A", amount: 5 });
  tool.version = "2";
  const worker = startWorker(who.client("worker"), [tool]);
  assert.equal(errorOf(await until(() => worker.outcomes[0]))?.code, "stale_version");
  await worker.end();
  assert.deepEqual(tool.runs, []);
});

test("a worker that the gate refuses from the start rejects", async () => {
  await assert.rejects(work(new Client({ url: gate.url, token: "wrong" }), [refunds()]), { code: "unauthenticated" });
});
