//! One try at a set of records: nothing unseen may depend on them, and they must end as they were shown.

use std::collections::HashSet;

use countersign_domain::config::Operation;
use countersign_types::{Code, Error};

use serde_json::Value;

use super::dependents::Watch;
use super::{Link, Setback, Writer};
use crate::postgres::catalog::text_of;
use crate::postgres::table::{Lock, Overlays, Sketch, Target};
use crate::postgres::{Fallible, Fault};

/// After a setback, the transaction must be rolled back to a savepoint.
type Tried<T = ()> = Fallible<Result<T, Setback>>;

/// Until then, each constraint is as deferred as it was declared, since a trigger may be about to meet it.
const SETTLE: &str = "SET CONSTRAINTS ALL IMMEDIATE";

fn blame<T>(record: usize, error: Error) -> Tried<T> {
    Ok(Err(Setback { record: Some(record), error }))
}

impl<'a> Writer<'a> {
    pub(super) async fn attempt(&mut self, records: &[usize]) -> Tried {
        match self.apply(records).await? {
            Ok(watch) => self.verify(SETTLE, records, &watch).await,
            Err(setback) => Ok(Err(setback)),
        }
    }

    /// As [`Writer::attempt`], but it leaves the constraints deferred for the records that follow.
    pub(super) async fn probe(&mut self, records: &[usize]) -> Tried {
        let verified = match self.apply(records).await? {
            Ok(watch) => self.verify(&format!("SAVEPOINT probe; {SETTLE}"), records, &watch).await?,
            Err(setback) => Err(setback),
        };
        if verified.is_ok() {
            self.db.run("ROLLBACK TO probe; RELEASE probe").await?;
        }
        Ok(verified)
    }

    /// Ends what [`Writer::probe`] has left open.
    pub(super) async fn conclude(&mut self, records: &[usize]) -> Tried {
        self.verify(SETTLE, records, &Watch::default()).await
    }

