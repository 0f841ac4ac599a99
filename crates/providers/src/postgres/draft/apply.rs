//! The steps, each held to the constraints as Postgres would hold it.

use std::collections::HashMap;

use countersign_domain::config::Operation;
use countersign_types::{Code, Error};
use futures::future::BoxFuture;

use super::cascade::Former;
use super::{Cause, Draft, State};
use crate::postgres::Fallible;
use crate::postgres::encoding::Values;
use crate::postgres::table::{Sketch, Target};
use crate::postgres::write::{Step, StepRow};

/// An entry, and the values to write to it.
pub type Rows = Vec<(usize, Values)>;

impl Draft<'_> {
    /// The entries are [proposed](Draft::propose) ones.
    pub fn insert<'f>(&'f mut self, table: usize, rows: Rows) -> BoxFuture<'f, Fallible<()>> {
        Box::pin(async move {
            let entries: Vec<_> = rows.iter().map(|(entry, _)| *entry).collect();
            self.judge(table, Operation::Insert, &entries, &self.sketches(&entries)).await?;
            self.record(table, Operation::Insert, rows, None)?;
            self.refuse_missing_parents(table, Operation::Insert, &entries, false).await
        })
    }

    pub fn update<'f>(&'f mut self, table: usize, rows: Rows) -> BoxFuture<'f, Fallible<()>> {
        Box::pin(async move {
            let entries: Vec<_> = rows.iter().map(|(entry, _)| *entry).collect();
            for wave in self.waves(table, rows).await? {
                let formers = self.record(table, Operation::Update, wave, None)?;
                self.cascade(table, Operation::Update, formers).await?;
            }
            self.refuse_missing_parents(table, Operation::Update, &entries, false).await
        })
    }

    pub fn delete<'f>(&'f mut self, table: usize, entries: &'f [usize]) -> BoxFuture<'f, Fallible<()>> {
        Box::pin(async move {
            let rows = entries.iter().map(|&entry| (entry, Values::new())).collect();
            let formers = self.record(table, Operation::Delete, rows, None)?;
            self.cascade(table, Operation::Delete, formers).await
        })
    }

    /// Judges an update, and leaves out what it doesn't change. A row that takes a unique value from another comes in a
    /// later wave, since the writer doesn't choose the order within one.
    pub(super) async fn waves(&self, table: usize, mut rows: Rows) -> Fallible<Vec<Rows>> {
        rows.retain_mut(|(entry, values)| {
            let entry = &self.entries[*entry];
            values.retain(|name, value| entry.value(name) != Some(value) || entry.sketch.unknown.contains(name));
            entry.state == State::Live && !values.is_empty()
        });
        let (entries, sketches): (Vec<_>, Vec<_>) =
            rows.iter().map(|(entry, values)| (*entry, self.entries[*entry].sketch.with(values))).unzip();
        let mut handovers =
            self.judge(table, Operation::Update, &entries, &sketches.iter().collect::<Vec<_>>()).await?;
        handovers.sort_unstable();
        let (mut wave_of, mut waves) = (HashMap::new(), Vec::<Rows>::new());
        for (giver, taker) in handovers {
            let later = wave_of.get(&giver).unwrap_or(&0) + 1;
            wave_of.entry(taker).and_modify(|wave| *wave = later.max(*wave)).or_insert(later);
        }
        for (at, row) in rows.into_iter().enumerate() {
            let wave = wave_of.get(&at).copied().unwrap_or(0);
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(row);
        }
        Ok(waves)
    }

    /// Refuses rows that break their own table's constraints. Gives the handovers of unique values among them.
    async fn judge(
        &self,
        table: usize,
        operation: Operation,
        entries: &[usize],
        rows: &[&Sketch],
    ) -> Fallible<Vec<(usize, usize)>> {
        let scoped = self.tables[table];
        if let Some((at, error)) = scoped.broken_rule(operation, rows).await? {
            return Err(self.blame(entries[at], error).into());
        }
        let ids: Vec<_> =
            entries.iter().map(|&entry| (operation == Operation::Update).then(|| self.id(entry))).collect();
        let judged = scoped
            .duplicates(operation, (rows, &ids), &self.overlays(), |unique| {
                !unique.is_deferred || unique.columns == scoped.table.relation.key
            })
            .await?;
        Ok(judged.map_err(|(at, error)| self.blame(entries[at], error))?)
    }

    /// Adds the step, and gives its rows as they were before it. `parent` is the table that a cascade came from.
    pub(super) fn record(
        &mut self,
        table: usize,
        operation: Operation,
        mut rows: Rows,
        parent: Option<usize>,
    ) -> Fallible<Vec<Former>> {
        rows.retain(|(entry, _)| self.entries[*entry].state != State::Deleted);
        let cause = Cause { statement: self.statement(), parent };
        let (mut formers, mut step) =
            (Vec::new(), Step { table, operation, is_cascade: parent.is_some(), rows: Vec::new() });
        let own = self.tables[table].table;
        let moves =
            |values: &Values| operation != Operation::Update || values.keys().any(|name| own.roles.is_key(name));
        let moved: Vec<_> = rows.iter().filter(|(_, values)| moves(values)).map(|(entry, _)| *entry).collect();
        for &entry in moved.iter().filter(|_| operation != Operation::Insert) {
            let id = self.id(entry);
            self.by_id[table].remove(&id);
        }
        for (record, values) in rows {
            let (entry, mut old) = (&mut self.entries[record], Values::new());
            if operation != Operation::Insert && !own.dependents.is_empty() {
                formers.push(Former {
                    entry: record,
                    sketch: entry.sketch.clone(),
                    changed: values.keys().cloned().collect(),
                });
            }
            if operation == Operation::Update {
                let known = values.keys().filter(|name| !entry.sketch.unknown.contains(name));
                old = known.filter_map(|name| Some((name.clone(), entry.value(name)?.clone()))).collect();
                entry.sketch = entry.sketch.with(&values);
                entry.updated.extend(values.keys().cloned());
            }
            entry.state = if operation == Operation::Delete { State::Deleted } else { State::Live };
            entry.cause = entry.cause.filter(|_| operation != Operation::Delete).or(Some(cause));
            entry.last_statement = cause.statement;
            step.rows.push(StepRow { record, values, old });
        }
        for &entry in moved.iter().filter(|_| operation != Operation::Delete) {
            let id = self.id(entry);
            if self.by_id[table].insert(id, entry).is_some() {
                return Err(self
                    .blame(entry, Code::ConstraintViolation.error("duplicate key value: another row has its key"))
                    .into());
            }
        }
        self.steps.extend(Some(step).filter(|step| !step.rows.is_empty()));
        if self.entries.len() > self.max_records
            && self.entries.iter().filter(|entry| entry.cause.is_some()).count() > self.max_records
        {
            return Err(self.too_many().into());
        }
        Ok(formers)
    }

    pub(super) async fn refuse_missing_parents(
        &self,
        table: usize,
        operation: Operation,
        entries: &[usize],
        deferred: bool,
    ) -> Fallible<()> {
        let (scoped, relation) = (self.tables[table], &self.tables[table].table.relation);
        for reference in scoped.table.references.iter().filter(|reference| reference.key.is_deferred == deferred) {
            let columns = &reference.key.from.columns;
            let parents =
                self.tables.iter().map(|other| other.table).find(|other| other.relation.oid == reference.target.oid);
            let is_hidden = parents.is_some_and(|parents| !parents.shows_all(&reference.key.to.columns));
            if is_hidden || !scoped.table.shows_all(columns) || !reference.is_foreseeable(relation, operation) {
                continue;
            }
            let is_set = |&entry: &usize| {
                let entry = &self.entries[entry];
                entry.state == State::Live && relation.affects(columns, |name| entry.sketch.values.contains_key(name))
            };
            let entries: Vec<_> = entries.iter().copied().filter(is_set).collect();
            let targets = scoped.follow(reference, &self.sketches(&entries), &self.overlays()).await?;
            if let Some((&entry, _)) = entries.iter().zip(targets).find(|(_, target)| *target == Target::Missing) {
                return Err(self.blame(entry, Code::ConstraintViolation.error(reference.dangling())).into());
            }
        }
        Ok(())
    }

    /// Holds the whole to the constraints that wait for the commit.
    pub async fn settle(&self) -> Fallible<()> {
        for (table, scoped) in self.tables.iter().enumerate() {
            let is_own = |&entry: &usize| {
                let entry = &self.entries[entry];
                entry.table == table && entry.cause.is_some() && entry.state == State::Live
            };
            let (new, stored): (Vec<_>, Vec<_>) =
                (0..self.entries.len()).filter(is_own).partition(|&entry| self.entries[entry].stored.is_none());
            for (operation, entries) in
                [(Operation::Insert, new), (Operation::Update, stored)].into_iter().filter(|(_, all)| !all.is_empty())
            {
                self.refuse_missing_parents(table, operation, &entries, true).await?;
                let (rows, ids) =
                    (self.sketches(&entries), entries.iter().map(|&entry| Some(self.id(entry))).collect::<Vec<_>>());
                let judged =
                    scoped.duplicates(operation, (&rows, &ids), &self.overlays(), |unique| unique.is_deferred).await?;
                judged.map_err(|(at, error)| self.blame(entries[at], error))?;
            }
        }
        self.refuse_orphans(&self.vacated).await
    }

    pub(super) fn blame(&self, entry: usize, error: Error) -> Error {
        error.context(self.describe(entry))
    }

    /// "customer 5", "a new row of invoice"
    pub(super) fn describe(&self, entry: usize) -> String {
        let table = self.tables[self.entries[entry].table].table;
        match &self.entries[entry].sketch.key {
            Some(key) => format!("{} {:.100}", table.name, table.record_id(key)),
            None => format!("a new row of {}", table.name),
        }
    }
}
