//! The diff of a table tool's write, by reading only.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use countersign_domain::config::Operation;
use countersign_domain::intake::json_size;
use countersign_types::{Code, Error, FieldDiff, Preview, RecordChange, Result};
use serde_json::Value;

use super::input::{Call, Requested};
use crate::postgres::catalog::text_of;
use crate::postgres::encoding::Values;
use crate::postgres::table::{Excused, Focus, Lock, Overlays, Row, Scoped, Sketch, Target, has_dependents};
use crate::postgres::{Fallible, remarks};
use crate::{PreviewRequest, Previewed};

/// One record on its way to the card.
struct Draft {
    requested: Requested,
    before: Values,
    after: Sketch,
    change: RecordChange,
}

impl Draft {
    fn sets(&self, name: &str) -> bool {
        self.change.field_diff.iter().any(|diff| diff.field == name)
    }
}

pub async fn preview(
    scoped: Scoped<'_>,
    operation: Operation,
    request: &PreviewRequest<'_>,
    max_bytes: usize,
) -> Fallible<Previewed> {
    let (call, table) = (Call { scoped, operation, max_bytes }, scoped.table);
    let mut requested = call.requested(request.input, request.bound_pointers).await?;
    if let Some(only) = request.only.filter(|_| operation != Operation::Insert) {
        requested.retain(|record| only.contains(&table.record_id(&record.values)));
    }
    let asked = requested.len();
    let mut drafts = match operation {
        Operation::Insert => call.new_rows(requested)?,
        _ => call.existing_rows(requested, request.only.is_some()).await?,
    };

    let mut seen = HashSet::new();
    if let Some(Draft { requested, change, .. }) = drafts.iter().find(|draft| !seen.insert(&draft.change.record_id)) {
        return Err(Code::OverlappingRecords
            .error(format_args!("record {} is listed twice", change.record_id))
            .at(&requested.pointer)
            .into());
    }

    if operation == Operation::Update {
        drafts.retain(|draft| !draft.change.field_diff.is_empty());
    }
    if drafts.is_empty() {
        return Err(Code::NoChange.error("the values are already as asked").into());
    }

    call.follow_references(&mut drafts, request.follows_other_calls).await?;
    let warning = match call.first_with_dependents(&drafts).await? {
        // In a batch an earlier call may remove the dependents, so only the write can tell.
        Some((_, error)) if request.follows_other_calls => {
            Some(format!("Warning: {} now. Unless an earlier call changes that, this one will fail.", error.message))
        }
        Some((index, error)) => return Err(error.at(&drafts[index].requested.pointer).into()),
        None => None,
    };

    let sketches: Vec<_> = drafts.iter().map(|draft| &draft.after).collect();
    if let Some((index, error)) = call.foresee(&drafts, request.follows_other_calls).await? {
        return Err(error.at(&drafts[index].requested.pointer).into());
    }
    let input_notes = remarks::strings_in_documents(table, &sketches);
    let unchanged = asked - drafts.len();
    let left_out = (unchanged > 0)
        .then(|| format!("Left out, because there is nothing to change: {unchanged} of the records asked for."));
    let sentences = warning
        .into_iter()
        .chain(input_notes.iter().cloned())
        .chain(left_out)
        .chain(remarks::of_database(table, operation, &sketches, false));
    let side_effects_summary = remarks::summary(sentences);
    let preview = Preview { records: drafts.into_iter().map(|draft| draft.change).collect(), side_effects_summary };
    Ok(Previewed { preview, input_notes, ..Previewed::default() })
}

