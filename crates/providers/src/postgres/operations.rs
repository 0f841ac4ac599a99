//! What a database does for an open tool, each in a transaction of its own.

use std::collections::HashSet;

use countersign_connect::Session;
use countersign_domain::action::{Expected, StoredAction};
use countersign_domain::caller::Requester;
use countersign_domain::config::Actor;
use countersign_store::Approved;
use countersign_types::{Code, Failure, Receipt, Result};
use serde_json::Value;
use time::OffsetDateTime;
use uuid::Uuid;

use super::table::{Lock, Row};
use super::{Database, Definition, Fallible, Fault, receipts, tool, write};
use crate::{PreviewRequest, Previewed, RunError};

impl Database {
    pub async fn select(&self, definition: &Definition, requester: &Requester, input: &Value) -> Result<Value> {
        self.read(Some(requester), async |db| tool::page(definition.tables[0].scoped(db, requester), input).await).await
    }

    pub async fn preview(&self, definition: &Definition, request: &PreviewRequest<'_>) -> Result<Previewed> {
        self.read(Some(request.requester), async |db| {
            tool::preview(definition.tables[0].scoped(db, request.requester), definition.operation, request).await
        })
        .await
    }

    /// Whether each record is as expected.
    pub async fn are_as_expected(
        &self,
        definition: &Definition,
        requester: &Requester,
        expected: &[Expected<'_>],
    ) -> Result<Vec<bool>> {
        let table = &definition.tables[0];
        let keys: Vec<_> = expected.iter().map(|record| table.key_of(record.record_id)).collect();
        let keys: Vec<_> = keys.iter().collect();
        let rows =
            self.read(Some(requester), async |db| table.scoped(db, requester).fetch(&keys, Lock::None).await).await?;
        let holds = |(record, row): (&Expected<'_>, Option<Row>)| {
            row.map_or(record.version.is_none(), |row| {
                table.is_unchanged(&row, record.version, &table.to_values(record.fields()))
            })
        };
        Ok(expected.iter().zip(rows).map(holds).collect())
    }

    pub fn inverse(definition: &Definition, action: &StoredAction, record_ids: &HashSet<&str>) -> Result<Value> {
        let records = action.staged.records.iter().filter(|record| record_ids.contains(record.record_id.as_str()));
        tool::inverse(&definition.tables[0], records)
    }

    pub async fn execute(&self, definition: &Definition, approved: Approved) -> Result<Receipt, RunError> {
        let written = self.with_receipt(approved.action_id(), async |db| {
            let written = self.write(db, definition, &approved).await;
            // The statements have taken their locks, so a change to the catalog that bore on them is committed and shows.
            let is_current = match &written {
                Ok(_) => db.run_then(self.preamble.resume_own_role(), definition.signature.holds(db)).await??,
                Err(Fault::Sql(error)) if error.is_transient() => true,
                Err(_) => db.run("ROLLBACK").await.is_ok() && definition.signature.holds(db).await?,
            };
            // As a passing fault, this is tried again with the table as it now is.
            if is_current {
                written
            } else {
                Err(Code::ProviderUnavailable.error("a table was altered during the write").into())
            }
        });
        written
            .await
            .map_err(|error| if error.code.is_transient() { RunError::Doubt(error) } else { RunError::Refused(error) })
    }

    async fn write(&self, db: &Session, definition: &Definition, approved: &Approved) -> Fallible<Receipt> {
        let requester = approved.requester();
        let acting = self
            .preamble
            .act_as(Some(&Actor { requester, write: Some((approved.action_id(), approved.decided_by())) }))?;
        let tables = definition.scoped(db, requester);
        db.run_then(&acting, async {
            let plan = tool::plan(tables[0], definition.operation, approved.records()).await?;
            write::write(db, &tables, &plan).await
        })
        .await?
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
}
