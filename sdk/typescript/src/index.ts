export { type Card, cardOf } from "./card.ts";
export { Client } from "./client.ts";
export type { ClientOptions } from "./connection.ts";
export { CountersignError, ToolError } from "./errors.ts";
export type { ActionEvents } from "./live.ts";
export { type Call, finish, type PreviewCall, type RuntimeTool, stage } from "./runtime.ts";
export type * from "./types.ts";
export { work, type WorkOptions } from "./worker.ts";
