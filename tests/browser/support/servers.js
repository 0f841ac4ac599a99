// The two loopback servers beside the gate: an OpenID provider, and a host that serves the chat example.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname } from "node:path";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const CLIENT_ID = "countersign-inbox";
export const CLIENT_SECRET = randomUUID();

const CONTENT_TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const LOGIN_FORM = `<!doctype html><form method="post"><input name="login" aria-label="Login"><button>Continue</button>`;

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  return { server, stop, url: `http://127.0.0.1:${server.address().port}` };
}

export async function serveChatExample(request, response) {
  const name = basename(request.url) || "index.html";
  const file = await readFile(new URL(`../../../examples/chat/${name}`, import.meta.url)).catch(() => undefined);
  response.writeHead(file ? 200 : 404, { "content-type": CONTENT_TYPES[extname(name)] ?? "text/plain" }).end(file);
}

/** A request handler. `accounts` maps each login to the claims of its ID token. */
export function openIdProvider({ issuer, redirectUri, accounts }) {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  const provider = new Provider(issuer, {
    clients: [{ client_id: CLIENT_ID, client_secret: CLIENT_SECRET, redirect_uris: [redirectUri] }],
    jwks: { keys: [key] },
    cookies: { keys: [randomUUID()] },
    pkce: { required: () => true },
    claims: { openid: ["sub", "username", "tenant", "features"] },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts.get(sub) }) }),
  });
  const protocol = provider.callback();

  return async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return protocol(request, response);
    if (request.method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(LOGIN_FORM);
    const accountId = new URLSearchParams(await text(request)).get("login");
    if (!accounts.has(accountId)) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
    grant.addOIDCScope("openid");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  };
}
