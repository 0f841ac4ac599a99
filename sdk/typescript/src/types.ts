// The gate's own shapes, under the names that its OpenAPI document gives them.

import type { components, operations } from "./generated/api.ts";

type Schemas = components["schemas"];

export type Action = Schemas["Action"];
export type ActionPage = Schemas["ActionPage"];
export type AgentPolicy = Schemas["AgentPolicy"];
export type Batch = Schemas["Batch"];
export type BatchCall = Schemas["BatchCall"];
export type BatchRequest = Schemas["BatchRequest"];
export type Changes = Schemas["Changes"];
export type Claim = Schemas["Claim"];
export type Failure = Schemas["Failure"];
export type FieldDiff = Schemas["FieldDiff"];
export type HistoryEntry = Schemas["HistoryEntry"];
export type Identity = Schemas["Identity"];
export type PolicyChange = Schemas["PolicyChange"];
export type PolicyRequest = Schemas["OverrideBody"];
export type Prepared = Schemas["Prepared"];
export type PreparedBatch = Schemas["PreparedBatch"];
export type PrepareRequest = Schemas["PrepareRequest"];
export type Preview = Schemas["Preview"];
export type QueueMode = Schemas["QueueMode"];
export type RecordChange = Schemas["RecordChange"];
export type RecordVersion = Schemas["RecordVersion"];
export type Requester = Schemas["Requester"];
export type SearchPage = Schemas["SearchPage"];
export type Selection = Schemas["SelectionBody"];
export type Status = Schemas["Status"];
export type ToolInfo = Schemas["ToolInfo"];
export type WriteGate = Schemas["WriteGate"];

export type ListQuery = NonNullable<operations["list"]["parameters"]["query"]>;
export type SearchQuery = NonNullable<operations["search"]["parameters"]["query"]>;

export type Outcome = Schemas["Outcome"] & {
  /** The write has happened. `ok` only says that nothing has failed, so it is also true while the action is pending. */
  written: boolean;
};

export type BatchOutcome = Schemas["BatchOutcome"] & {
  /** Every call has been written. Some may have been even if this is false: see each action's `status`. */
  written: boolean;
};

/** What a confirmed action changed, such as `catalog.product.updated`. */
export interface DomainEvent {
  eventId: string;
  subject: string;
  payload: unknown;
}

export interface Abortable {
  signal?: AbortSignal;
}

export interface WaitOptions extends Abortable {
  /** After this long, the answer is the action as it stands. There is no limit by default. */
  timeoutSeconds?: number;
}
