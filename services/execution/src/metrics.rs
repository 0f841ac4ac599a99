use std::sync::LazyLock;

use countersign_domain::action::Proposal;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};

fn meter() -> Meter {
    opentelemetry::global::meter("countersign")
}

pub fn decided(proposal: &Proposal, decision: &'static str) {
    static TIME: LazyLock<Histogram<f64>> = LazyLock::new(|| {
        let bounds = vec![1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0, 604_800.0];
        meter().f64_histogram("countersign.decision.duration").with_unit("s").with_boundaries(bounds).build()
    });
    let waited = proposal.read_at - proposal.first().created_at;
    TIME.record(waited.as_seconds_f64(), &[KeyValue::new("decision", decision)]);
}

/// `found_at` is the recheck, or the write.
pub fn stale_records(count: usize, found_at: &'static str) {
    static STALE: LazyLock<Counter<u64>> = LazyLock::new(|| meter().u64_counter("countersign.records.stale").build());
    STALE.add(count as u64, &[KeyValue::new("found_at", found_at)]);
}

pub fn recoveries(count: usize) {
    static TAKEN: LazyLock<Counter<u64>> = LazyLock::new(|| meter().u64_counter("countersign.recoveries").build());
    TAKEN.add(count as u64, &[]);
}
