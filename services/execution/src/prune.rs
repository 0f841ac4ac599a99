//! Retention of receipts and of deleted rows, which only this service can reach.

use countersign_service::PRUNE_INTERVAL;
use countersign_types::Result;

use crate::Execution;

impl Execution {
    pub async fn keep_pruning(self) {
        self.gate.repeat("prune", PRUNE_INTERVAL, || self.prune()).await;
    }

    async fn prune(&self) -> Result<()> {
        let store = &self.gate.store;
        let deleted_rows = self.gate.prune("deleted_rows", || self.providers.prune_deleted_rows()).await;
        let Some(period) = self.gate.config.retention.receipts() else { return deleted_rows };
        let cutoff = store.now().await? - period;
        let receipts = || async { self.providers.prune_receipts(cutoff, &store.running().await?).await };
        self.gate.prune("receipts", receipts).await.and(deleted_rows)
    }
}
