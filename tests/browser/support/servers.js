// The loopback servers beside the gate.

import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";

/** With `tls`, a key and a certificate, it serves HTTPS. */
export async function listen(handler, tls) {
  const server = (tls ? createSecureServer(tls, handler) : createServer(handler)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  return { server, stop, url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}` };
}

export async function freeAddress() {
  const { url, stop } = await listen();
  stop();
  return url;
}

/** An empty page on another origin than the gate's, for the tests to put cards in. */
export function hostPage(_request, response) {
  response.writeHead(200, { "content-type": "text/html" }).end('<!doctype html><html lang="en"><title>Host</title>');
}
