//! A plan in the making: the rows as they would be after each step, worked out by reading only.

mod apply;
mod card;
mod cascade;
mod links;
mod summary;
mod undo;
mod unknown;

use std::collections::{HashMap, HashSet};

use countersign_connect::Session;
use countersign_types::{Code, Error};
use serde_json::Value;
pub use undo::{as_left, reverse};
pub use unknown::{Guess, Unknowns};

use super::Fallible;
use super::encoding::Values;
use super::table::{Lock, Overlay, Overlays, Row, Scoped, Sketch};
use super::write::{Answer, Step};

/// Rows are known by their index among the entries, also in the steps and the answers.
pub struct Draft<'a> {
    pub db: &'a Session,
    pub tables: &'a [Scoped<'a>],
    pub max_records: usize,
    pub entries: Vec<Entry>,
    pub steps: Vec<Step>,
    pub answers: Vec<Answer>,
    pub unknowns: Unknowns,
    /// For each table, the live entries by the id that they have now.
    by_id: Vec<HashMap<String, usize>>,
    /// Rows as they were before a step took their keys away from under a deferred foreign key.
    vacated: Vec<cascade::Vacated>,
    /// In an undo, the only entries that a cascade may reach.
    reachable: Option<HashSet<usize>>,
}

pub struct Entry {
    pub table: usize,
    /// None for a new row.
    stored: Option<Row>,
    pub sketch: Sketch,
    state: State,
    /// None until a step touches it.
    cause: Option<Cause>,
    last_statement: u32,
    /// The columns that updates have set.
    updated: Vec<String>,
    /// In an undo: the id under which its whole row was kept.
    restores: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// A new row that no step has inserted yet.
    Proposed,
    Live,
    Deleted,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Cause {
    statement: u32,
    /// The table that a cascade came from.
    parent: Option<usize>,
}

impl Entry {
    fn new(table: usize, stored: Option<Row>, sketch: Sketch) -> Self {
        let state = if stored.is_some() { State::Live } else { State::Proposed };
        Self { table, stored, sketch, state, cause: None, last_statement: 0, updated: Vec::new(), restores: None }
    }

    fn value(&self, name: &str) -> Option<&Value> {
        self.sketch.values.get(name).or_else(|| self.stored.as_ref()?.values.get(name))
    }
}

impl<'a> Draft<'a> {
    pub fn new(db: &'a Session, tables: &'a [Scoped<'a>], max_records: usize, guess: Guess) -> Self {
        Self {
            db,
            tables,
            max_records,
            entries: Vec::new(),
            steps: Vec::new(),
            answers: Vec::new(),
            unknowns: Unknowns::new(guess),
            by_id: vec![HashMap::new(); tables.len()],
            vacated: Vec::new(),
            reachable: None,
        }
    }

    /// The statement that is being planned, counted from 1.
    fn statement(&self) -> u32 {
        u32::try_from(self.answers.len() + 1).unwrap_or(u32::MAX)
    }

    pub fn overlays(&self) -> Overlays<'_> {
        let mut overlays: Vec<_> =
            self.tables.iter().map(|&scoped| Overlay { scoped, covered: Vec::new(), rows: Vec::new() }).collect();
        for entry in self.entries.iter().filter(|entry| entry.cause.is_some()) {
            overlays[entry.table].covered.extend(&entry.sketch.key);
            overlays[entry.table].rows.extend((entry.state == State::Live).then_some(&entry.sketch));
        }
        overlays.retain(|overlay| !overlay.covered.is_empty() || !overlay.rows.is_empty());
        Overlays(overlays)
    }

    pub fn sketches(&self, entries: &[usize]) -> Vec<&Sketch> {
        entries.iter().map(|&entry| &self.entries[entry].sketch).collect()
    }

    /// The key that it has now.
    pub fn key(&self, entry: usize) -> Values {
        let entry = &self.entries[entry];
        let key = self.tables[entry.table].table.roles.key.iter();
        key.map(|column| (column.name.clone(), entry.value(&column.name).cloned().unwrap_or_default())).collect()
    }

    fn id(&self, entry: usize) -> String {
        self.tables[self.entries[entry].table].table.record_id(&self.key(entry))
    }

    /// The entry of the row that has each key now, if there is such a row.
    pub async fn find(&mut self, table: usize, keys: &[&Values]) -> Fallible<Vec<Option<usize>>> {
        let scoped = self.tables[table];
        let ids: Vec<_> = keys.iter().map(|key| scoped.table.record_id(key)).collect();
        let unseen: Vec<_> = (0..keys.len()).filter(|&at| !self.by_id[table].contains_key(&ids[at])).collect();
        let rows = scoped.fetch(&unseen.iter().map(|&at| keys[at]).collect::<Vec<_>>(), Lock::None).await?;
        for (at, row) in unseen.into_iter().zip(rows).filter_map(|(at, row)| Some((at, row?))) {
            self.by_id[table].entry(ids[at].clone()).or_insert_with(|| {
                let key = scoped.table.roles.key.iter().filter_map(|column| row.values.get_key_value(&column.name));
                let sketch = Sketch::of(key.map(|(name, value)| (name.clone(), value.clone())).collect());
                self.entries.push(Entry::new(table, Some(row), sketch));
                self.entries.len() - 1
            });
        }
        Ok(ids.iter().map(|id| self.by_id[table].get(id).copied()).collect())
    }

    /// As [`Draft::find`], for keys that a query has just given.
    pub async fn load(&mut self, table: usize, keys: &[&Values]) -> Fallible<Vec<usize>> {
        let found: Option<_> = self.find(table, keys).await?.into_iter().collect();
        let name = &self.tables[table].table.name;
        Ok(found.ok_or_else(|| Code::SqlNotAllowed.error(format_args!("a row of {name} can't be found by its key")))?)
    }

    pub fn too_many(&self) -> Error {
        let cap = self.max_records;
        Code::OverCap.error(format_args!("this would change more than {cap} rows, which is the tool's max_records"))
    }
}
