// The parts of the HTTP API's answers that the pages read.

export type Status = "pending" | "executing" | "confirmed" | "failed" | "cancelled" | "expired";
export type MutationPolicy = "read-only" | "destructive-confirm-required" | "confirm-required";

export interface Failure {
  code: string;
  message: string;
}

export interface FieldDiff {
  field: string;
  before: unknown;
  after: unknown;
  fieldLabel?: string;
  beforeDisplay?: string;
  afterDisplay?: string;
  boundAt?: string;
}

export interface RecordChange {
  recordId: string;
  entityType: string;
  label: string;
  fieldDiff: FieldDiff[];
  recordVersion: string | null;
}

export interface RecordGroup {
  statement: number;
  table: string;
  operation: "create" | "update" | "delete";
  recordCount: number;
  summary: string;
  cascadeFrom: string | null;
  isWholeTable: boolean;
}

/** A group with the records that it covers. */
export interface Group extends RecordGroup {
  records: RecordChange[];
}

export interface ChangeInput {
  sql: string;
  params?: unknown[] | null;
  reason?: string | null;
}

export interface NewKey {
  recordId: string;
  table: string;
  id: string;
}

export interface HttpRequest {
  method: string;
  target: string;
  headers: Record<string, string>;
  body: string | null;
}

export interface Binding {
  pointer: string;
  fromCallId: string;
  resultPointer: string;
}

export interface Origin {
  kind: "revise" | "refresh" | "undo";
  actionId: string;
  userId: string;
  inputChanges: FieldDiff[];
  notUndoneCount?: number;
}

/** An action that was staged from another. */
export interface Offshoot {
  actionId: string;
  status: Status;
}

export interface Action {
  id: string;
  agentId: string;
  toolName: string;
  callId: string | null;
  status: Status;
  tier: "write" | "danger";
  intent: { kind: "create" | "update" | "delete"; label: string };
  input: unknown;
  records: RecordChange[];
  recordGroups?: RecordGroup[];
  httpRequest?: HttpRequest | null;
  /** By JSON Pointer into the input. */
  serverDefaults?: Record<string, unknown>;
  sideEffectsSummary: string | null;
  runsInRuntime: boolean;
  awaitsRuntime: boolean;
  skipsRecords: boolean;
  undoable: boolean;
  batchId: string | null;
  approvedByName: boolean;
  bindings: Binding[];
  approvalRule: { features: string[]; count: number; allowSelfApproval: boolean } | null;
  approvals: { userId: string; at: string; features: string[]; callDeclined: boolean; declinedRecordIds: string[] }[];
  leftOutRecordIds?: string[];
  callLeftOut?: boolean;
  origin: Origin | null;
  revisedByUserIds?: string[];
  restaged?: Offshoot | null;
  undo?: Offshoot | null;
  undoneRecordCount?: number;
  newRecordIds?: Record<string, string>;
  repeatOf: string | null;
  repeat: { status: Status; errorCode: string | null } | null;
  supersededBy: string | null;
  cancelReason: string | null;
  failedRecords: { recordId: string; error: Failure }[];
  executionResult: { recordIds?: string[]; output?: unknown; truncated?: boolean; error?: Failure } | null;
  createdByUserId: string;
  createdAt: string;
  expiresAt: string;
  resolvedAt: string | null;
  resolvedByUserId: string | null;
}

/** Names a proposal. `kind` is its segment in the API's and the inbox's paths. */
export interface Address {
  kind: "actions" | "batches";
  id: string;
}

/** What a person decides at once: one action, or all the calls of a batch. */
export interface Proposal extends Address {
  title: string;
  isPlan: boolean;
  actions: Action[];
}

/** A proposal with what its card has looked up beside it. */
export interface Detailed extends Proposal {
  /** The last confirm, if it was refused as stale. */
  staleRefusal?: HistoryEntry;
  /** What was last found about each unknown outcome, by action id. */
  findings: Map<string, HistoryEntry>;
  /** The confirmed actions that this one repeats, by id. */
  repeated: Map<string, Action>;
}

export interface Person {
  userId: string;
  tenantId: string;
  organizationId: string | null;
  features: string[];
  now: string;
}

export interface HistoryEntry {
  at: string;
  step: string;
  userId: string | null;
  reason: string | null;
  detail: unknown;
}

export interface AgentPolicy {
  agentId: string;
  codeDeclared: MutationPolicy;
  effective: MutationPolicy;
  override: { mutationPolicy: MutationPolicy; notes: string | null; updatedByUserId: string; updatedAt: string } | null;
}

export type Child = Node | string | false | null | undefined | Child[];
export type Tone = "neutral" | "info" | "good" | "warn" | "bad";

declare global {
  interface JSON {
    rawJSON(text: string): object;
    isRawJSON?(value: unknown): boolean;
  }
}
