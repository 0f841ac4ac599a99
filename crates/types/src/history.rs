use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};
use time::OffsetDateTime;
use utoipa::ToSchema;

/// One step of an action: who, when, what and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    #[serde(with = "time::serde::rfc3339")]
    pub at: OffsetDateTime,
    /// The name of a [`Step`]. It is text because later versions add steps.
    pub step: String,
    /// None when the gate acted by itself.
    pub user_id: Option<String>,
    pub reason: Option<String>,
    pub detail: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    Staged,
    /// A person tried to confirm, and a recheck refused.
    Refused,
    /// A person approved, and more approvals are needed.
    Endorsed,
    Approved,
    /// The provider was called, or the runtime claimed the action.
    Started,
    /// The lease lapsed, and a replica took over.
    Recovered,
    /// A result arrived after the action had ended.
    LateResult,
    /// A provider's event had a subject that it may not use.
    EventDropped,
    Confirmed,
    Failed,
    Cancelled,
    Expired,
    /// A person unticked records, or a batch's call.
    LeftOut,
    PutBack,
    /// A person looked up whether an action of unknown outcome had written.
    Checked,
}