impl Call<'_> {
    fn new_rows(&self, requested: Vec<Requested>) -> Result<Vec<Draft>> {
        let (table, ownership) = (self.scoped.table, self.scoped.ownership()?);
        let drafts = requested.into_iter().zip(1..).map(|(requested, number)| {
            let values = &requested.values;
            let has_key = table.roles.key.iter().all(|column| values.contains_key(&column.name));
            let label = table.roles.label.as_ref().and_then(|column| values.get(&column.name));
            let change = RecordChange {
                record_id: if has_key { table.record_id(values) } else { format!("new-{number}") },
                entity_type: table.entity_type().into(),
                label: label.filter(|value| !value.is_null()).map(text_of).unwrap_or_default(),
                field_diff: self.diff(&requested, &Values::new()),
                record_version: None,
            };
            let values = ownership.clone().into_iter().chain(values.clone()).collect();
            let after = Sketch { key: None, values, unknown: requested.bound.keys().cloned().collect() };
            Draft { requested, before: Values::new(), after, change }
        });
        Ok(drafts.collect())
    }

    async fn existing_rows(&self, requested: Vec<Requested>, skips_missing: bool) -> Fallible<Vec<Draft>> {
        let rows = self.fetch(&requested).await?;
        let skips_missing = skips_missing && rows.iter().any(Option::is_some);
        let found = requested.into_iter().zip(rows).filter(|(_, row)| row.is_some() || !skips_missing);
        found.map(|(requested, row)| Ok(self.existing_row(requested, row)?)).collect()
    }

    /// Of each row, only the fields that its own record sets or deletes.
    async fn fetch(&self, requested: &[Requested]) -> Fallible<Vec<Option<Row>>> {
        let mut by_fields = BTreeMap::<BTreeSet<_>, Vec<_>>::new();
        for (index, Requested { values, bound, .. }) in requested.iter().enumerate() {
            let exposed = self.scoped.table.roles.exposed.iter().map(|column| &column.name);
            let is_shown = |name: &&String| {
                self.operation == Operation::Delete || values.contains_key(*name) || bound.contains_key(*name)
            };
            by_fields.entry(exposed.filter(is_shown).cloned().collect()).or_default().push(index);
        }
        let (mut rows, mut spent) = (vec![None; requested.len()], 0);
        for (columns, indexes) in by_fields {
            let focus = Focus::Preview { columns, spent, max_bytes: self.max_bytes };
            let keys: Vec<_> = indexes.iter().map(|&index| &requested[index].values).collect();
            let found = Scoped { focus: Some(&focus), ..self.scoped }.fetch(&keys, Lock::None).await?;
            spent += found.iter().flatten().map(|row| json_size(&row.values)).sum::<usize>();
            indexes.into_iter().zip(found).for_each(|(index, row)| rows[index] = row);
        }
        Ok(rows)
    }

    fn existing_row(&self, requested: Requested, row: Option<Row>) -> Result<Draft> {
        let table = self.scoped.table;
        let Some(Row { label, version, values: before }) = row else {
            let problem = format_args!("{} has no record {}", table.relation.name, table.record_id(&requested.values));
            return Err(Code::RecordNotFound.error(problem).at(&format!("{}/id", requested.pointer)));
        };
        // A document that is read and sent back would have its long numbers turned into strings, and no diff would show it.
        let mut replaced =
            table.relation.shape(&requested.values).into_iter().chain(table.relation.shape(&requested.bound));
        if let Some(column) =
            replaced.find(|column| before.get(&column.name).is_some_and(|old| !column.shows_exactly(old)))
        {
            let problem = "the stored document has a number, a key or text that a diff can't show exactly, so it can't be replaced here";
            return Err(Code::InvalidInput.error(problem).at(&self.field_pointer(&requested, &column.name)));
        }
        let (record_id, field_diff) = (table.record_id(&before), self.diff(&requested, &before));
        let mut after = Sketch::of(table.key_of(&record_id));
        after.values = requested.values.clone();
        after.values.retain(|name, _| field_diff.iter().any(|diff| diff.field == *name));
        after.unknown = requested.bound.keys().cloned().collect();
        let change = RecordChange {
            label: label.unwrap_or_else(|| record_id.clone()),
            record_id,
            entity_type: table.entity_type().into(),
            field_diff,
            record_version: Some(version),
        };
        Ok(Draft { requested, before, after, change })
    }

    fn diff(&self, requested: &Requested, before: &Values) -> Vec<FieldDiff> {
        let diffs = self.scoped.table.roles.exposed.iter().filter_map(|column| {
            let name = &column.name;
            let old = || before.get(name).map(|old| column.to_card(old)).unwrap_or_default();
            if let Some(partial) = requested.bound.get(name) {
                let bound_at = Some(self.field_pointer(requested, name));
                return Some(FieldDiff { bound_at, ..FieldDiff::new(name, old(), partial.clone()) });
            }
            match (self.operation, requested.values.get(name).map(|new| column.to_card(new))) {
                (Operation::Delete, _) => Some(FieldDiff::new(name, old(), Value::Null)),
                (operation, new) => new
                    .map(|new| FieldDiff::new(name, old(), new))
                    .filter(|diff| operation == Operation::Insert || diff.before != diff.after),
            }
        });
        diffs.collect()
    }

    /// Adds labels, and refuses a key that points at nothing that the tenant may see.
    async fn follow_references(&self, drafts: &mut [Draft], follows_other_calls: bool) -> Fallible<()> {
        let (scoped, relation) = (self.scoped, &self.scoped.table.relation);
        let inserts_several = self.operation == Operation::Insert && drafts.len() > 1;
        let stored = Overlays::default();
        for reference in &scoped.table.references {
            let is_foreseeable = reference.is_foreseeable(relation, self.operation);
            if !is_foreseeable && !reference.has_label() {
                continue;
            }
            let is_touched =
                |draft: &&mut Draft| relation.affects(&reference.key.from.columns, |name| draft.sets(name));
            let mut touched: Vec<_> = drafts.iter_mut().filter(is_touched).collect();
            let mut afters = Vec::new();
            if self.operation != Operation::Delete {
                afters = scoped
                    .follow(reference, &touched.iter().map(|draft| &draft.after).collect::<Vec<_>>(), &stored)
                    .await?;
            }
            let keys = touched.iter().filter(|_| reference.has_label()).filter_map(|draft| draft.after.key.clone());
            let rows: Vec<_> = keys.map(Sketch::of).collect();
            let mut befores = scoped.follow(reference, &rows.iter().collect::<Vec<_>>(), &stored).await?.into_iter();

            // The write checks again, once the earlier calls, the other new rows and the triggers have done their part.
            let may_come_later =
                follows_other_calls || (inserts_several && reference.target.oid == relation.oid) || !is_foreseeable;
            let mut afters = afters.into_iter();
            for draft in &mut touched {
                let (before, after) = (befores.next(), afters.next());
                if after == Some(Target::Missing) && !may_come_later {
                    let pointer = self.field_pointer(&draft.requested, &reference.shown_on);
                    return Err(Code::RecordNotFound.error(reference.dangling()).at(&pointer).into());
                }
                if let Some(diff) = draft.change.field_diff.iter_mut().find(|diff| diff.field == reference.shown_on) {
                    diff.before_display = before.and_then(Target::into_label).or(diff.before_display.take());
                    diff.after_display = after.and_then(Target::into_label).or(diff.after_display.take());
                }
            }
        }
        Ok(())
    }

    /// The first record that breaks a constraint of its own table.
    async fn foresee(&self, drafts: &[Draft], follows_other_calls: bool) -> Fallible<Option<(usize, Error)>> {
        if self.operation == Operation::Delete {
            return Ok(None);
        }
        let rows: Vec<_> = drafts.iter().map(|draft| &draft.after).collect();
        let broken = self.scoped.broken_rule(self.operation, &rows).await?;
        // An earlier call may free a unique value.
        if broken.is_some() || follows_other_calls {
            return Ok(broken);
        }
        let ids: Vec<_> =
            drafts.iter().map(|draft| draft.after.key.as_ref().map(|_| draft.change.record_id.clone())).collect();
        Ok(self.scoped.duplicates(self.operation, (&rows, &ids), &Overlays::default(), |_| true).await?.err())
    }

    /// The first record that other rows depend on.
    async fn first_with_dependents(&self, drafts: &[Draft]) -> Fallible<Option<(usize, Error)>> {
        if self.operation == Operation::Insert {
            return Ok(None);
        }
        let (scoped, relation) = (self.scoped, &self.scoped.table.relation);
        let is_delete = self.operation == Operation::Delete;
        let mut hits = Vec::new();
        for dependent in &scoped.table.dependents {
            let referenced = &dependent.key.to.columns;
            // A trigger may yet move or remove the dependents.
            if !dependent.key.cascades(self.operation) && relation.may_put_right(self.operation, &[]) {
                continue;
            }
            let is_affected = |&at: &usize| is_delete || relation.affects(referenced, |name| drafts[at].sets(name));
            let mut affected: Vec<_> = (0..drafts.len()).filter(is_affected).collect();
            // A generated column may well stay as it is.
            if !is_delete && relation.columns_named(referenced).any(|column| column.is_generated) {
                let sketches: Vec<_> = affected.iter().map(|&at| &drafts[at].after).collect();
                let afters =
                    scoped.evaluate(&sketches, &relation.columns_named(referenced).collect::<Vec<_>>()).await?;
                let changes = |at: usize, after: &Values| {
                    after.iter().any(|(name, new)| drafts[at].before.get(name) != Some(new))
                };
                affected = affected
                    .into_iter()
                    .zip(afters)
                    .filter(|(at, after)| changes(*at, after))
                    .map(|(at, _)| at)
                    .collect();
            }
            let keys: Vec<_> = affected.iter().map(|&at| &drafts[at].before).collect();
            let excused =
                (is_delete && dependent.source.oid == relation.oid).then(|| Excused { scoped, keys: keys.clone() });
            let holders = scoped.holders(dependent, &keys, excused.as_ref()).await?;
            hits.extend(holders.first().and_then(|&at| affected.get(at)).map(|&at| (at, dependent)));
        }
        let Some(first) = hits.iter().map(|(at, _)| *at).min() else { return Ok(None) };
        let dependents = hits.into_iter().filter(|(at, _)| *at == first).map(|(_, dependent)| dependent);
        Ok(Some((first, has_dependents(dependents, &drafts[first].change.record_id))))
    }
}
