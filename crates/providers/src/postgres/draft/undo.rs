//! The reverse of a plan that has run: its steps backwards, so that each state on the way is one that was valid.

use std::collections::{BTreeMap, HashMap};

use countersign_domain::config::Operation;
use countersign_types::{Code, RecordVersion};

use super::Draft;
use crate::postgres::Fallible;
use crate::postgres::encoding::Values;
use crate::postgres::write::{Answer, Link, Plan, Step};

/// For each record that the plan left in place, its entry if it is still as it was left. `written` is in the plan's order.
pub async fn as_left(
    draft: &mut Draft<'_>,
    plan: &Plan,
    written: &[RecordVersion],
) -> Fallible<BTreeMap<usize, Option<usize>>> {
    let mut found = BTreeMap::new();
    for (index, scoped) in draft.tables.iter().enumerate() {
        let table = scoped.table;
        let own = plan
            .records
            .iter()
            .zip(written)
            .enumerate()
            .filter(|(_, (planned, _))| planned.table == index && !planned.is_deleted);
        let (records, keys): (Vec<_>, Vec<_>) = own
            .map(|(record, (_, RecordVersion { record_id, .. }))| {
                (record, table.key_of(table.own_id(record_id).filter(|_| plan.is_whole).unwrap_or(record_id)))
            })
            .unzip();
        for (record, entry) in records.into_iter().zip(draft.find(index, &keys.iter().collect::<Vec<_>>()).await?) {
            let is_as_left = |&entry: &usize| {
                let row = draft.entries[entry].stored.as_ref();
                row.map(|row| if plan.is_whole { table.mark(row) } else { row.version.clone() })
                    == written[record].version
            };
            found.insert(record, entry.filter(is_as_left));
        }
    }
    Ok(found)
}

/// A whole plan is reversed whole. Of a table tool's, the records that have changed since are left out.
pub async fn reverse(draft: &mut Draft<'_>, plan: &Plan, written: &[RecordVersion]) -> Fallible<()> {
    let found = as_left(draft, plan, written).await?;
    let changed: Vec<_> = found
        .iter()
        .filter(|(_, entry)| entry.is_none())
        .map(|(record, _)| written[*record].record_id.as_str())
        .collect();
    if !changed.is_empty() && (plan.is_whole || changed.len() == plan.records.len()) {
        let more = changed.len().checked_sub(11).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
        let names = changed[..changed.len().min(10)].join(", ");
        return Err(Code::StaleVersion
            .error(format_args!("these records were changed or deleted after the action wrote them: {names}{more}"))
            .into());
    }
    let entries = found.into_iter().filter_map(|(record, entry)| Some((record, entry?))).collect();
    let mut undo = Undo { draft, plan, entries };
    undo.draft.reachable = Some(undo.entries.values().copied().collect());

    let mut earlier = plan.steps.as_slice();
    while let Some(start) = earlier.iter().rposition(|step| !step.is_cascade) {
        let (before, statement) = earlier.split_at(start);
        undo.reverse_with_cascades(statement, before).await?;
        earlier = before;
    }
    undo.draft.answers.push(Answer { row_count: undo.entries.len(), ..Answer::default() });
    undo.draft.settle().await
}

struct Undo<'d, 'a> {
    draft: &'d mut Draft<'a>,
    plan: &'d Plan,
    /// By the original's record.
    entries: HashMap<usize, usize>,
}

impl Undo<'_, '_> {
    /// Deleted rows come back first, so that those which a cascade had cleared have something to point at.
    async fn reverse_with_cascades(&mut self, steps: &[Step], earlier: &[Step]) -> Fallible<()> {
        let mut deleted = BTreeMap::<usize, Vec<usize>>::new();
        for step in steps.iter().filter(|step| step.operation == Operation::Delete) {
            deleted.entry(step.table).or_default().extend(step.rows.iter().map(|row| row.record));
        }
        while let Some(table) = self.next_parent(&deleted) {
            let records = deleted.remove(&table).unwrap_or_default();
            self.bring_back(table, &records, earlier).await?;
        }
        for step in steps {
            let rows =
                step.rows.iter().filter_map(|row| Some((*self.entries.get(&row.record)?, self.resolved(&row.old))));
            let rows: Vec<_> = rows.collect();
            match step.operation {
                Operation::Insert => {
                    self.draft.delete(step.table, &rows.iter().map(|(entry, _)| *entry).collect::<Vec<_>>()).await?
                }
                Operation::Update => self.draft.update(step.table, rows).await?,
                Operation::Delete | Operation::Select => {}
            }
        }
        Ok(())
    }

    /// One of these tables that points at none of the others, if there is such a one.
    fn next_parent(&self, waiting: &BTreeMap<usize, Vec<usize>>) -> Option<usize> {
        let relation = |table: &usize| &self.draft.tables[*table].table.relation;
        let is_ready =
            |table: &&usize| !waiting.keys().any(|other| other != *table && relation(table).points_at(relation(other)));
        waiting.keys().find(is_ready).or(waiting.keys().next()).copied()
    }

    /// As they were when they were deleted. The writer adds what the card doesn't have from the rows that were kept.
    async fn bring_back(&mut self, table: usize, records: &[usize], earlier: &[Step]) -> Fallible<()> {
        let mut changes: HashMap<_, _> = records.iter().map(|&record| (record, Values::new())).collect();
        for row in earlier.iter().flat_map(|step| &step.rows) {
            changes.entry(row.record).and_modify(|values| values.extend(self.resolved(&row.values)));
        }
        let changes: Vec<_> = records.iter().map(|record| changes.remove(record).unwrap_or_default()).collect();
        let shown = records.iter().zip(&changes).map(|(&record, changes)| {
            let planned = &self.plan.records[record];
            planned.key.clone().into_iter().flatten().chain(planned.before.clone()).chain(changes.clone()).collect()
        });
        let mut shown: Vec<Values> = shown.collect();
        let own = self.draft.tables[table];
        // A table tool's key is text, whatever its type.
        let keys = shown.iter().map(|row| {
            row.iter()
                .filter(|(name, _)| own.table.roles.is_key(name))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect()
        });
        for (key, row) in own.cast(keys.collect()).await?.into_iter().zip(&mut shown) {
            row.extend(key);
        }
        let entries = self.draft.propose(table, &shown).await?;
        for (&record, &entry) in records.iter().zip(&entries) {
            self.draft.entries[entry].restores = Some(self.plan.records[record].id.clone());
            self.draft.reachable.iter_mut().for_each(|reachable| _ = reachable.insert(entry));
            self.entries.insert(record, entry);
        }
        self.draft.insert(table, entries.into_iter().zip(changes).collect()).await
    }

    /// With the value that each link came to have.
    fn resolved(&self, values: &Values) -> Values {
        let value_of = |Link { record, column }| {
            self.draft.entries[*self.entries.get(&record)?].stored.as_ref()?.values.get(&column).cloned()
        };
        values
            .iter()
            .map(|(name, value)| {
                (name.clone(), Link::in_value(value).and_then(value_of).unwrap_or_else(|| value.clone()))
            })
            .collect()
    }
}
