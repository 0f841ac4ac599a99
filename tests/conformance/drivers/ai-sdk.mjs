// The Vercel AI SDK's driver. It needs `npm ci` and `npm run build` in sdk/typescript.

import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

const require = createRequire(new URL("../../../sdk/typescript/package.json", import.meta.url));
const { generateText, isStepCount, tool } = require("ai");
const { MockLanguageModelV4 } = require("ai/test");
const { z } = require("zod");
const { cardOf, Client, work } = require("@countersign/sdk");
const { callOf, gated, gateTools, runtimeTools } = require("@countersign/sdk/ai");

const folder = process.argv[2];
const gate = new Client();

function logged(name, shape, answer) {
  return tool({
    inputSchema: z.object(shape),
    execute(input, options) {
      const run = { tool: name, input, conversation: callOf(options).conversationId };
      appendFileSync(join(folder, "runs.jsonl"), `${JSON.stringify(run)}\n`);
      return answer(input);
    },
  });
}

const tools = {
  refund: logged("refund", { order: z.string(), amount: z.int() }, ({ amount }) => {
    if (amount === 13) throw new Error("s3cret");
    return `refunded ${amount}`;
  }),
  close_account: logged("close_account", { account: z.string() }, () => "closed"),
  send_offer: logged("send_offer", { to: z.string() }, () => "sent"),
  opening_hours: tool({ inputSchema: z.object({}), execute: () => "9 to 5" }),
};

function previewRefund({ order, amount }) {
  const recordVersion = readFileSync(join(folder, "orders", order), "utf8");
  const fieldDiff = [{ field: "refunded", before: 0, after: amount }];
  return { records: [{ recordId: order, entityType: "order", recordVersion, fieldDiff }] };
}

const gating = { refund: { preview: previewRefund }, opening_hours: false };

/** Makes the calls after a user's message, and says "done" after their results. */
function scripted(calls) {
  const asPart = ({ id, name, args }) => ({
    type: "tool-call",
    toolCallId: id,
    toolName: name,
    input: JSON.stringify(args),
  });
  return new MockLanguageModelV4({
    async doGenerate({ prompt }) {
      const isAsked = prompt.at(-1).role === "user";
      return {
        content: isAsked ? calls.map(asPart) : [{ type: "text", text: "done" }],
        finishReason: { unified: isAsked ? "tool-calls" : "stop" },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
}

const pathOf = (name) => join(folder, `${encodeURIComponent(name)}.json`);
const load = (name) => (existsSync(pathOf(name)) ? JSON.parse(readFileSync(pathOf(name), "utf8")) : []);
const save = (name, messages) => writeFileSync(pathOf(name), JSON.stringify(messages));

async function run(conversationId, messages, calls) {
  const model = scripted(calls);
  const result = await generateText({
    ...gated({ gate, conversationId, model, tools: { ...tools, ...(await gateTools(gate)) }, gating }),
    messages,
    stopWhen: isStepCount(5),
  });
  const history = [...messages, ...result.responseMessages];
  const paused = result.content.filter((part) => part.type === "tool-approval-request");
  if (paused.length) {
    const state = randomUUID();
    save(state, { history, calls, approvalIds: paused.map((part) => part.approvalId) });
    return { state, cards: [...new Set(paused.map((part) => cardOf(part).approvalUrl))] };
  }
  save(conversationId, history);
  const { prompt } = model.doGenerateCalls.at(-1);
  const turn = prompt.findLastIndex(({ role }) => role === "assistant");
  const told = prompt.slice(turn + 1).flatMap(({ content }) => content);
  // The adapter replaces an id that was used before, and the suite goes by the script's.
  const scriptedId = ({ toolCallId }) =>
    calls[prompt[turn].content.findIndex((call) => call.toolCallId === toolCallId)].id;
  const asText = ({ output }) => (typeof output.value === "string" ? output.value : JSON.stringify(output));
  return { results: Object.fromEntries(told.map((part) => [scriptedId(part), asText(part)])) };
}

const operations = {
  ask: ({ conversation, calls }) =>
    run(conversation, [...load(conversation), { role: "user", content: "Go on." }], calls),
  resume({ conversation, state, approve }) {
    const { history, calls, approvalIds } = load(state);
    const content = approvalIds.map((approvalId) => ({
      type: "tool-approval-response",
      approvalId,
      approved: approve,
    }));
    return run(conversation, [...history, { role: "tool", content }], calls);
  },
  async work() {
    const stop = new AbortController();
    let answer;
    await work(new Client({ token: process.env.WORKER_TOKEN }), runtimeTools(tools, gating), {
      signal: stop.signal,
      onOutcome({ pendingAction: { id, status, conversationId } }) {
        answer ??= { actionId: id, status, conversation: conversationId };
        stop.abort();
      },
    });
    return answer;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  let answer;
  try {
    answer = await operations[request.op](request);
  } catch (error) {
    answer = { error: error.stack };
  }
  console.log(JSON.stringify(answer));
}
