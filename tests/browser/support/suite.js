// One process runs a browser's specs, so that they share one gate and one browser.

import { after, before, describe } from "node:test";
import { startStack, stopStack } from "./stack.js";

/** `SPECS=revise,search` in the environment runs those in place of `specs`. */
export function suite(browserName, specs, concurrency) {
  describe(`in ${browserName}`, { concurrency }, async () => {
    before(() => startStack(browserName));
    after(stopStack);
    for (const name of process.env.SPECS?.split(",") ?? specs) await import(`../specs/${name}.js`);
  });
}
