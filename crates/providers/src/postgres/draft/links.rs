//! Stand-ins that have flowed into foreign keys and answers, and become links to what the write will choose.

use std::collections::HashMap;

use serde_json::Value;

use super::{Draft, State};
use crate::postgres::encoding::Values;
use crate::postgres::write::Link;

impl Draft<'_> {
    /// The link that a value is, if it is a stand-in in a foreign key that leads to it.
    pub fn link_in(&self, table: usize, column: &str, value: &Value) -> Option<&Link> {
        let link = self.unknowns.link(value)?;
        let source = (self.tables[self.entries[link.record].table].table.relation.oid, link.column.as_str());
        // A key may point at a column that is itself a foreign key.
        let (mut reached, mut at) = (vec![(self.tables[table].table.relation.oid, column)], 0);
        while let Some(&(oid, column)) = reached.get(at) {
            let keys = self
                .tables
                .iter()
                .filter(|one| one.table.relation.oid == oid)
                .flat_map(|one| &one.table.relation.references);
            for key in keys {
                let pairs = key.from.columns.iter().zip(&key.to.columns).filter(|(from, _)| *from == column);
                let further: Vec<_> =
                    pairs.map(|(_, to)| (key.to.oid, to.as_str())).filter(|next| !reached.contains(next)).collect();
                reached.extend(further);
            }
            at += 1;
        }
        reached[1..].contains(&source).then_some(link)
    }

    /// "the id of the new invoice"
    pub(super) fn name_of(&self, Link { record, column }: &Link, ids: &HashMap<usize, String>) -> String {
        let table = self.tables[self.entries[*record].table].table;
        let own_id = ids.get(record).and_then(|id| table.own_id(id)).unwrap_or_default();
        let mut new =
            self.unknowns.all.iter().filter(|(link, _)| self.entries[link.record].table == self.entries[*record].table);
        let is_alone = new.all(|(link, _)| link.record == *record || !ids.contains_key(&link.record));
        let column = if table.roles.is_key(column) && table.roles.key.len() == 1 { "id" } else { column };
        format!(
            "the {column} of the new {}{}",
            table.name,
            if is_alone { String::new() } else { format!(" ({own_id})") }
        )
    }

    /// Puts links in the place of stand-ins, and says whether there are any.
    pub(super) fn link_steps(&mut self) -> bool {
        let (mut steps, mut has_links) = (std::mem::take(&mut self.steps), false);
        for step in steps.iter_mut().filter(|_| !self.unknowns.all.is_empty()) {
            let cells = step.rows.iter_mut().flat_map(|row| [&mut row.values, &mut row.old]).flat_map(Values::iter_mut);
            for (name, value) in cells {
                if let Some(link) = self.link_in(step.table, name, value) {
                    (*value, has_links) = (link.to_value(), true);
                }
            }
        }
        self.steps = steps;
        has_links
    }

    /// A returned column is read from the written row, as triggers left it, unless a later statement changes that row.
    pub(super) fn link_answers(&mut self) {
        for (answer, statement) in self.answers.iter_mut().zip(1..) {
            for row in &mut answer.rows {
                row.late.retain(|at, Link { record, column }| {
                    let entry = &self.entries[*record];
                    if entry.sketch.unknown.contains(column) {
                        row.values[*at] = Value::Null;
                    }
                    entry.state == State::Live
                        && (entry.last_statement <= statement || entry.sketch.unknown.contains(column))
                });
                for (at, value) in row.values.iter_mut().enumerate() {
                    if let Some(link) = self.unknowns.link(value) {
                        row.late.entry(at).or_insert_with(|| link.clone());
                        *value = Value::Null;
                    }
                }
            }
        }
    }
}
