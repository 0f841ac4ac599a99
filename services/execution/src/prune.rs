//! Retention of receipts, which only this service can reach.

use std::time::Duration;

use countersign_service::PRUNE_INTERVAL;
use countersign_types::Result;

use crate::Execution;

impl Execution {
    pub async fn keep_pruning(self) {
        if let Some(period) = self.gate.config.retention.receipts() {
            self.gate.repeat("prune", PRUNE_INTERVAL, || self.prune(period)).await;
        }
    }

    async fn prune(&self, period: Duration) -> Result<()> {
        let store = &self.gate.store;
        let cutoff = store.now().await? - period;
        self.gate
            .prune("receipts", || async { self.providers.prune_receipts(cutoff, &store.running().await?).await })
            .await
    }
}
