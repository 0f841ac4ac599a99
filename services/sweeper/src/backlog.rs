//! The gauges that describe the whole store. Every replica reports the same ones.

use countersign_store::Store;
use countersign_types::Result;

pub async fn measure(store: &Store) -> Result<()> {
    let (backlog, meter) = (store.backlog().await?, opentelemetry::global::meter("countersign"));
    meter.i64_gauge("countersign.actions.pending").build().record(backlog.pending_actions, &[]);
    meter.i64_gauge("countersign.actions.executing").build().record(backlog.executing_actions, &[]);
    meter.f64_gauge("countersign.outbox.lag").with_unit("s").build().record(backlog.outbox_lag_seconds, &[]);
    Ok(())
}
