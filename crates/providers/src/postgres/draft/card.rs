//! From a finished draft to the records that a person sees, and the plan that the writer gets.

use std::collections::{HashMap, HashSet};

use countersign_domain::config::Operation;
use countersign_store::json_text;
use countersign_types::{Code, FieldDiff, Preview, RecordChange};
use serde_json::Value;
use uuid::Uuid;

use super::{Cause, Draft, Entry, State};
use crate::Previewed;
use crate::postgres::catalog::{Column, text_of};
use crate::postgres::table::{Overlays, Sketch};
use crate::postgres::write::{Plan, Planned};
use crate::postgres::{Fallible, remarks};

/// The entries that one cause has written to one table in one way.
pub struct Group {
    pub table: usize,
    pub operation: Operation,
    pub cause: Cause,
    pub entries: Vec<usize>,
}

impl Entry {
    /// What all the steps together do to it.
    fn operation(&self) -> Option<Operation> {
        match (&self.stored, self.state) {
            (None, State::Live) => Some(Operation::Insert),
            (Some(_), State::Deleted) => Some(Operation::Delete),
            (Some(row), State::Live)
                if self.sketch.values.iter().any(|(name, new)| row.values.get(name) != Some(new)) =>
            {
                Some(Operation::Update)
            }
            _ => None,
        }
    }
}

