//! One try at a set of records: nothing unseen may depend on them, and they must end as they were shown.

use std::collections::HashSet;

use countersign_domain::config::Operation;
use countersign_types::{Code, Error};

use super::{Planned, Setback, Writer};
use crate::postgres::table::{Dependent, Excused, Lock, Row, Sketch, Table, Target, has_dependents};
use crate::postgres::{Fallible, Fault};

/// After a setback, the transaction must be rolled back to a savepoint.
type Tried<T = ()> = Fallible<Result<T, Setback>>;

/// Until then, each constraint is as deferred as it was declared, since a trigger may be about to meet it.
const SETTLE: &str = "SET CONSTRAINTS ALL IMMEDIATE";

/// Records that have dependents, which is harmless for as long as the values that those point at stay.
type Held<'a> = Vec<(usize, &'a Dependent)>;

fn blame<T>(record: usize, error: Error) -> Tried<T> {
    Ok(Err(Setback { record: Some(record), error }))
}

impl<'a> Writer<'a> {
    pub(super) async fn attempt(&mut self, records: &[usize]) -> Tried {
        match self.apply(records).await? {
            Ok(held) => self.verify(SETTLE, records, &held).await,
            Err(setback) => Ok(Err(setback)),
        }
    }

    /// As [`Writer::attempt`], but it leaves the constraints deferred for the records that follow.
    pub(super) async fn probe(&mut self, records: &[usize]) -> Tried {
        let verified = match self.apply(records).await? {
            Ok(held) => self.verify(&format!("SAVEPOINT probe; {SETTLE}"), records, &held).await?,
            Err(setback) => Err(setback),
        };
        if verified.is_ok() {
            self.db.run("ROLLBACK TO probe; RELEASE probe").await?;
        }
        Ok(verified)
    }

    /// Ends what [`Writer::probe`] has left open.
    pub(super) async fn conclude(&mut self, records: &[usize]) -> Tried {
        self.verify(SETTLE, records, &Held::new()).await
    }

