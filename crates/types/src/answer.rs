use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::OffsetDateTime;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Action, Batch, ExecutionResult, Status};

/// Tells a host which card to render, and with what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UiPart {
    pub component_id: String,
    pub props: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prepared {
    pub pending_action: Action,
    pub ui_part: UiPart,
    /// The call repeats an earlier one: this is that action, and nothing new was staged.
    pub collapsed: bool,
    /// What to tell the model.
    pub model_message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreparedBatch {
    pub batch: Batch,
    pub ui_part: UiPart,
    pub collapsed: bool,
    pub model_message: String,
}

/// Where an action stands after a decision or a wait.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// False when the action failed or expired, or was cancelled other than by this request.
    /// It is true while the action is under way: only the status `confirmed` means written.
    pub ok: bool,
    pub pending_action: Action,
    /// Repeats the action's `executionResult`.
    pub mutation_result: Option<ExecutionResult>,
    pub model_message: String,
}

impl Outcome {
    /// Whether the action is known to have written, some of its records at least.
    pub fn is_written(&self) -> bool {
        self.pending_action.status == Status::Confirmed
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchOutcome {
    /// False when a call failed, or the batch expired or was cancelled other than by this request.
    pub ok: bool,
    pub batch: Batch,
    pub model_message: String,
}

/// The answer to a runtime that asks to run an approved action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// Run the tool only if this is true. Otherwise the action says what is going on.
    pub granted: bool,
    /// The approved input, with its bindings filled in. Null unless granted.
    pub input: Value,
    /// The records to write: those that were shown, less the stale and the declined. Empty unless granted.
    #[serde(default)]
    pub record_ids: Vec<String>,
    /// Pass this to whatever the tool calls, so that it too can drop a repeat.
    pub idempotency_key: Option<String>,
    /// Renew well within this many seconds, until the report.
    pub lease_seconds: u32,
    pub pending_action: Action,
    pub model_message: String,
}

/// Newest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionPage {
    pub actions: Vec<Action>,
    pub next_page_token: Option<String>,
}

/// The actions that changed since a cursor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub action_ids: Vec<Uuid>,
    /// Too much changed to list: load everything again.
    pub reset: bool,
    pub cursor: String,
}

/// A person, as the gate reads their token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub user_id: String,
    pub tenant_id: String,
    pub organization_id: Option<String>,
    pub features: Vec<String>,
    /// The gate's clock, for a countdown that doesn't depend on the caller's.
    #[serde(with = "time::serde::rfc3339")]
    pub now: OffsetDateTime,
}

/// An agent and the user for whom it acts, as the gate reads its token.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Requester {
    pub tenant_id: String,
    pub organization_id: Option<String>,
    pub user_id: String,
    pub agent_id: String,
}