    async fn apply(&mut self, records: &[usize]) -> Tried<Watch<'a>> {
        let watch = match self.watch_dependents(records).await? {
            Ok(watch) => watch,
            Err((record, error)) => return blame(record, error),
        };
        let wanted: HashSet<_> = records.iter().copied().collect();
        for step in &self.plan.steps {
            if let Err(fault) = self.run_step(step, |record| wanted.contains(&record)).await {
                return Ok(Err(self.setback(fault)?));
            }
        }
        Ok(Ok(watch))
    }

    /// Reads the rows back as every trigger has left them, once `settle` has run those that were deferred.
    async fn verify(&mut self, settle: &str, records: &[usize], watch: &Watch<'_>) -> Tried {
        match self.db.run_then(settle, self.read_back(records)).await {
            Ok(read) => read?,
            Err(error) => return Ok(Err(self.setback(error.into())?)),
        }
        if let Some((record, problem)) = records.iter().find_map(|&record| Some((record, self.mismatch(record)?))) {
            return blame(record, Code::DiffMismatch.error(problem));
        }
        if let Some((record, error)) = self.breach(watch).await? {
            return blame(record, error);
        }
        self.refuse_foreign_parents(records).await
    }

    async fn read_back(&mut self, records: &[usize]) -> Fallible<()> {
        for (index, scoped) in self.tables.iter().enumerate() {
            let own = self.of_table(records, index);
            let rows =
                scoped.fetch(&own.iter().map(|&record| &self.keys[record]).collect::<Vec<_>>(), Lock::None).await?;
            // Another record may have taken a deleted one's key.
            let id_of = |record: usize| scoped.table.record_id(&self.keys[record]);
            let (deleted, live): (Vec<_>, Vec<_>) =
                own.iter().partition(|&&record| self.plan.records[record].is_deleted);
            let taken: HashSet<_> = live.into_iter().filter(|_| !deleted.is_empty()).map(id_of).collect();
            for (record, row) in own.into_iter().zip(rows) {
                self.after[record] = row.filter(|row| {
                    !self.plan.records[record].is_deleted || !taken.contains(&scoped.table.record_id(&row.values))
                });
            }
        }
        Ok(())
    }

    /// Postgres has made sure that each parent exists, but not that it is the tenant's.
    async fn refuse_foreign_parents(&self, records: &[usize]) -> Tried {
        for (index, scoped) in self.tables.iter().enumerate() {
            for reference in scoped.table.references.iter().filter(|reference| reference.is_guarded()) {
                let mut touched = self.of_table(records, index);
                let (relation, columns) = (&scoped.table.relation, &reference.key.from.columns);
                touched.retain(|&record| relation.affects(columns, |name| self.sets(record, name)));
                let rows: Vec<_> = touched.iter().map(|&record| Sketch::of(self.keys[record].clone())).collect();
                let targets = scoped.follow(reference, &rows.iter().collect::<Vec<_>>(), &Overlays::default()).await?;
                if let Some((record, _)) =
                    touched.into_iter().zip(targets).find(|(_, target)| *target == Target::Missing)
                {
                    return blame(record, Code::ConstraintViolation.error(reference.dangling()));
                }
            }
        }
        Ok(Ok(()))
    }

    /// Passes on a fault that isn't the records' own.
    fn setback(&self, fault: Fault) -> Fallible<Setback> {
        let error = match fault {
            Fault::Refused(error) => return Ok(Setback { record: None, error }),
            Fault::Sql(error) if error.is_transient() || error.is("25") => return Err(error.into()),
            Fault::Sql(error) => error,
        };
        let tables = || self.tables.iter().map(|scoped| scoped.table);
        // A parent that doesn't exist must sound the same as one of another tenant.
        let constraint = error.refusal().and_then(|refusal| refusal.constraint());
        let mut set = self
            .plan
            .steps
            .iter()
            .filter(|step| step.operation != Operation::Delete)
            .flat_map(|step| &self.tables[step.table].table.references);
        let error = match set.find(|reference| Some(reference.key.name.as_str()) == constraint) {
            Some(reference) => Code::ConstraintViolation.error(reference.dangling()),
            None if self.plan.is_whole && error.is("23") && !self.sees_subject_of(&error) => Code::ConstraintViolation
                .error("the write breaks a constraint on a table or a column that this tool doesn't have"),
            None => {
                let codes = [("23", Code::ConstraintViolation), ("42501", Code::Forbidden)];
                let code =
                    codes.into_iter().find(|(state, _)| error.is(state)).map_or(Code::ProviderError, |(_, code)| code);
                code.error(tables().fold(error.to_string(), |message, table| table.reword(message)))
            }
        };
        Ok(Setback { record: None, error })
    }

    /// Whether the table and the columns that Postgres's message speaks of are all visible.
    fn sees_subject_of(&self, error: &countersign_connect::Error) -> bool {
        let Some((refusal, name)) = error.refusal().and_then(|refusal| Some((refusal, refusal.table()?))) else {
            return true;
        };
        self.tables.iter().map(|scoped| scoped.table).filter(|table| table.relation.is_called(name)).any(|table| {
            let checks = table.relation.checks.iter().map(|check| (&check.name, &check.columns));
            let mut constraints =
                checks.chain(table.relation.uniques.iter().map(|unique| (&unique.name, &unique.columns)));
            let columns =
                constraints.find(|(own, _)| Some(own.as_str()) == refusal.constraint()).map(|(_, columns)| columns);
            columns.is_none_or(|columns| table.shows_all(columns))
                && refusal.column().is_none_or(|name| table.roles.is_visible(name))
        })
    }

    fn mismatch(&self, record: usize) -> Option<String> {
        let planned = &self.plan.records[record];
        let row = match (planned.is_deleted, &self.after[record]) {
            (true, None) => return None,
            (true, Some(_)) => return Some("a trigger put the row back".into()),
            (false, None) => return Some("a trigger removed the row, or changed its key or its owner".into()),
            (false, Some(row)) => row,
        };
        let table = self.tables[planned.table].table;
        // An equal key, such as 1.00 for 1.0, still finds the row, and yet it cascades.
        let has_moved = |name: &String| {
            self.before[record].as_ref().is_some_and(|old| old.values.get(name) != row.values.get(name))
        };
        if let Some(column) =
            table.roles.key.iter().find(|column| !self.sets(record, &column.name) && has_moved(&column.name))
        {
            return Some(format!("the database changed the key {:?}", column.name));
        }
        let is_kept = |name: &str, value: &Value| match (row.values.get(name), Link::in_value(value)) {
            (Some(own), Some(_)) => text_of(own) == text_of(self.resolved(value)),
            (Some(own), None) => table.are_alike(name, own, value),
            (None, _) => false,
        };
        let (field, _) = planned.after.iter().find(|(name, value)| !is_kept(name, value))?;
        Some(format!("a trigger changed the approved value of {field:?}"))
    }
}
