//! One approved write: receipt, version check, write, commit.

use countersign_receipts as receipts;
use countersign_types::{Code, FailedRecord, Receipt, RecordVersion};
use sqlx::{Connection, PgConnection};
use uuid::Uuid;

use super::erased::Write;
use super::{Call, Module, ToolError, ToolResult};

/// A module that stalls mid-transaction would hold its receipt, and so keep every later attempt waiting.
pub const BEGIN_WRITE: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'";

impl Module {
    /// An error here is doubt. A write that is known to have failed is a receipt.
    pub(super) async fn run(
        &self,
        tool: &dyn Write,
        call: Call,
        action_id: Uuid,
        input_json: &str,
        records: Vec<RecordVersion>,
    ) -> sqlx::Result<Receipt> {
        let mut transaction = self.pool.begin_with(BEGIN_WRITE).await?;
        if self.keeps_receipts
            && let Some(earlier) = receipts::reserve(&mut transaction, action_id).await?
        {
            return Ok(earlier);
        }

        let mut savepoint = transaction.begin().await?;
        let receipt = match write_fresh(&mut savepoint, tool, call, input_json, records).await {
            Ok(receipt) => receipt,
            Err(ToolError::Refused(error)) => Receipt::failed(error),
            Err(ToolError::Database(error)) if self.keeps_receipts && receipts::is_transient(&error) => {
                return Err(error);
            }
            Err(ToolError::Database(error)) if self.keeps_receipts => Receipt::failed(Code::ProviderError.error(error)),
            // The rollback doesn't undo what the tool did outside the transaction.
            Err(ToolError::Database(error)) => Receipt::failed(Code::OutcomeUnknown.error(error)),
        };
        if receipt.error.is_some() {
            savepoint.rollback().await?
        } else {
            savepoint.commit().await?
        }

        if self.keeps_receipts {
            receipts::record(&mut transaction, action_id, &receipt).await?;
        }
        transaction.commit().await?;
        Ok(receipt)
    }
}

async fn write_fresh(
    db: &mut PgConnection,
    tool: &dyn Write,
    mut call: Call,
    input_json: &str,
    mut records: Vec<RecordVersion>,
) -> ToolResult<Receipt> {
    // One locking order for all writers rules out deadlocks between them.
    records.sort_by(|a, b| a.record_id.cmp(&b.record_id));
    let mut stale = Vec::new();
    for RecordVersion { record_id, version } in records {
        if version.is_some() && tool.version(db, &call, &record_id).await? != version {
            stale.push(FailedRecord::stale(record_id));
        } else {
            call.record_ids.push(record_id);
        }
    }
    if !stale.is_empty() && (call.record_ids.is_empty() || !tool.describe(Some(&call)).await?.skips_records) {
        return Ok(Receipt::all_failed(stale));
    }
    let mut receipt = tool.execute(db, &call, input_json).await?;
    // A deferred constraint would otherwise fail the commit, which looks like doubt.
    sqlx::raw_sql("SET CONSTRAINTS ALL IMMEDIATE").execute(db).await?;
    // The gate reads failed records with none written as a failure, so the receipt must say what the commit does.
    if receipt.error.is_none() && receipt.written.is_empty() && !(stale.is_empty() && receipt.failed_records.is_empty())
    {
        let has_failed = |id: &String| receipt.failed_records.iter().any(|failed| failed.record_id == *id);
        let written = call.record_ids.into_iter().filter(|id| !has_failed(id));
        receipt.written = written.map(|record_id| RecordVersion { record_id, version: None }).collect();
        if receipt.written.is_empty() {
            receipt = Receipt::all_failed(receipt.failed_records);
        }
    }
    receipt.failed_records.extend(stale);
    Ok(receipt)
}
