#!/usr/bin/env node
// The `countersign` command of the npm package: runs the binary beside it, and ends as that ends.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { fileURLToPath } from "node:url";

function fail(problem) {
  console.error(`countersign: ${problem}. Install a package made for this system, or build it with cargo.`);
  process.exit(1);
}

// npm refuses another platform's package, but not every installer does, and node_modules gets copied.
const { os, cpu, libc } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
if (os[0] !== process.platform || cpu[0] !== process.arch) {
  fail(`this package is for ${os} on ${cpu}, not ${process.platform} on ${process.arch}`);
}

const binary = fileURLToPath(new URL("countersign", import.meta.url));
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`can't run the binary for ${[os, cpu, libc].join(" ").trim()} (${error.message})`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
for (const signal of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"]) process.on(signal, () => child.kill(signal));

// npx passes a signal only to the `sh -c` between us, and dash then dies without passing it on.
if (process.env.npm_lifecycle_event === "npx") {
  const shell = process.ppid;
  const watch = setInterval(() => {
    if (process.ppid === shell) return;
    clearInterval(watch);
    child.kill("SIGTERM");
  }, 200);
}
