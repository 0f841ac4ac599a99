import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { type ActionEvents, Client, CountersignError, type Outcome, stage, work } from "@countersign/sdk";

import { DevGate, until } from "./support/gate.ts";
import { generate, GENERATED } from "./support/generate.ts";

const gate = await DevGate.start();
after(() => gate.stop());

const writeGate = "per-write";
const addNote = async (agent: Client, values: object = { body: "a note" }) =>
  (await agent.prepare({ toolName: "notes.add", input: { values }, writeGate })).pendingAction;

test("the generated types are those of this gate", async () => {
  assert.ok((await generate(gate.url)) === readFileSync(GENERATED, "utf8"), "run `npm run generate`");
});

test("an integer beyond 2^53 is exact both ways", async () => {
  const { agent, person, tenant } = gate.tenant();
  const size = 2n ** 63n - 1n;
  const { id } = await addNote(agent, { body: "1234567890123456789", size });
  await person.confirm(id);
  assert.equal(gate.sql(`SELECT size FROM notes WHERE tenant_id = '${tenant}'`), String(size));
  const input = { size: -size, small: 7, fraction: 0.1234567890123456, text: "1234567890123456789" };
  const { pendingAction } = await agent.prepare({ toolName: "mail.send", input, writeGate });
  assert.deepEqual(pendingAction.input, input);
  await assert.rejects(addNote(agent, { body: "b", size: NaN }), /JSON has no NaN/);
});

test("a wait follows a revision, and only the end is written", async () => {
  const { agent, person } = gate.tenant();
  const { id } = await addNote(agent);
  const early = await agent.wait(id, { timeoutSeconds: 0 });
  assert.deepEqual([early.ok, early.written], [true, false]);
  const waiting = agent.wait(id);
  const revised = (await person.revise(id, { values: { body: "better" } })).pendingAction;
  await person.confirm(revised.id);
  const outcome = await waiting;
  assert.deepEqual([outcome.written, outcome.pendingAction.id], [true, revised.id]);
});

test("a person looks back, undoes and refreshes", async () => {
  const { agent, person } = gate.tenant();
  const call = { conversationId: "a/b c", callId: "c&1", metadata: { thread: 7 } };
  const staged = await agent.prepare({ toolName: "notes.add", input: { values: { body: "x" } }, writeGate, ...call });
  assert.equal((await person.cancel(staged.pendingAction.id, { reason: "not yet" })).written, false);
  const { id } = (await person.refresh(staged.pendingAction.id)).pendingAction;
  const found = await agent.find(call.conversationId, call.callId);
  assert.deepEqual([found?.id, found?.metadata], [id, call.metadata]);
  assert.equal(await agent.find(call.conversationId, "other"), undefined);
  await person.confirm(id);
  assert.ok((await person.history(id)).length >= 2);
  assert.equal((await person.list({ status: "confirmed" })).actions[0]?.id, id);
  assert.equal((await person.search({ toolName: "notes.add" })).total, 2);
  assert.ok((await new Response(await person.export("csv")).text()).includes(id));
  assert.equal((await person.undo(id)).pendingAction.origin?.kind, "undo");
  await assert.rejects(person.recordFinding(id, { written: true }), { code: "invalid_status" });
});

test("a batch is written only if every call is", async () => {
  const { agent, person } = gate.tenant();
  const batchOf = async (conversationId: string) => {
    const calls = ["a", "b"].map((body) => ({ callId: body, toolName: "notes.add", input: { values: { body } } }));
    return (await agent.prepareBatch({ calls, conversationId, writeGate })).batch.id;
  };
  const [whole, part, none] = [await batchOf("1"), await batchOf("2"), await batchOf("3")];
  await person.confirmBatch(whole, { approvedCallIds: ["a", "b"], waitSeconds: 0 });
  assert.equal((await agent.waitBatch(whole)).written, true);
  assert.equal((await person.selectBatch(part, { leaveOut: ["b"] })).actions[1]?.callLeftOut, true);
  assert.equal((await person.confirmBatch(part, { approvedCallIds: ["a"] })).written, false);
  await agent.cancelBatch(none);
  assert.equal((await agent.getBatch(none)).actions[0]?.status, "cancelled");
});

