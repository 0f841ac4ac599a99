use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use countersign_types::Result;

use crate::{Execution, metrics};

const INTERVAL: Duration = Duration::from_millis(250);
/// Past this many tasks, leases are taken over one at a time: a backlog is then shared with other replicas, and yet
/// runs that wait for a dead provider can't stop the recovery of other tools.
const MAX_TASKS: usize = 512;

impl Execution {
    pub async fn keep_recovering(self) {
        let (store, timing) = (&self.run_store, &self.gate.config.timing);
        let was_down = &AtomicBool::new(true);
        let pass = || async {
            // Nobody could renew while the store or this service was down, so those who still hold a result get time to
            // hand it in.
            if was_down.swap(true, Ordering::Relaxed) {
                store.take_lapsed(0, timing).await?;
                if self.gate.stopping.run_until_cancelled(tokio::time::sleep(timing.lease() / 2)).await.is_none() {
                    return Ok(());
                }
            }
            self.recover().await.map(|()| was_down.store(false, Ordering::Relaxed))
        };
        self.gate.repeat("recover", INTERVAL, pass).await;
    }

    /// Takes over the actions whose lease has lapsed.
    async fn recover(&self) -> Result<()> {
        let room = MAX_TASKS.saturating_sub(self.gate.tasks.len()).clamp(1, 64);
        let leases = self.run_store.take_lapsed(room as u32, &self.gate.config.timing).await?;
        metrics::recoveries(leases.len());
        for lease in leases {
            tracing::info!(action_id = %lease.action().id(), "took over a lapsed lease");
            self.spawn_run(lease);
        }
        Ok(())
    }
}
