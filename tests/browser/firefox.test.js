// The main specs again, in Firefox.

import { after, before, describe } from "node:test";
import { startStack, stopStack } from "./support/stack.js";

const SPECS = process.env.SPECS?.split(",") ?? ["decide", "live", "search", "sign-in", "policies", "waiting"];

describe("in Firefox", { concurrency: 2 }, async () => {
  before(() => startStack("Firefox"));
  after(stopStack);
  for (const name of SPECS) await import(`./specs/${name}.js`);
});
