//! Counts how actions end. Every ending passes through the relay, whichever service or query caused it.

use std::sync::LazyLock;

use countersign_store::{OutboxEvent, Payload};
use countersign_types::Code;
use opentelemetry::KeyValue;
use opentelemetry::metrics::Counter;

pub type Outcome = [KeyValue; 2];

pub fn of(event: &OutboxEvent) -> Option<Outcome> {
    let Payload::Action(action) = &event.payload else { return None };
    let failure = action.execution_result.as_ref().and_then(|result| result.error.as_ref());
    // Providers bring codes of their own, and each would be a new time series.
    let code = failure.map(|failure| failure.code.parse().unwrap_or(Code::ProviderError).to_string());
    Some([KeyValue::new("status", action.status.to_string()), KeyValue::new("code", code.unwrap_or_default())])
}

pub fn count(outcome: &Outcome) {
    static ENDED: LazyLock<Counter<u64>> =
        LazyLock::new(|| opentelemetry::global::meter("countersign").u64_counter("countersign.actions.ended").build());
    ENDED.add(1, outcome);
}
