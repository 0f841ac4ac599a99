// All that depends on `countersign dev`. In production the addresses are settings, and your own issuer signs the tokens.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";

import type { Identity } from "@countersign/sdk";

const binary = process.env.COUNTERSIGN_BIN ?? "countersign";
const dir = process.env.COUNTERSIGN_DIR ?? ".countersign";

const addresses = await readFile(`${dir}/dev.json`, "utf8").catch(() => {
  console.error("Start `countersign dev` in this folder first.");
  process.exit(1);
});
export const { httpUrl: gateUrl, databaseUrl }: { httpUrl: string; databaseUrl: string } = JSON.parse(addresses);

async function token(kind: string, claims: Record<string, string | null | undefined>) {
  const flags = Object.entries({ dir, ...claims }).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
  return (await promisify(execFile)(binary, ["token", kind, ...flags])).stdout.trim();
}

/** Stages writes for this one person. It can't approve them. */
export function agentToken({ tenantId, organizationId, userId }: Identity) {
  return token("agent", { agent: "assistant", tenant: tenantId, org: organizationId, user: userId });
}

/** Runs what is approved already, for anyone. It can't stage or approve. */
export function workerToken() {
  return token("worker", { agent: "assistant", tenant: "*" });
}
