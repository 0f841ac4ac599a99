use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Code, Failure, IntentKind};

/// One field's change. The label and the display texts are only ever shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldDiff {
    pub field: String,
    #[serde(default)]
    pub before: Value,
    #[serde(default)]
    pub after: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_display: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_display: Option<String>,
    /// In a plan: the pointer to this field in the input, where a binding fills it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_at: Option<String>,
}

impl FieldDiff {
    pub fn new(field: impl Into<String>, before: impl Into<Value>, after: impl Into<Value>) -> Self {
        Self { field: field.into(), before: before.into(), after: after.into(), ..Self::default() }
    }
}

/// What an action does to one record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordChange {
    pub record_id: String,
    #[serde(default)]
    pub entity_type: String,
    #[serde(default)]
    pub label: String,
    #[serde(default)]
    pub field_diff: Vec<FieldDiff>,
    /// The version that was previewed. A record that is yet to be created has none.
    pub record_version: Option<String>,
}

/// The records that one statement of a SQL change, or of an undo, writes to one table in one way.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RecordGroup {
    /// Counts from 1. A row that several statements change is in the group of the first, or of the one that deletes it.
    pub statement: u32,
    /// As the configuration declares it.
    pub table: String,
    pub operation: IntentKind,
    pub record_count: u32,
    /// Such as "customer: 412 rows updated, tier silver → gold".
    pub summary: String,
    /// The table whose foreign key action reaches these rows.
    pub cascade_from: Option<String>,
    /// These are all the rows that the requester has in the table.
    pub is_whole_table: bool,
}

/// A record's version at some moment; none if the record doesn't exist.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordVersion {
    pub record_id: String,
    pub version: Option<String>,
}

/// A record that was not written, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedRecord {
    pub record_id: String,
    pub error: Failure,
}

impl FailedRecord {
    pub fn new(record_id: impl Into<String>, error: impl Into<Failure>) -> Self {
        Self { record_id: record_id.into(), error: error.into() }
    }

    pub fn stale(record_id: impl Into<String>) -> Self {
        Self::new(record_id, Code::StaleVersion.error("the record changed since the preview"))
    }
}

/// What a call would change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    #[serde(default)]
    pub records: Vec<RecordChange>,
    /// Whatever the diff doesn't show, in a sentence or two.
    pub side_effects_summary: Option<String>,
}
