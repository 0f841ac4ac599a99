// Runs examples/chat as its README says, with a gate of its own.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import pg from "pg";
import { freeAddress } from "./servers.js";
import { BINARY, runDev, until } from "./stack.js";

export const EXAMPLE = fileURLToPath(new URL("../../../examples/chat", import.meta.url));

const run = promisify(execFile);

export class ChatExample {
  #cleanUps = [];

  async start() {
    this.dir = await mkdtemp(join(tmpdir(), "countersign-chat-"));
    this.#cleanUps.push(() => rm(this.dir, { recursive: true }));
    await chmod(this.dir, 0o755);
    this.url = await freeAddress();
    const config = await readFile(join(EXAMPLE, "countersign.toml"), "utf8");
    await writeFile(join(this.dir, "countersign.toml"), config.replace("http://127.0.0.1:3000", this.url));
    const { httpUrl, databaseUrl } = await runDev(this.dir, process.env, this.#cleanUps);
    this.gateUrl = httpUrl;
    this.database = new pg.Pool({ connectionString: databaseUrl });
    this.#cleanUps.push(
      () => this.database.end(),
      () => this.stopServer?.(),
    );
    await run(process.execPath, ["node_modules/.bin/vite", "build"], { cwd: EXAMPLE });
    await this.startServer();
  }

  async stop() {
    while (this.#cleanUps.length > 0) await this.#cleanUps.pop()();
  }

  async startServer() {
    await this.stopServer?.();
    const env = { ...process.env, COUNTERSIGN_BIN: BINARY, COUNTERSIGN_DIR: this.dir, PORT: new URL(this.url).port };
    const server = spawn(process.execPath, ["server/main.ts"], { cwd: EXAMPLE, env });
    let output = "";
    for (const stream of [server.stdout, server.stderr]) stream.on("data", (chunk) => (output += chunk));
    const exit = once(server, "exit");
    this.stopServer = () => server.kill("SIGKILL") && exit;
    await until("the chat's server is ready", () => {
      if (server.exitCode !== null) throw new Error(`the chat's server stopped:\n${output}`);
      return output.includes(this.url);
    });
  }

  async token(kind, tenant, ...options) {
    const command = ["token", kind, "--dir", this.dir, "--tenant", tenant, "--user", "you", ...options];
    return (await run(BINARY, command)).stdout.trim();
  }

  async makeReadOnly(tenant) {
    const token = await this.token("person", tenant, "--features", "*");
    const response = await fetch(`${this.gateUrl}/api/ai/agents/assistant/mutation-policy`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify({ mutationPolicy: "read-only" }),
    });
    if (!response.ok) throw new Error(await response.text());
  }

  /** A mug at 10.00, with 3 in stock. */
  async addMug(tenant) {
    const sql = "INSERT INTO products (tenant_id, name, price, stock) VALUES ($1, 'Mug', 10, 3) RETURNING id";
    return (await this.database.query(sql, [tenant])).rows[0].id;
  }

  async product(id) {
    return (await this.database.query("SELECT price, stock FROM products WHERE id = $1", [id])).rows[0];
  }
}
