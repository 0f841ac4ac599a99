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

#[cfg(test)]
mod tests {
    use countersign_types::Code;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_receipt_ends_in_a_form_that_can_be_stored_and_says_what_was_written(
            has_error: bool,
            written in prop::collection::vec("[a\0]{1,2}", 0..3),
            failed in prop::collection::vec("[b\0]{1,2}", 0..2),
            output in "[é\"]{0,40}",
        ) {
            let receipt = Receipt {
                error: has_error.then(|| Code::ProviderError.failure("no\0")),
                written: written.iter().map(|id| RecordVersion { record_id: id.clone(), version: Some(id.clone()) }).collect(),
                failed_records: failed.iter().map(FailedRecord::stale).collect(),
                output: json!(output),
                events: ["shop.item.updated", "ai.action.confirmed"].map(|subject| DomainEvent { subject: subject.into(), payload: Default::default() }).into(),
            };
            let ending = Ending::new(receipt, &[], 40);
            let is_written = !has_error && (!written.is_empty() || failed.is_empty());
            prop_assert_eq!(ending.status() == Status::Confirmed, is_written);
            prop_assert_eq!(ending.result.record_ids.len(), if is_written { written.len() } else { 0 });
            prop_assert_eq!(ending.events.len(), usize::from(is_written));
            prop_assert_eq!(ending.lets_later_calls_run(), is_written && failed.is_empty());
            prop_assert!(json_size(&ending.result.output) <= 42);
            let stored = json!([ending.result, ending.written, ending.failed_records]).to_string();
            prop_assert!(!stored.replace(r"\\u0000", "").contains(r"\u0000"));
        }
    }
}
