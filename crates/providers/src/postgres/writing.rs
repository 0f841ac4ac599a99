//! What a database does with the writing role: an approved write with its receipt, and the upkeep of those.

use std::time::Duration;

use countersign_connect::Session;
use countersign_domain::config::Actor;
use countersign_store::Approved;
use countersign_types::{Code, Failure, Receipt, Result};
use futures::future::BoxFuture;
use time::OffsetDateTime;
use uuid::Uuid;

use super::deleted_rows::{self, Kept};
use super::reading::plan_of;
use super::write::Writer;
use super::{Database, Definition, Fallible, Fault, receipts};
use crate::RunError;

impl Database {
    pub fn execute<'f>(
        &'f self,
        definition: &'f Definition,
        approved: Approved,
    ) -> BoxFuture<'f, Result<Receipt, RunError>> {
        Box::pin(async move {
            let written = self.with_receipt(approved.action_id(), async |db| {
                let written = self.write(db, definition, &approved).await;
                // The statements have taken their locks, so a change to the catalog that bore on them is committed and shows.
                let is_current = match &written {
                    Ok(_) => db.run_then(self.preamble.resume_own_role(), definition.signature.holds(db)).await??,
                    Err(Fault::Sql(error)) if error.is_transient() => true,
                    Err(_) => db.run("ROLLBACK").await.is_ok() && definition.signature.holds(db).await?,
                };
                if !is_current {
                    // As a passing fault, this is tried again with the table as it now is.
                    return Err(Code::ProviderUnavailable.error("a table was altered during the write").into());
                }
                let (receipt, mut kept) = written?;
                receipt.failed_records.iter().for_each(|record| _ = kept.remove(&record.record_id));
                if !kept.is_empty()
                    && receipt.error.is_none()
                    && deleted_rows::is_usable(db, deleted_rows::RIGHTS).await?
                {
                    deleted_rows::keep(db, approved.action_id(), &kept).await?;
                }
                Ok(receipt)
            });
            written.await.map_err(|error| {
                if error.code.is_transient() { RunError::Doubt(error) } else { RunError::Refused(error) }
            })
        })
    }

    async fn write(&self, db: &Session, definition: &Definition, approved: &Approved) -> Fallible<(Receipt, Kept)> {
        let (requester, mut kept) = (approved.requester(), Kept::new());
        let tables = definition.scoped(db, requester);
        let mut plan = plan_of(definition, &tables, approved.plan(), approved.records()).await?;
        plan.check_grants(&definition.tables)?;
        deleted_rows::restore(db, &mut plan).await?;

        let acting = self
            .preamble
            .act_as(Some(&Actor { requester, write: Some((approved.action_id(), approved.decided_by())) }))?;
        let keeps = self.config.retention.undo() > Duration::ZERO;
        let receipt = db.run_then(&acting, Writer::new(db, &tables, &plan).write(keeps.then_some(&mut kept))).await??;
        Ok((receipt, kept))
    }

    pub async fn settle(&self, action_id: Uuid, tombstone: Failure) -> Result<Receipt> {
        self.with_receipt(action_id, async |_| Ok(Receipt::failed(tombstone))).await
    }

    /// Runs `work` and commits its receipt with it, unless the action has one already.
    async fn with_receipt(
        &self,
        action_id: Uuid,
        work: impl AsyncFnOnce(&Session) -> Fallible<Receipt>,
    ) -> Result<Receipt> {
        self.run(async |db| {
            db.run(&self.preamble.write()).await?;
            if let Some(earlier) = receipts::reserve(db, action_id).await? {
                db.run("ROLLBACK").await?;
                return Ok(earlier);
            }
            let receipt = work(db).await?;
            receipts::record(db, action_id, &receipt).await?;
            // Whatever a failed commit says, only the receipt can tell whether it took effect.
            db.run("COMMIT").await.map_err(|error| self.unavailable(error))?;
            Ok(receipt)
        })
        .await
    }

    pub async fn install_receipts(&self) -> Result<()> {
        self.run(receipts::install).await.map_err(|error| error.context(format_args!("provider {:?}", self.name)))
    }

    pub async fn receipts_script(&self) -> Result<String> {
        self.run(receipts::script).await
    }

    pub async fn prune_receipts(&self, cutoff: OffsetDateTime, running: &[Uuid]) -> Result<u64> {
        self.run(async |db| receipts::prune(db, cutoff, running).await).await
    }

    pub async fn prune_deleted_rows(&self) -> Result<u64> {
        self.run(async |db| deleted_rows::prune(db, self.config.retention.undo()).await).await
    }
}
