use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use time::OffsetDateTime;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{ExecutionResult, FailedRecord, Status};

/// Matches the four subjects of action events.
pub const ACTION_SUBJECTS: &str = "ai.action.*";

/// The payload of `ai.action.<status>`: each action has exactly one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActionEvent {
    /// The same on every delivery and replay: deduplicate on it.
    pub event_id: Uuid,
    pub category: String,
    pub entity: String,
    pub pending_action_id: Uuid,
    pub agent_id: String,
    pub tool_name: String,
    pub status: Status,
    pub tenant_id: String,
    pub organization_id: Option<String>,
    /// The requester.
    pub user_id: String,
    pub conversation_id: Option<String>,
    #[serde(default)]
    pub call_id: Option<String>,
    /// What the agent's runtime attached to the call.
    #[serde(default)]
    pub metadata: Map<String, Value>,
    pub resolved_by_user_id: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    pub resolved_at: OffsetDateTime,
    pub execution_result: Option<ExecutionResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_records: Vec<FailedRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<Uuid>,
    #[serde(default, with = "time::serde::rfc3339::option", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<OffsetDateTime>,
    #[serde(default, with = "time::serde::rfc3339::option", skip_serializing_if = "Option::is_none")]
    pub expired_at: Option<OffsetDateTime>,
    /// The fields that were cut to fit one message. The action itself has them whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub truncated_fields: Vec<String>,
}

impl ActionEvent {
    pub fn subject(&self) -> String {
        format!("ai.action.{}", self.status)
    }
}

/// A provider's own event, such as `catalog.product.updated`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DomainEvent {
    pub subject: String,
    /// The gate adds `eventId`, `pendingActionId`, `tenantId` and `organizationId`.
    pub payload: Map<String, Value>,
}

/// A domain event of a confirmed action.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PublishedEvent {
    /// As on NATS.
    pub event_id: Uuid,
    pub subject: String,
    #[schema(value_type = Object)]
    pub payload: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct DomainEventPage {
    pub events: Vec<PublishedEvent>,
    /// There were more than 1,000, or more than 4 MiB of them.
    pub truncated: bool,
}
