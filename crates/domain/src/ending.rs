//! Turns a provider's receipt into how its action ends.

use countersign_types::json::escape_nul;
use countersign_types::{DomainEvent, ExecutionResult, FailedRecord, Failure, Receipt, RecordVersion, Status};
use serde_json::Value;

use crate::intake::json_size;
use crate::subject::check_domain_subject;

/// An executing action's last state, in a form that can always be stored.
#[derive(Debug, Clone)]
pub struct Ending {
    pub result: ExecutionResult,
    pub failed_records: Vec<FailedRecord>,
    pub written: Vec<RecordVersion>,
    pub events: Vec<DomainEvent>,
    /// Why some of the provider's events are not published. It goes into the history.
    pub note: Option<String>,
}

impl Ending {
    /// `left_out` are the records that were stale or declined, and never reached the provider.
    pub fn new(receipt: Receipt, left_out: &[FailedRecord], max_result_bytes: usize) -> Self {
        let Receipt { error, mut written, failed_records, output, mut events } = receipt;
        let error = error.or_else(|| Some(failed_records.first().filter(|_| written.is_empty())?.error.clone()));
        if error.is_some() {
            written.clear();
            events.clear();
        }
        for record in &mut written {
            record.record_id = escape_nul(&record.record_id);
            record.version = record.version.as_deref().map(escape_nul);
        }

        let mut note = None;
        events.retain(|event| {
            let problem = check_domain_subject(&event.subject).err();
            note = problem.map(|problem| format!("an event was not published: its subject {problem}")).or(note.take());
            problem.is_none()
        });

        let storable = |failure: Failure| Failure::new(failure.code, failure.message);
        let reported = failed_records
            .into_iter()
            .map(|record| FailedRecord { record_id: escape_nul(&record.record_id), error: storable(record.error) });
        let record_ids: Vec<_> = written.iter().map(|record| record.record_id.clone()).collect();
        let truncated = json_size(&output) > max_result_bytes;
        let result = ExecutionResult {
            record_id: (record_ids.len() == 1).then(|| record_ids[0].clone()),
            record_ids,
            output: if truncated { beginning_of(&output, max_result_bytes) } else { output },
            truncated,
            error: error.map(storable),
        };
        Self { result, failed_records: left_out.iter().cloned().chain(reported).collect(), written, events, note }
    }

    /// Later calls count on all of this one: a delete must not follow a move that left a row behind.
    pub fn lets_later_calls_run(&self) -> bool {
        self.status() == Status::Confirmed && self.failed_records.is_empty()
    }

    pub fn status(&self) -> Status {
        if self.result.error.is_some() { Status::Failed } else { Status::Confirmed }
    }
}

/// The start of a value's JSON text, as a string of at most about `max_bytes`.
pub fn beginning_of(value: &Value, max_bytes: usize) -> Value {
    let mut text = value.to_string();
    // Quoting the text again can double it.
    text.truncate(text.floor_char_boundary(max_bytes / 2));
    Value::String(text)
}
