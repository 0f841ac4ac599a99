use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DomainEvent, FailedRecord, Failure, RecordVersion};

/// What a provider's write came to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Receipt {
    /// Set if nothing was written.
    pub error: Option<Failure>,
    /// The written records, with their versions afterwards.
    pub written: Vec<RecordVersion>,
    pub failed_records: Vec<FailedRecord>,
    pub output: Value,
    /// Published once the action is confirmed.
    pub events: Vec<DomainEvent>,
}

impl Receipt {
    pub fn failed(error: impl Into<Failure>) -> Self {
        Self { error: Some(error.into()), ..Self::default() }
    }

    /// The receipt of a write whose every record failed: it fails as the first of them did.
    pub fn all_failed(failed_records: Vec<FailedRecord>) -> Self {
        Self { error: failed_records.first().map(|record| record.error.clone()), failed_records, ..Self::default() }
    }
}
