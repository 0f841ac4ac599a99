//! The approved write, inside the transaction that holds its receipt. It gets planned rows, and writes them in sets.

mod attempt;
mod lock;
mod plan;
mod statement;

use countersign_connect::Session;
use countersign_types::{DomainEvent, Error, FailedRecord, Receipt, RecordVersion};
pub use plan::{Plan, Planned, Step, StepRow};
use serde_json::json;

use super::Fallible;
use super::encoding::Values;
use super::table::{Row, Scoped};

/// Records are known by their index in the plan.
struct Writer<'a> {
    db: &'a Session,
    tables: &'a [Scoped<'a>],
    plan: &'a Plan,
    /// Each record's row, as it was when locked, and then as it was read back.
    before: Vec<Option<Row>>,
    after: Vec<Option<Row>>,
    /// Each record's key at this point of the write.
    keys: Vec<Values>,
    /// The records that row-level security lets the role delete, perhaps, but not lock.
    unlocked: Vec<usize>,
}

/// Why some records can't be written together, and whose fault it is, if that is known.
struct Setback {
    record: Option<usize>,
    error: Error,
}

pub async fn write(db: &Session, tables: &[Scoped<'_>], plan: &Plan) -> Fallible<Receipt> {
    let rows = || vec![None; plan.records.len()];
    let keys = plan.records.iter().map(|record| record.key.clone().unwrap_or_default()).collect();
    let mut writer = Writer { db, tables, plan, before: rows(), after: rows(), keys, unlocked: Vec::new() };
    let mut failed = writer.lock().await?;
    let mut remaining: Vec<_> = (0..plan.records.len()).collect();
    loop {
        remaining.retain(|record| !failed.iter().any(|(other, _)| other == record));
        if remaining.is_empty() || (plan.is_whole && !failed.is_empty()) {
            return Ok(Receipt::all_failed(writer.failed_records(failed)));
        }
        let Err(Setback { record, error }) = db.run_then("SAVEPOINT whole", writer.attempt(&remaining)).await?? else {
            return Ok(writer.receipt(&remaining, failed));
        };
        db.run("ROLLBACK TO whole").await?;
        match record.or_else(|| remaining.first().copied().filter(|_| remaining.len() == 1)) {
            Some(record) if plan.is_whole || remaining.len() == 1 => failed.push((record, error)),
            None if plan.is_whole => return Ok(Receipt::failed(error)),
            _ => {
                let (written, refused) = writer.sift(&remaining).await?;
                failed.extend(refused);
                // Later records' triggers may have spoiled an earlier one, which can only be undone with them all.
                match writer.conclude(&written).await? {
                    Ok(()) if written.is_empty() => remaining.clear(),
                    Ok(()) => return Ok(writer.receipt(&written, failed)),
                    Err(Setback { record: Some(record), error }) => failed.push((record, error)),
                    Err(Setback { record: None, error }) => {
                        failed.extend(written.iter().map(|&record| (record, error.clone())))
                    }
                }
                db.run("ROLLBACK TO whole").await?;
            }
        }
    }
}

impl Writer<'_> {
    /// Writes what it can, in order, halving each set that fails. Gives the records that were written, and the others.
    async fn sift(&mut self, records: &[usize]) -> Fallible<(Vec<usize>, Vec<(usize, Error)>)> {
        let (mut written, mut refused) = (Vec::new(), Vec::new());
        let (front, back) = records.split_at(records.len() / 2);
        let mut sets = vec![back, front];
        while let Some(set) = sets.pop() {
            self.db.run("SAVEPOINT part").await?;
            let Err(setback) = self.probe(set).await? else {
                self.db.run("RELEASE part").await?;
                written.extend(set);
                continue;
            };
            self.db.run("ROLLBACK TO part; RELEASE part").await?;
            match set.split_at(set.len() / 2) {
                ([], only) => refused.extend(only.iter().map(|&record| (record, setback.error.clone()))),
                (front, back) => sets.extend([back, front]),
            }
        }
        Ok((written, refused))
    }

    fn failed_records(&self, mut failed: Vec<(usize, Error)>) -> Vec<FailedRecord> {
        failed.sort_by_key(|(record, _)| *record);
        failed.into_iter().map(|(record, error)| FailedRecord::new(&self.plan.records[record].id, error)).collect()
    }

    fn receipt(&self, records: &[usize], failed: Vec<(usize, Error)>) -> Receipt {
        let mut receipt = Receipt { failed_records: self.failed_records(failed), ..Receipt::default() };
        for &record in records {
            let (planned, row) = (&self.plan.records[record], self.after[record].as_ref());
            let table = self.tables[planned.table].table;
            let record_id = row.map_or_else(|| planned.id.clone(), |row| table.record_id(&row.values));
            if let Some(entity) = &table.grant.entity {
                let fields: Vec<_> = planned.after.iter().flat_map(Values::keys).collect();
                let payload =
                    Values::from_iter([("recordId".into(), json!(record_id)), ("fields".into(), json!(fields))]);
                receipt.events.push(DomainEvent { subject: format!("{entity}.{}", planned.verb()), payload });
            }
            receipt.written.push(RecordVersion { record_id, version: row.map(|row| row.version.clone()) });
        }
        receipt
    }

    /// Those of `records` that are in the table.
    fn of_table(&self, records: &[usize], table: usize) -> Vec<usize> {
        records.iter().copied().filter(|&record| self.plan.records[record].table == table).collect()
    }
}