test("a manager tightens a policy, and a refusal says what to tell the model", async () => {
  const { agent, person } = gate.tenant();
  const { revision } = await person.setPolicy("support", { mutationPolicy: "read-only" });
  assert.equal((await person.getPolicy("support")).effective, "read-only");
  await assert.rejects(addNote(agent), { name: "CountersignError", code: "read_only_agent", modelMessage: /refused/ });
  await assert.rejects(person.clearPolicy("support", { ifRevision: 0 }), { code: "stale_version" });
  await person.clearPolicy("support", { ifRevision: revision });
  assert.equal((await person.policies())[0]?.effective, "confirm-required");
  assert.equal((await person.policyHistory("support")).length, 2);
});

test("a token's function is asked each time, and a signal ends a wait", async () => {
  const { agent, tenant } = gate.tenant();
  const tokens = ["wrong", gate.token("person", tenant)];
  const person = new Client({ url: `${gate.url}/`, token: async () => tokens.shift()! });
  await assert.rejects(person.me(), { code: "unauthenticated" });
  assert.equal((await person.me()).tenantId, tenant);
  const stop = new AbortController();
  const waiting = agent.wait((await addNote(agent)).id, { signal: stop.signal });
  stop.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);
  await assert.rejects(agent.get(".."), TypeError);
  await assert.rejects(agent.changes().next(), { code: "forbidden" });
});

test("a signal ends a request whose token's function hangs", { timeout: 10_000 }, async () => {
  const stop = new AbortController();
  const asking = new Client({ url: gate.url, token: () => new Promise(() => {}) }).me({ signal: stop.signal });
  stop.abort(new Error("enough"));
  await assert.rejects(asking, /enough/);
});

function follow(person: Client) {
  const stop = new AbortController();
  const seen = { resets: 0, heard: [] as ActionEvents[], end: () => (stop.abort(), done) };
  const done = (async () => {
    for await (const each of person.events({ signal: stop.signal, onReset: () => seen.resets++ }))
      seen.heard.push(each);
  })();
  return seen;
}

test("a page hears the domain events of its own confirmed actions, each once", async () => {
  const { agent, person, client } = gate.tenant();
  const before = await addNote(agent, { body: "before" });
  await person.confirm(before.id);
  const page = follow(person);
  await until(() => page.resets);
  await person.undo(before.id);
  await client("person", "other").confirm((await addNote(client("agent", "other"))).id);
  await person.cancel((await addNote(agent, { body: "cancelled" })).id);
  const first = await addNote(agent, { body: "first" });
  await person.confirm(first.id);
  await until(() => page.heard.length);
  await person.undo(first.id);
  const second = await addNote(agent, { body: "second" });
  await person.confirm(second.id);
  await until(() => page.heard.length > 1);
  await page.end();
  assert.deepEqual(
    page.heard.map(({ action }) => action.id),
    [first.id, second.id],
  );
  assert.equal(page.heard[0]!.events[0]!.subject, "note.created");
});

test("a wait, a page and a worker all outlast a restart of the gate", async () => {
  const { agent, person, client } = gate.tenant();
  const mail = { name: "mail.send", run: () => "sent" };
  const { id } = (await stage(agent, mail, { input: { to: "a" }, writeGate })).pendingAction;
  const [stop, errors, outcomes] = [new AbortController(), [] as unknown[], [] as Outcome[]];
  const hooks = { onError: (error: unknown) => errors.push(error), onOutcome: (each: Outcome) => outcomes.push(each) };
  const working = work(client("worker"), [mail], { signal: stop.signal, ...hooks });
  const waiting = agent.wait(id);
  const page = follow(person);
  await until(() => page.resets);

  await gate.pause();
  await assert.rejects(agent.get(id), { code: "unavailable" });
  await until(() => errors.length);
  await gate.resume();

  await person.confirm(id, { waitSeconds: 0 });
  assert.equal((await waiting).pendingAction.executionResult?.output, "sent");
  await until(() => outcomes.length && (page.heard.length || page.resets > 1));
  stop.abort();
  await Promise.all([working, page.end()]);
  assert.ok(errors.every((error) => error instanceof CountersignError && error.isTransient));
});
