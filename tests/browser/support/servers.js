// The loopback servers beside the gate.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { basename, extname } from "node:path";

const CONTENT_TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };

/** With `tls`, a key and a certificate, it serves HTTPS. */
export async function listen(handler, tls) {
  const server = (tls ? createSecureServer(tls, handler) : createServer(handler)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  return { server, stop, url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}` };
}

export async function serveChatExample(request, response) {
  const name = basename(request.url) || "index.html";
  const file = await readFile(new URL(`../../../examples/chat/${name}`, import.meta.url)).catch(() => undefined);
  response.writeHead(file ? 200 : 404, { "content-type": CONTENT_TYPES[extname(name)] ?? "text/plain" }).end(file);
}
