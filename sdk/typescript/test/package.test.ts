// The packed package, outside the checkout.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";

import { PACKAGE, ROOT } from "./support/gate.ts";

const app = mkdtempSync(join(tmpdir(), "countersign-app-"));
after(() => rmSync(app, { recursive: true }));

function run(command: string, ...parameters: string[]) {
  const { status, stdout, stderr } = spawnSync(command, parameters, { cwd: app, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return stdout.trim();
}

function link(...names: string[]) {
  for (const name of names) {
    mkdirSync(dirname(join(app, "node_modules", name)), { recursive: true });
    symlinkSync(join(PACKAGE, "node_modules", name), join(app, "node_modules", name));
  }
}

const exportsOf = (entry: string) =>
  run(process.execPath, "-e", `import("${entry}").then((all) => console.log(Object.keys(all).join(" ")))`);

const installed = join(app, "node_modules/@countersign/sdk");
mkdirSync(installed, { recursive: true });
const archive = run("npm", "pack", "--silent", "--ignore-scripts", PACKAGE).split("\n").at(-1)!;
run("tar", "-xzf", archive, "-C", installed, "--strip-components=1");
link(...Object.keys(JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).dependencies));

test("each entry loads with only its own peer", () => {
  assert.equal(exportsOf("@countersign/sdk"), "Client CountersignError ToolError cardOf finish stage work");
  link("ai");
  assert.equal(exportsOf("@countersign/sdk/ai"), "callOf gateTools gated runtimeTools");
  link("react");
  assert.notEqual(exportsOf("@countersign/sdk/react"), "");
});

/** What the manual leaves to the reader's app. */
const APP = `
declare const model: import("ai").LanguageModel;
declare function agentTokenFor(request: Request): Promise<string>;
declare function personToken(): Promise<string>;
declare function reload(): void;
declare function resumeAgent(): void;
declare const userId: string, actionId: string;
declare const signal: AbortSignal;
declare const shop: {
  order(id: string): Promise<{ version: string; refunded: number } | undefined>;
  refund(order: string, amount: number, idempotencyKey: string): Promise<{ refundId: string }>;
  mail(to: string[], idempotencyKey: string): Promise<void>;
};`;

test("the manual's code type-checks against the package", () => {
  link("zod", "@types/node", "@types/react");
  const pages = [join(ROOT, "docs/typescript.md"), join(ROOT, "docs/cards.md"), join(PACKAGE, "README.md")];
  const files = pages.map((page, index) => {
    const blocks = [...readFileSync(page, "utf8").matchAll(/^```tsx?\n(.*?)^```/gms)].map((match) => match[1]);
    assert.ok(blocks.length, page);
    writeFileSync(join(app, `page${index}.tsx`), [APP, ...blocks].join("\n"));
    return `page${index}.tsx`;
  });
  writeFileSync(join(app, "package.json"), '{"type": "module"}');
  const options = "--strict --noEmit --skipLibCheck --module nodenext --target es2023 --jsx react-jsx".split(" ");
  run(process.execPath, join(PACKAGE, "node_modules/typescript/bin/tsc"), ...options, ...files);
});
