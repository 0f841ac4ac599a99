use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::{Display, EnumString};
use time::OffsetDateTime;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{FailedRecord, Failure, FieldDiff, HttpRequest, RecordChange, RecordGroup, Tier, WriteGate};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pending,
    Executing,
    /// Ran, and has a result.
    Confirmed,
    Failed,
    Cancelled,
    Expired,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Executing)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QueueMode {
    /// The card shows in the chat, and the caller waits.
    #[default]
    Inline,
    /// The action waits in the inbox, and the caller moves on.
    Stack,
}

/// A staged write and all that has become of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub id: Uuid,
    pub tenant_id: String,
    pub organization_id: Option<String>,
    pub agent_id: String,
    pub tool_name: String,
    pub conversation_id: Option<String>,
    /// A revised or refreshed action has its original's, as it has its `metadata`.
    pub call_id: Option<String>,
    /// What the agent's runtime attached to the call.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Map<String, Value>,
    pub status: Status,
    pub tier: Tier,
    pub write_gate: WriteGate,
    pub queue_mode: QueueMode,
    pub intent: Intent,
    pub approval_url: String,
    /// The input, with its defaults applied unless they are a server's own. It never changes.
    pub input: Value,
    /// What will change; empty if the tool has no preview. This is the authority.
    pub records: Vec<RecordChange>,
    /// Of a SQL change or an undo: divides `records`, in order. Each group covers the next `recordCount` of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub record_groups: Vec<RecordGroup>,
    pub target_entity_type: Option<String>,
    /// Repeats the record's id, when there is exactly one record.
    pub target_record_id: Option<String>,
    /// Repeats the record's diff, when there is exactly one record.
    pub field_diff: Vec<FieldDiff>,
    /// Repeats the record's version, when there is exactly one record.
    pub record_version: Option<String>,
    pub side_effects_summary: Option<String>,
    /// Where the input was taken in a way that its sender may not have meant. The summary and the model's message repeat these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_notes: Vec<String>,
    /// What an HTTP API will be sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_request: Option<HttpRequest>,
    /// What the schema of an MCP server or an HTTP API gives as defaults for fields that are not sent, by JSON Pointer.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub server_defaults: Map<String, Value>,
    /// The agent's own process makes the preview and runs the tool: the diff is its word.
    pub runs_in_runtime: bool,
    /// It is approved, its turn has come, and no runtime has claimed it yet.
    pub claimable: bool,
    /// It is approved, and its runtime has yet to claim it. Its turn may not have come.
    #[serde(default)]
    pub awaits_runtime: bool,
    /// The provider can write some records and leave others.
    pub skips_records: bool,
    /// Once confirmed, Undo can stage the inverse.
    pub undoable: bool,
    pub batch_id: Option<Uuid>,
    /// In a plan: its confirm must name this call.
    pub approved_by_name: bool,
    pub bindings: Vec<Binding>,
    /// Who must approve. Without a rule, the requester alone decides.
    pub approval_rule: Option<ApprovalRule>,
    pub approvals: Vec<Approval>,
    /// Those who shaped the input. They count as the requester where self-approval is barred.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revised_by_user_ids: Vec<String>,
    /// The records that a person left out, here or in an earlier version. A confirm writes one only if it names it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out_record_ids: Vec<String>,
    /// In a batch: a person left this call out, here or in an earlier version.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub call_left_out: bool,
    /// Set when a person staged this from another action.
    pub origin: Option<Origin>,
    /// The same call was made before, and ended.
    pub repeat_of: Option<Uuid>,
    /// How the action in `repeatOf` ended.
    pub repeat: Option<Repeat>,
    pub superseded_by: Option<Uuid>,
    /// The action that was staged in this one's place after it had ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restaged: Option<FollowUp>,
    /// The action that was staged to reverse this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<FollowUp>,
    /// How many of the written records stand reversed.
    #[serde(default)]
    pub undone_record_count: u32,
    /// The ids that created records got, by their ids in `records`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub new_record_ids: BTreeMap<String, String>,
    pub cancel_reason: Option<String>,
    pub failed_records: Vec<FailedRecord>,
    pub execution_result: Option<ExecutionResult>,
    pub created_by_user_id: String,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub expires_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub resolved_at: Option<OffsetDateTime>,
    pub resolved_by_user_id: Option<String>,
}

impl Action {
    /// Why the action failed, if it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.execution_result.as_ref()?.error.as_ref()
    }

    /// It failed as `outcome_unknown`, and so may have written.
    pub fn is_in_doubt(&self) -> bool {
        self.failure().is_some_and(|failure| failure.is(crate::Code::OutcomeUnknown))
    }
}

/// One model turn's calls, or a plan, in the order that they run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub id: Uuid,
    pub title: Option<String>,
    pub write_gate: WriteGate,
    pub approval_url: String,
    pub actions: Vec<Action>,
}

/// The action's headline, such as "Update 3 products".
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Intent {
    pub kind: IntentKind,
    pub label: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntentKind {
    Create,
    #[default]
    Update,
    Delete,
}

/// Puts part of an earlier call's result into this call's input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Binding {
    /// A JSON Pointer into this call's input.
    pub pointer: String,
    pub from_call_id: String,
    /// A JSON Pointer into the earlier call's `executionResult`, such as `/recordId`.
    pub result_pointer: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRule {
    /// An approver holds all of these.
    pub features: Vec<String>,
    pub count: u32,
    pub allow_self_approval: bool,
}

/// One person's yes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub user_id: String,
    #[serde(with = "time::serde::rfc3339")]
    pub at: OffsetDateTime,
    /// The features of the approval rule that this person met.
    pub features: Vec<String>,
    /// The person approved the batch but left this call out.
    pub call_declined: bool,
    pub declined_record_ids: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub kind: OriginKind,
    pub action_id: Uuid,
    pub user_id: String,
    /// How the input differs from what the agent asked for; each `field` is a JSON Pointer.
    pub input_changes: Vec<FieldDiff>,
    /// Of an undo: how many of the original's records it doesn't cover, as they had changed since.
    #[serde(default)]
    pub not_undone_count: u32,
}

/// A later action, and where it stands. Of several, it is the newest that wrote or may yet, or else the newest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FollowUp {
    pub action_id: Uuid,
    pub status: Status,
}

impl FollowUp {
    pub fn new(action_id: Uuid, status: Status) -> Self {
        Self { action_id, status }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OriginKind {
    Revise,
    Refresh,
    Undo,
}

/// How an earlier, identical call ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repeat {
    pub status: Status,
    pub error_code: Option<String>,
}

/// What a run came to. It has `error` exactly when the action failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExecutionResult {
    /// The written record, when there is exactly one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub record_ids: Vec<String>,
    /// The tool's own answer.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub output: Value,
    /// The result was over its size limit, and was cut.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}
