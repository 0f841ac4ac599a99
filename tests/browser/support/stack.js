// Starts and stops all that the tests share: `countersign dev`, the servers beside it, and a browser.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import pg from "pg";
import { BROWSERS } from "./browsers.js";
import { API_TOKEN, contactsApi } from "./contacts-api.js";
import { CLIENT_ID, CLIENT_SECRET, openIdProvider } from "./open-id.js";
import { listen, hostPage } from "./servers.js";

export const BINARY =
  process.env.COUNTERSIGN_BIN ?? fileURLToPath(new URL("../../../target/debug/countersign", import.meta.url));
const FILE_SERVER = fileURLToPath(new URL("../../programs/node_modules/.bin/mcp-server-filesystem", import.meta.url));
const SILENT_SERVER = fileURLToPath(new URL("../fixture/silent-server.js", import.meta.url));
const API_DOCUMENT = fileURLToPath(new URL("../fixture/contacts.yaml", import.meta.url));

/** How long any wait may take. It only ends a test that has failed, so it suits the slowest machine. */
export const PATIENCE_MS = 120_000;

export const stack = { accounts: new Map() };
const cleanUps = [];

/** Polls until `probe` answers something truthy. */
export async function until(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(50)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`timed out waiting until ${what}`);
}

export async function startStack(browserName = "Chromium") {
  const [provider, host, api] = [await listen(), await listen(hostPage), await listen(contactsApi)];
  cleanUps.push(provider.stop, host.stop, api.stop);
  stack.env = { ...process.env, CONTACTS_URL: api.url, CONTACTS_TOKEN: API_TOKEN };
  stack.hostUrl = host.url;

  const { httpUrl, databaseUrl, natsUrl } = await startGate(provider.url, host.url);
  Object.assign(stack, { url: httpUrl.replace(/\/$/, ""), databaseUrl, natsUrl, browserName });
  const redirectUri = `${stack.url}/auth/callback`;
  provider.server.on(
    "request",
    openIdProvider({ issuer: provider.url, redirectUri, accounts: stack.accounts }).handler,
  );

  stack.database = new pg.Pool({ connectionString: databaseUrl });
  cleanUps.push(() => stack.database.end());
  await stack.database.query(await fixture("shop.sql"));
  await stack.database.query(await fixture("crm.sql"));

  stack.browser = await BROWSERS[browserName]((stack.downloadsDir = join(stack.dir, "downloads")));
  cleanUps.push(() => stack.browser.close());
}

export async function stopStack() {
  while (cleanUps.length > 0) await cleanUps.pop()();
}

/** What `countersign token` prints. */
export async function mint(kind, ...options) {
  const { stdout } = await promisify(execFile)(BINARY, ["token", kind, "--dir", stack.dir, ...options]);
  return stdout.trim();
}

function fixture(name) {
  return readFile(new URL(`../fixture/${name}`, import.meta.url), "utf8");
}

async function startGate(issuer, hostUrl) {
  if (!existsSync(BINARY)) throw new Error(`${BINARY} is missing: run \`cargo build\`, or set COUNTERSIGN_BIN`);
  if (!existsSync(FILE_SERVER)) throw new Error(`${FILE_SERVER} is missing: run \`npm ci\` in tests/programs`);
  const dir = (stack.dir = await mkdtemp(join(tmpdir(), "countersign-browser-")));
  cleanUps.push(() => rm(dir, { recursive: true }));
  // Under root, Postgres runs as its own user, who must be able to reach the folder.
  await chmod(dir, 0o755);
  await mkdir((stack.filesDir = join(dir, "files")));
  stack.config = (await fixture("countersign.toml")) + localSettings(hostUrl);
  await writeFile(join(dir, "countersign.toml"), stack.config + signInSettings(issuer));
  return runDev(dir, { ...stack.env, SIGN_IN_SECRET: CLIENT_SECRET }, cleanUps);
}

/** Runs `countersign dev` on the folder's countersign.toml, and answers with its addresses. */
export function runDev(dir, env, cleanUps) {
  const config = join(dir, "countersign.toml");
  const gate = spawn(BINARY, ["dev", "--config", config, "--dir", dir, "--port", "0"], { env });
  let output = "";
  for (const stream of [gate.stdout, gate.stderr]) stream.on("data", (chunk) => (output += chunk));
  const exit = once(gate, "exit");
  cleanUps.push(() => gate.kill() && exit);

  const addresses = () => {
    if (gate.exitCode !== null) throw new Error(`countersign dev stopped:\n${output}`);
    return readFile(join(dir, "dev.json"), "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
  };
  return until("countersign dev is ready", addresses);
}

function localSettings(hostUrl) {
  return `
[providers.files]
kind = "mcp"
command = ${JSON.stringify([process.execPath, FILE_SERVER, stack.filesDir])}

[providers.printer]
kind = "mcp"
command = ${JSON.stringify([process.execPath, SILENT_SERVER])}
timeout_seconds = 4

[providers.contacts]
kind = "http"
url_env = "CONTACTS_URL"
token_env = "CONTACTS_TOKEN"
headers = { X-Tenant = "{tenant}" }
openapi = ${JSON.stringify(API_DOCUMENT)}

[http]
allowed_origins = ["${hostUrl}"]
`;
}

function signInSettings(issuer) {
  return `
[sign_in]
issuer = "${issuer}"
client_id = "${CLIENT_ID}"
client_secret_env = "SIGN_IN_SECRET"

[issuers.staff]
kind = "person"
issuer = "${issuer}"
audience = "${CLIENT_ID}"
jwks_url = "${issuer}/jwks"
claims = { user = "username" }
`;
}
