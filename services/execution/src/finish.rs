//! Every run ends here, whoever ran it.

use countersign_domain::ending::Ending;
use countersign_store::{Finished, Guarded, Lease};
use countersign_types::{Code, Receipt, Result, Step};

use crate::{Execution, metrics};

impl Execution {
    /// It is refused if the lease was lost, and the action is another's to end.
    pub async fn finish(&self, lease: &Lease, receipt: Receipt) -> Result<Guarded<Finished>> {
        let (store, action) = (&self.run_store, lease.action());
        let stale = receipt.failed_records.iter().filter(|record| record.error.is(Code::StaleVersion)).count();
        let ending = Ending::new(receipt, &action.failed_records, self.gate.config.limits.result_bytes);
        let finished = store.finish(lease, &ending).await?;
        match &finished {
            // A repeated report, or a commit whose answer was lost, is no news.
            Guarded::Refused(stored) if stored.execution_result.as_ref() == Some(&ending.result) => {}
            Guarded::Refused(_) => store.note_late_result(action, &ending.result).await?,
            Guarded::Applied(_) => {
                self.gate.bus.ended(&action.staged);
                metrics::stale_records(stale, "write");
                if let Some(note) = &ending.note {
                    tracing::warn!(action_id = %action.id(), note);
                    _ = store.note(&[action.id()], Step::EventDropped, None, Some(note), None).await;
                }
            }
        }
        Ok(finished)
    }
}
