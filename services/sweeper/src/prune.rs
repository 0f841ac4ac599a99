//! Retention of the store's own tables.

use countersign_service::Gate;
use countersign_types::Result;

pub async fn prune(gate: &Gate) -> Result<()> {
    let (store, retention) = (&gate.store, &gate.config.retention);
    let now = store.now().await?;
    if let Some(period) = retention.events() {
        gate.prune("events", || store.prune_events(now - period)).await?;
    }
    if let Some(period) = retention.actions() {
        gate.prune("actions", || store.prune_actions(now - period)).await?;
    }
    if let Some(period) = retention.history() {
        gate.prune("history", || store.prune_history(now - period)).await?;
    }
    Ok(())
}
