// A server that keeps model messages itself, with one gated tool.

import { isStepCount, type ModelMessage, streamText, tool } from "ai";
import { z } from "zod";

import { cardOf } from "@countersign/sdk";
import { gated } from "@countersign/sdk/ai";

import { heardBy, scriptedModel } from "./chat.ts";
import type { DevGate } from "./gate.ts";

export const says = (...amounts: number[]): ModelMessage => ({
  role: "user",
  content: JSON.stringify(amounts.map((amount) => ["refund", JSON.stringify({ amount })])),
});

export function keptChat(gate: DevGate, during: () => unknown = () => {}) {
  const { agent, person } = gate.tenant();
  const [model, runs] = [scriptedModel(), [] as string[]];
  const refund = tool({
    inputSchema: z.object({ amount: z.int() }),
    contextSchema: z.object({ currency: z.string().default("EUR") }),
    async execute({ amount }, { context }) {
      await during();
      runs.push(`${amount} ${context.currency}`);
      return runs.at(-1);
    },
  });
  const gating = { refund: { name: "billing.refund" } };

  async function run(messages: ModelMessage[], abortSignal?: AbortSignal) {
    const result = streamText({
      ...gated({ gate: agent, conversationId: "chat", model, tools: { refund }, gating }),
      toolsContext: { refund: {} as { currency: string } },
      messages,
      abortSignal,
      stopWhen: isStepCount(5),
    });
    const history = [...messages, ...(await result.responseMessages)];
    const requests = (await result.content).filter((part) => part.type === "tool-approval-request");
    const answer = (...approvals: (boolean | undefined)[]): ModelMessage => ({
      role: "tool",
      content: requests.flatMap(({ approvalId }, n) =>
        approvals[n] === undefined ? [] : [{ type: "tool-approval-response", approvalId, approved: approvals[n] }],
      ),
    });
    function confirm() {
      const { actionId, batchId } = cardOf(requests[0])!;
      const approvedCallIds = requests.map((request) => cardOf(request)!.callId);
      return batchId
        ? person.confirmBatch(batchId, { approvedCallIds, waitSeconds: 0 })
        : person.confirm(actionId, { waitSeconds: 0 });
    }
    return { history, answer, confirm, card: cardOf(requests[0])! };
  }
  const statuses = async () => (await person.list()).actions.map(({ status }) => status);
  return { run, runs, agent, person, model, refund, statuses, heard: () => heardBy(model).join("\n") };
}
