// An MCP server on the official TypeScript SDK, which answers 400 to an unknown session as that SDK's examples do.
// Arguments: its port, and a folder. It notes calls in `calls` there, and takes the next mishaps from `mishaps`.

import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

const require = createRequire(new URL("../../programs/", import.meta.url));
const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { CallToolRequestSchema, ListToolsRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const [port, folder] = process.argv.slice(2);
const sessions = new Map();
const inputSchema = {
  type: "object",
  properties: {
    id: { type: "string" },
    note: { type: "string", default: null },
    notify: { type: "boolean", default: true },
    fields: { type: "object", properties: { title: { type: "string", default: "" }, state: { type: "string" } } },
    labels: { anyOf: [{ type: "array", items: { type: "string" } }, { type: "null" }] },
  },
};

const note = (input) => appendFileSync(`${folder}/calls`, `${JSON.stringify(input)}\n`);

function nextMishap() {
  const [next, ...rest] = JSON.parse(readFileSync(`${folder}/mishaps`));
  writeFileSync(`${folder}/mishaps`, JSON.stringify(rest));
  return next;
}

async function newSession() {
  const server = new Server({ name: "tickets", version: "1" }, { capabilities: { tools: {} } });
  const tools = ["find", "edit"].map((name) => ({ name, inputSchema }));
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
    note(params.arguments);
    return { content: [], structuredContent: { got: params.arguments } };
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const listener = createServer(async (request, response) => {
  const body = request.method === "POST" ? await json(request) : undefined;
  const mishap = body?.method === "tools/call" && nextMishap();
  if (mishap === "forget") sessions.clear();
  else if (mishap) {
    // As a proxy answers when the tool has run and its result is lost.
    note(body.params.arguments);
    return mishap === "hang up" ? request.socket.destroy() : response.writeHead(mishap).end();
  }
  const transport = body?.method === "initialize" ? await newSession() : sessions.get(request.headers["mcp-session-id"]);
  if (transport) return transport.handleRequest(request, response, body);
  const error = { code: -32000, message: "Bad Request: No valid session ID provided" };
  response.writeHead(400, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", error, id: null }));
});
listener.listen(Number(port), "127.0.0.1", () => console.log(String(listener.address().port)));
