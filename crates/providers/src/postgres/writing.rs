//! An approved write, in one transaction with its receipt.

use std::time::Duration;

use countersign_connect::Session;
use countersign_domain::config::Actor;
use countersign_domain::ids::ActionId;
use countersign_store::Approved;
use countersign_types::{Code, Receipt, Result};

use super::deleted_rows::{self, Kept};
use super::reading::plan_of;
use super::table::Focus;
use super::write::Writer;
use super::{Database, Definition, Fallible, Fault, User, receipts};

impl Database {
    pub async fn write_alone(&self, definition: &Definition, approved: &Approved) -> Result<Receipt> {
        let user = User { definition, requester: approved.requester() };
        let written = self.with_receipt(Some(user), approved.action_id(), async |db| {
            approved.check_deadline()?;
            let written = self.write(db, definition, approved).await;
            let is_current = match &written {
                Ok(_) => self.ground_holds(db, definition).await?,
                Err(Fault::Sql(error)) if error.is_transient() => true,
                Err(_) => db.run("ROLLBACK").await.is_ok() && definition.signature.holds(db).await?,
            };
            if !is_current {
                // As a passing fault, this is tried again with the table as it now is.
                return Err(Code::ProviderUnavailable.error("a table was altered during the write").into());
            }
            let (receipt, mut kept) = written?;
            receipt.failed_records.iter().for_each(|record| _ = kept.remove(&record.record_id));
            if !kept.is_empty() && receipt.error.is_none() && deleted_rows::is_usable(db, deleted_rows::RIGHTS).await? {
                deleted_rows::keep(db, approved.action_id().0, &kept).await?;
            }
            Ok(receipt)
        });
        written.await
    }

    /// For after a write's statements. They have taken their locks, so a change to the catalog that bore on them is
    /// committed, and shows. It also returns to the role that has the receipts.
    pub(super) async fn ground_holds(&self, db: &Session, definition: &Definition) -> Fallible<bool> {
        db.run_then(self.preamble.resume_own_role(), definition.signature.holds(db)).await?
    }

    /// The statements that say who writes.
    pub(super) fn acting(&self, approved: &Approved) -> Result<String> {
        let write = Some((approved.action_id(), approved.decided_by()));
        self.preamble.act_as(Some(&Actor { requester: approved.requester(), write }))
    }

    async fn write(&self, db: &Session, definition: &Definition, approved: &Approved) -> Fallible<(Receipt, Kept)> {
        let focus = approved.plan().is_none().then(|| Focus::on_card(approved.records()));
        let (tables, mut kept) = (definition.focused(db, approved.requester(), focus.as_ref()), Kept::new());
        let mut plan = plan_of(definition, &tables, approved.plan(), approved.records()).await?;
        plan.check_grants(&definition.tables)?;
        deleted_rows::restore(db, &mut plan).await?;

        let keeps = self.config.retention.undo() > Duration::ZERO;
        let write = Writer::new(db, &tables, &plan).write(keeps.then_some(&mut kept));
        let receipt = db.run_then(&self.acting(approved)?, write).await??;
        Ok((receipt, kept))
    }

    /// Runs `work` and commits its receipt with it, unless the action has one already.
    pub(super) async fn with_receipt(
        &self,
        user: Option<User<'_>>,
        action_id: ActionId,
        work: impl AsyncFnOnce(&Session) -> Fallible<Receipt>,
    ) -> Result<Receipt> {
        self.run(user, async |db| {
            db.run(&self.preamble.write(Duration::from_secs(2))).await?;
            if let Some(earlier) = receipts::reserve(db, action_id).await? {
                db.run("ROLLBACK").await?;
                return Ok(earlier);
            }
            let receipt = work(db).await?;
            receipts::record(db, action_id, &receipt).await?;
            self.commit(db).await.map(|()| receipt)
        })
        .await
    }

    /// Whatever a failed commit says, only the receipt can tell whether it took effect.
    pub(super) async fn commit(&self, db: &Session) -> Fallible<()> {
        Ok(db.run("COMMIT").await.map_err(|error| self.unavailable(error))?)
    }
}
