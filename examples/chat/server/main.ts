import { fileURLToPath } from "node:url";

import { Client, CountersignError, type Identity, work } from "@countersign/sdk";
import { gated, gateTools, runtimeTools } from "@countersign/sdk/ai";
import { convertToModelMessages, isStepCount, pipeUIMessageStreamToResponse } from "ai";
import { streamText, toUIMessageStream, validateUIMessages } from "ai";
import express, { type Response } from "express";

import { agentToken, gateUrl, workerToken } from "./dev.ts";
import { scriptedModel } from "./scripted-model.ts";
import { listProducts } from "./shop.ts";
import { gating, tools } from "./tools.ts";

// For a real one, set AI_GATEWAY_API_KEY and name it here, as in "anthropic/claude-sonnet-5.5".
const model = scriptedModel;

type SignedIn = Response<unknown, { person: Identity }>;

const app = express();
app.use(express.static(fileURLToPath(new URL("../dist", import.meta.url))));

// Stands in for your app's own session: the gate says whose token this is.
app.use("/api", async (request, response: SignedIn, next) => {
  const token = request.get("authorization")?.replace(/^Bearer /, "");
  try {
    response.locals.person = await new Client({ url: gateUrl, token }).me();
  } catch (error) {
    if (!(error instanceof CountersignError)) throw error;
    return response.status(error.isTransient ? 503 : 401).send(error.message);
  }
  next();
});

app.get("/api/session", (_request, response: SignedIn) => {
  const { tenantId, userId } = response.locals.person;
  response.json({ tenantId, userId, gateUrl });
});

app.get("/api/products", async (_request, response: SignedIn) => {
  response.json(await listProducts(response.locals.person.tenantId));
});

app.post("/api/chat", express.json({ limit: "1mb" }), async (request, response: SignedIn) => {
  const { person } = response.locals;
  const gate = new Client({ url: gateUrl, token: await agentToken(person) });
  // The page could forge an approval in these. That gains it nothing: the adapter asks the gate.
  const messages = await validateUIMessages({ messages: request.body?.messages });
  const allTools = { ...tools, ...(await gateTools(gate)) };
  const agent = gated({ gate, conversationId: request.body.id, model, tools: allTools, gating });
  const { stream } = streamText({
    ...agent,
    instructions: `You manage a shop. Its products: ${JSON.stringify(await listProducts(person.tenantId))}`,
    messages: await convertToModelMessages(messages, { tools: agent.tools }),
    stopWhen: isStepCount(5),
  });
  await pipeUIMessageStreamToResponse({ response, stream: toUIMessageStream({ stream, originalMessages: messages }) });
});

const port = Number(process.env.PORT ?? 3000);
app.listen(port, "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`The chat is at http://127.0.0.1:${port}`);
});

// Runs what is approved while no page is open, or while this server was down.
await work(new Client({ url: gateUrl, token: workerToken }), runtimeTools(tools, gating));
