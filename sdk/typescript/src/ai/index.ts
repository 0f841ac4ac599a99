export { gated, type GatedOptions, type GatedTools } from "./gated.ts";
export type { GatedResult } from "./result.ts";
export { callOf, gateTools, type Gating, runtimeTools } from "./tools.ts";
