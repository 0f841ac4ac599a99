//! The approved write, inside the transaction that holds its receipt. It gets planned rows, and writes them in sets.

mod attempt;
mod dependents;
mod lock;
mod plan;
mod receipt;
mod statement;

use std::collections::HashSet;

use countersign_connect::Session;
use countersign_types::{Error, Receipt};
pub use plan::{Answer, AnswerRow, Link, Plan, Planned, Step, StepRow};

use super::Fallible;
use super::deleted_rows::Kept;
use super::encoding::Values;
use super::table::{Lock, Row, Scoped};

/// Records are known by their index in the plan.
pub struct Writer<'a> {
    db: &'a Session,
    tables: &'a [Scoped<'a>],
    plan: &'a Plan,
    set_columns: Vec<Vec<&'a str>>,
    /// Each record's row, as it was when locked, and then as it was read back.
    before: Vec<Option<Row>>,
    after: Vec<Option<Row>>,
    /// Each record's key at this point of the write.
    keys: Vec<Values>,
    /// What links stand for: each new record's values as it was inserted.
    inserted: Vec<Values>,
    /// The records that row-level security lets the role delete, perhaps, but not lock.
    unlocked: HashSet<usize>,
}

/// Why some records can't be written together, and whose fault it is, if that is known.
struct Setback {
    record: Option<usize>,
    error: Error,
}

impl<'a> Writer<'a> {
    pub fn new(db: &'a Session, tables: &'a [Scoped<'a>], plan: &'a Plan) -> Self {
        let count = plan.records.len();
        Self {
            db,
            tables,
            plan,
            set_columns: plan.set_columns(),
            before: vec![None; count],
            after: vec![None; count],
            keys: plan.records.iter().map(|record| record.key.clone().unwrap_or_default()).collect(),
            inserted: vec![Values::new(); count],
            unlocked: HashSet::new(),
        }
    }

    /// The ids of the records that have gone stale, found by reading only.
    pub async fn recheck(mut self) -> Fallible<Vec<String>> {
        let mut stale: Vec<_> = self.lock(Lock::None).await?.into_iter().map(|(record, _)| record).collect();
        if stale.is_empty() {
            stale = self.newly_depended_on().await?;
        }
        Ok(stale.into_iter().map(|record| self.plan.records[record].id.clone()).collect())
    }

    /// With `kept`, it also puts the rows that it deletes there, whole.
    pub async fn write(mut self, kept: Option<&mut Kept>) -> Fallible<Receipt> {
        let (db, plan) = (self.db, self.plan);
        let mut failed = self.lock(Lock::ForUpdate).await?;
        if let Some(kept) = kept {
            self.keep_deleted(kept).await?;
        }
        let mut remaining: Vec<_> = (0..plan.records.len()).collect();
        loop {
            let has_failed: HashSet<_> = failed.iter().map(|(record, _)| *record).collect();
            remaining.retain(|record| !has_failed.contains(record));
            if remaining.is_empty() || (plan.is_whole && !failed.is_empty()) {
                return Ok(Receipt::all_failed(self.failed_records(failed)));
            }
            let Err(Setback { record, error }) = db.run_then("SAVEPOINT whole", self.attempt(&remaining)).await??
            else {
                return Ok(self.receipt(&remaining, failed));
            };
            db.run("ROLLBACK TO whole").await?;
            match record.or_else(|| remaining.first().copied().filter(|_| remaining.len() == 1)) {
                Some(record) if plan.is_whole || remaining.len() == 1 => failed.push((record, error)),
                None if plan.is_whole => return Ok(Receipt::failed(error)),
                _ => {
                    let (written, refused) = self.sift(&remaining).await?;
                    failed.extend(refused);
                    // Later records' triggers may have spoiled an earlier one, which can only be undone with them all.
                    match self.conclude(&written).await? {
                        Ok(()) if written.is_empty() => remaining.clear(),
                        Ok(()) => return Ok(self.receipt(&written, failed)),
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

    /// One try, for a caller who rolls the transaction back unless it gets a receipt.
    pub async fn write_all_or_fail(mut self) -> Fallible<Option<Receipt>> {
        let all: Vec<_> = (0..self.plan.records.len()).collect();
        let is_written = self.lock(Lock::ForUpdate).await?.is_empty() && self.attempt(&all).await?.is_ok();
        Ok(is_written.then(|| self.receipt(&all, Vec::new())))
    }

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

    fn sets(&self, record: usize, name: &str) -> bool {
        self.set_columns[record].contains(&name)
    }

    /// Those of `records` that are in the table.
    fn of_table(&self, records: &[usize], table: usize) -> Vec<usize> {
        records.iter().copied().filter(|&record| self.plan.records[record].table == table).collect()
    }
}