    async fn apply(&mut self, records: &[usize]) -> Tried<Held<'a>> {
        let held = match self.find_dependents(records).await? {
            Ok(held) => held,
            setback => return Ok(setback),
        };
        let wanted: HashSet<_> = records.iter().copied().collect();
        for step in &self.plan.steps {
            if let Err(fault) = self.run_step(step, |record| wanted.contains(&record)).await {
                return Ok(Err(self.setback(fault)?));
            }
        }
        Ok(Ok(held))
    }

    /// The rows are locked, so no dependent can arrive after this look.
    async fn find_dependents(&self, records: &[usize]) -> Tried<Held<'a>> {
        let (planned, mut held) = (&self.plan.records, Held::new());
        let stored: Vec<_> = records.iter().copied().filter(|&record| planned[record].key.is_some()).collect();
        for (index, scoped) in self.tables.iter().enumerate() {
            let own = self.of_table(&stored, index);
            let checks =
                scoped.table.dependents.iter().flat_map(|one| [(one, Operation::Delete), (one, Operation::Update)]);
            for (dependent, operation) in checks.filter(|(dependent, operation)| dependent.key.cascades(*operation)) {
                let is_moved = |record: usize| dependent.key.to.columns.iter().any(|name| planned[record].sets(name));
                let is_at_risk = |&record: &usize| match (&planned[record].after, operation) {
                    (None, Operation::Delete) => true,
                    (Some(_), Operation::Update) => {
                        is_moved(record) || dependent.may_change_unasked(&scoped.table.relation)
                    }
                    _ => false,
                };
                let at_risk: Vec<_> = own.iter().copied().filter(is_at_risk).collect();
                let keys: Vec<_> = at_risk.iter().filter_map(|&record| planned[record].key.as_ref()).collect();
                let holders =
                    scoped.holders(dependent, operation, &keys, self.excused(dependent, &stored).as_ref()).await?;
                for &record in holders.into_iter().filter_map(|at| at_risk.get(at)) {
                    if operation == Operation::Delete || is_moved(record) {
                        return blame(record, has_dependents([dependent], &planned[record].id));
                    }
                    held.push((record, dependent));
                }
            }
        }
        Ok(Ok(held))
    }

    /// The dependent rows whose fate the card shows.
    fn excused(&self, dependent: &Dependent, records: &[usize]) -> Option<Excused<'a>> {
        let index = self.tables.iter().position(|scoped| scoped.table.relation.oid == dependent.source.oid)?;
        let is_shown = |planned: &&Planned| {
            planned.after.is_none() || dependent.key.from.columns.iter().any(|name| planned.sets(name))
        };
        let shown = self.of_table(records, index).into_iter().map(|record| &self.plan.records[record]).filter(is_shown);
        Some(Excused { scoped: self.tables[index], keys: shown.filter_map(|planned| planned.key.as_ref()).collect() })
    }

    /// Reads the rows back as every trigger has left them, once `settle` has run those that were deferred.
    async fn verify(&mut self, settle: &str, records: &[usize], held: &Held<'_>) -> Tried {
        match self.db.run_then(settle, self.read_back(records)).await {
            Ok(read) => read?,
            Err(error) => return Ok(Err(self.setback(error.into())?)),
        }
        for &record in records {
            let planned = &self.plan.records[record];
            if let Some(problem) = mismatch(self.tables[planned.table].table, planned, self.after[record].as_ref()) {
                return blame(record, Code::DiffMismatch.error(problem));
            }
        }
        for &(record, dependent) in held {
            let value = |rows: &[Option<Row>], name| rows[record].as_ref()?.values.get(name).cloned();
            let stays = |name| value(&self.before, name).is_some_and(|old| Some(old) == value(&self.after, name));
            if !dependent.key.to.columns.iter().all(stays) {
                return blame(record, has_dependents([dependent], &self.plan.records[record].id));
            }
        }
        self.refuse_foreign_parents(records).await
    }

    async fn read_back(&mut self, records: &[usize]) -> Fallible<()> {
        for (index, scoped) in self.tables.iter().enumerate() {
            let own = self.of_table(records, index);
            let rows =
                scoped.fetch(&own.iter().map(|&record| &self.keys[record]).collect::<Vec<_>>(), Lock::None).await?;
            own.into_iter().zip(rows).for_each(|(record, row)| self.after[record] = row);
        }
        Ok(())
    }

    /// Postgres has made sure that each parent exists, but not that it is the tenant's.
    async fn refuse_foreign_parents(&self, records: &[usize]) -> Tried {
        for (index, scoped) in self.tables.iter().enumerate() {
            for reference in scoped.table.references.iter().filter(|reference| reference.is_guarded()) {
                let mut touched = self.of_table(records, index);
                let (relation, columns) = (&scoped.table.relation, &reference.key.from.columns);
                touched.retain(|&record| relation.affects(columns, |name| self.plan.records[record].sets(name)));
                let rows: Vec<_> = touched.iter().map(|&record| Sketch::of(self.keys[record].clone())).collect();
                let targets = scoped.follow(reference, &rows.iter().collect::<Vec<_>>()).await?;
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
            None => {
                let codes = [("23", Code::ConstraintViolation), ("42501", Code::Forbidden)];
                let code =
                    codes.into_iter().find(|(state, _)| error.is(state)).map_or(Code::ProviderError, |(_, code)| code);
                code.error(tables().fold(error.to_string(), |message, table| table.reword(message)))
            }
        };
        Ok(Setback { record: None, error })
    }
}

fn mismatch(table: &Table, planned: &Planned, row: Option<&Row>) -> Option<String> {
    match (&planned.after, row) {
        (None, None) => None,
        (None, Some(_)) => Some("a trigger put the row back".into()),
        (Some(_), None) => Some("a trigger removed the row, or changed its key or its owner".into()),
        (Some(after), Some(row)) => {
            let is_kept = |name: &str, value| row.values.get(name).is_some_and(|own| table.are_alike(name, own, value));
            let (field, _) = after.iter().find(|(name, value)| !is_kept(name, value))?;
            Some(format!("a trigger changed the approved value of {field:?}"))
        }
    }
}
