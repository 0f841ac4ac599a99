// Runs @modelcontextprotocol/conformance on Node 20 too. It imports `globSync`, which came with Node 22,
// and which no server scenario calls.
import { register } from "node:module";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = asModule(`
  import fs from "node:fs";
  export * from "node:fs";
  export default fs;
  export const { globSync } = fs;
`);
register(
  asModule(`
    export const resolve = (name, context, next) => next(name === "fs" ? ${JSON.stringify(fs)} : name, context);
  `),
);

await import("@modelcontextprotocol/conformance/dist/index.js");
