// One process runs every file in specs/, so that they share one gate and one browser.

import { readdirSync } from "node:fs";
import { after, before, describe } from "node:test";
import { startStack, stopStack } from "./support/stack.js";

describe("in Chromium", { concurrency: 3 }, async () => {
  before(() => startStack("Chromium"));
  after(stopStack);
  for (const file of readdirSync(new URL("specs", import.meta.url))) await import(`./specs/${file}`);
});