impl Draft<'_> {
    pub async fn finish(mut self, undoes: Option<Uuid>) -> Fallible<Previewed> {
        let groups = self.groups();
        if groups.is_empty() {
            let matched = self.answers.iter().any(|answer| answer.row_count > 0);
            let why =
                if matched { "the rows are already as asked" } else { "no row matches, so there is nothing to change" };
            return Err(Code::NoChange.error(why).into());
        }
        self.refuse_detours()?;
        let mut plan = Plan { is_whole: true, undoes, ..Plan::default() };
        plan.records.resize_with(self.entries.len(), Planned::default);
        let order: Vec<_> = groups.iter().flat_map(|group| group.entries.iter().copied()).collect();
        let (ids, mut records, mut summaries) = (self.ids(&order), Vec::new(), Vec::new());
        for group in &groups {
            let mut own: Vec<_> = group
                .entries
                .iter()
                .map(|&entry| self.show(entry, group.operation, &ids, &mut plan.records[entry]))
                .collect();
            self.add_labels(group, &mut own).await?;
            summaries.push(self.summarize(group, &own).await?);
            records.extend(own);
            plan.tables.insert(group.table, self.tables[group.table].table.revision());
        }
        let (input_notes, side_effects_summary) = self.remarks(&groups);

        self.link_answers();
        let has_links = self.link_steps();
        // Rows can be left out only where none needs another.
        let is_plain = self.answers.len() == 1 && undoes.is_none() && !has_links && self.steps.len() == groups.len();
        let is_indivisible =
            !is_plain || self.steps.iter().any(|step| step.is_cascade || step.table != groups[0].table);
        (plan.steps, plan.answers) = (self.steps, self.answers);
        plan.keep(&order)?;
        let (preview, plan) = (Preview { records, side_effects_summary }, Some(json_text(&plan)));
        Ok(Previewed {
            http_request: None,
            preview,
            input_notes,
            groups: summaries,
            plan,
            is_indivisible,
            is_undoable: false,
        })
    }

    /// In the order of their statements, and within one, of their steps.
    fn groups(&self) -> Vec<Group> {
        let (mut groups, mut positions, mut seen) = (Vec::<Group>::new(), HashMap::new(), HashSet::new());
        for row in self.steps.iter().flat_map(|step| &step.rows).filter(|row| seen.insert(row.record)) {
            let entry = &self.entries[row.record];
            if let Some((operation, cause)) = entry.operation().zip(entry.cause) {
                let position = *positions.entry((entry.table, operation as u8, cause)).or_insert_with(|| {
                    groups.push(Group { table: entry.table, operation, cause, entries: Vec::new() });
                    groups.len() - 1
                });
                groups[position].entries.push(row.record);
            }
        }
        groups.sort_by_key(|group| group.cause.statement);
        groups
    }

    /// A new row is numbered if its key isn't known yet, or is another record's too.
    fn ids(&self, order: &[usize]) -> HashMap<usize, String> {
        let (stored, new): (Vec<_>, Vec<_>) = order.iter().partition(|&&entry| self.entries[entry].stored.is_some());
        let (mut taken, mut counts) = (HashSet::new(), vec![0; self.tables.len()]);
        let ids = stored.into_iter().chain(new).map(|index: usize| {
            let (entry, table) = (&self.entries[index], self.tables[self.entries[index].table].table);
            let key = entry.sketch.key.clone().unwrap_or_else(|| self.key(index));
            let is_known = entry.stored.is_some()
                || (entry.sketch.knows(&table.relation, &table.relation.key)
                    && !key.iter().any(|(name, value)| self.link_in(entry.table, name, value).is_some()));
            let mut id = is_known.then(|| table.shared_id(&table.record_id(&key)));
            while !id.as_ref().is_some_and(|id| taken.insert(id.clone())) {
                counts[entry.table] += 1;
                id = Some(table.shared_id(&format!("new-{}", counts[entry.table])));
            }
            (index, id.unwrap_or_default())
        });
        ids.collect()
    }

    /// A row that ends as it began has no record, so its steps are dropped. The other rows' may have needed them.
    fn refuse_detours(&self) -> Fallible<()> {
        let vacates = self.steps.iter().any(|step| step.operation == Operation::Delete || step.is_cascade);
        for step in self.steps.iter().filter(|step| step.operation == Operation::Update) {
            let relation = &self.tables[step.table].table.relation;
            let references = relation.references.iter().filter(|_| vacates).map(|key| &key.from.columns);
            let constrained: Vec<_> =
                relation.uniques.iter().map(|unique| &unique.columns).chain(references).flatten().collect();
            let mut dropped = step.rows.iter().filter(|row| {
                self.entries[row.record].stored.is_some() && self.entries[row.record].operation().is_none()
            });
            if let Some(row) = dropped.find(|row| constrained.iter().any(|name| row.values.contains_key(*name))) {
                let problem = "a key of this row is changed and then changed back, which no card would show. Leave the row as it is";
                return Err(self.blame(row.record, Code::SqlNotAllowed.error(problem)).into());
            }
        }
        Ok(())
    }

    fn show(
        &self,
        index: usize,
        operation: Operation,
        ids: &HashMap<usize, String>,
        planned: &mut Planned,
    ) -> RecordChange {
        let (entry, table) = (&self.entries[index], self.tables[self.entries[index].table].table);
        let (id, key, restores) = (ids[&index].clone(), entry.sketch.key.clone(), entry.restores.clone());
        *planned = Planned {
            id,
            table: entry.table,
            key,
            is_deleted: operation == Operation::Delete,
            restores,
            ..Planned::default()
        };

        let is_shown = |column: &&Column| {
            let is_owner = table.roles.owners().any(|owner| owner.name == column.name);
            // A trigger has the last word on a restored row, and on a new one that is then updated.
            let is_overtaken =
                entry.stored.is_none() && !entry.updated.is_empty() && !entry.updated.contains(&column.name);
            let is_triggers = (entry.restores.is_some()
                && table.relation.has_assigned(&column.name, Operation::Insert))
                || (is_overtaken && table.relation.has_assigned(&column.name, Operation::Update));
            operation == Operation::Delete
                || !(column.is_generated || is_owner || is_triggers || entry.sketch.unknown.contains(&column.name))
        };
        let diffs = table.roles.exposed.iter().filter(is_shown).filter_map(|column| {
            let old = entry.stored.as_ref().and_then(|row| row.values.get(&column.name));
            let new = match operation {
                Operation::Delete => &Value::Null,
                _ => entry.sketch.values.get(&column.name).filter(|new| Some(*new) != old)?,
            };
            let display = |value: &Value| (column.is_document() && value == "null").then(|| "JSON null".to_owned());
            let mut diff =
                FieldDiff::new(&column.name, column.to_card(old.unwrap_or(&Value::Null)), column.to_card(new));
            (diff.before_display, diff.after_display) = (old.and_then(display), display(new));
            if let Some(link) = self.link_in(entry.table, &column.name, new) {
                planned.links.insert(column.name.clone(), link.to_value());
                (diff.after, diff.after_display) = (Value::Null, Some(self.name_of(link, ids)));
            }
            Some(diff)
        });
        let field_diff: Vec<_> = diffs.collect();
        let given = |column: &Column| field_diff.iter().find(|diff| diff.field == column.name && !diff.after.is_null());
        let label = match &entry.stored {
            Some(row) => row.label.clone().unwrap_or_else(|| table.record_id(&row.values)),
            None => table.roles.label.as_ref().and_then(given).map(|diff| text_of(&diff.after)).unwrap_or_default(),
        };
        let record_version = entry.stored.as_ref().map(|row| row.version.clone());
        RecordChange {
            record_id: planned.id.clone(),
            entity_type: table.entity_type().into(),
            label,
            field_diff,
            record_version,
        }
    }

    /// Shows foreign keys by the names of the rows that they point at.
    async fn add_labels(&self, group: &Group, records: &mut [RecordChange]) -> Fallible<()> {
        let scoped = self.tables[group.table];
        for reference in scoped.table.references.iter().filter(|reference| reference.has_label()) {
            let diffs = records
                .iter_mut()
                .map(|record| record.field_diff.iter_mut().find(|diff| diff.field == reference.shown_on));
            let (entries, mut diffs): (Vec<usize>, Vec<_>) =
                group.entries.iter().zip(diffs).filter_map(|(entry, diff)| Some((entry, diff?))).unzip();
            if group.operation != Operation::Insert {
                let stored: Vec<_> =
                    self.sketches(&entries).into_iter().filter_map(|row| row.key.clone()).map(Sketch::of).collect();
                let targets =
                    scoped.follow(reference, &stored.iter().collect::<Vec<_>>(), &Overlays::default()).await?;
                diffs.iter_mut().zip(targets).for_each(|(diff, target)| diff.before_display = target.into_label());
            }
            if group.operation != Operation::Delete {
                let targets = scoped.follow(reference, &self.sketches(&entries), &self.overlays()).await?;
                let unlinked = diffs.iter_mut().zip(targets).filter(|(diff, _)| diff.after_display.is_none());
                unlinked.for_each(|(diff, target)| diff.after_display = target.into_label());
            }
        }
        Ok(())
    }

    /// The notes on the input, and all that the card says besides its rows.
    fn remarks(&self, groups: &[Group]) -> (Vec<String>, Option<String>) {
        let (mut notes, mut sentences) = (Vec::new(), Vec::new());
        for Group { table, operation, entries, .. } in groups {
            let (table, mut rows) =
                (self.tables[*table].table, self.sketches(entries).into_iter().cloned().collect::<Vec<_>>());
            for row in &mut rows {
                std::mem::take(&mut row.unknown).iter().for_each(|name| _ = row.values.shift_remove(name));
            }
            let rows: Vec<_> = rows.iter().collect();
            if self.reachable.is_none() {
                notes.extend(remarks::strings_in_documents(table, &rows));
            }
            sentences.extend(remarks::of_database(table, *operation, &rows, true));
        }
        // A row's earlier steps fire their triggers too.
        for step in self.steps.iter().filter(|step| {
            step.rows.iter().any(|row| self.entries[row.record].operation().is_some_and(|net| net != step.operation))
        }) {
            let rows: Vec<_> = step.rows.iter().map(|row| Sketch::default().with(&row.values)).collect();
            sentences.extend(remarks::of_database(
                self.tables[step.table].table,
                step.operation,
                &rows.iter().collect::<Vec<_>>(),
                true,
            ));
        }
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        sentences.retain(|sentence| seen.insert(sentence.clone()));
        let summary = remarks::summary(notes.iter().cloned().chain(sentences));
        (notes, summary)
    }
}
