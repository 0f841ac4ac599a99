//! No foreign key action may reach a row that the card doesn't show.

use countersign_connect::Params;
use countersign_domain::config::Operation;
use countersign_types::{Code, Error};

use super::Writer;
use crate::postgres::Fallible;
use crate::postgres::catalog::list;
use crate::postgres::table::{Dependent, Excused, Row, has_dependents};

/// What must still hold once the statements have run.
#[derive(Default)]
pub struct Watch<'a> {
    /// Records that have dependents, which is harmless for as long as the values that those point at stay.
    held: Vec<(usize, &'a Dependent)>,
    /// Tables in which a cascade may reach rows that the role can't see, each with a record that it would come from,
    /// and the count of rows written there that the plan accounts for.
    unseen: Vec<(usize, &'a Dependent, i64)>,
}

impl<'a> Writer<'a> {
    /// The rows are locked, so no dependent can arrive after this look.
    pub(super) async fn watch_dependents(&self, records: &[usize]) -> Fallible<Result<Watch<'a>, (usize, Error)>> {
        let (planned, mut watch) = (&self.plan.records, Watch::default());
        let stored: Vec<_> = records.iter().copied().filter(|&record| planned[record].key.is_some()).collect();
        for (index, scoped) in self.tables.iter().enumerate() {
            let (own, relation) = (self.of_table(&stored, index), &scoped.table.relation);
            for dependent in &scoped.table.dependents {
                let key = &dependent.key;
                let is_set = |record: usize| key.to.columns.iter().any(|name| self.sets(record, name));
                // A row that moves to another partition is deleted from its own.
                let may_leave = |record: usize| {
                    key.to.is_partial() && relation.affects(&relation.key, |name| self.sets(record, name))
                };
                let is_lost = |record: usize| {
                    (key.cascades(Operation::Delete) && (planned[record].is_deleted || may_leave(record)))
                        || (key.cascades(Operation::Update) && is_set(record))
                };
                let may_change = dependent.may_change_unasked(relation);
                let is_at_risk = |&record: &usize| is_lost(record) || (may_change && !planned[record].is_deleted);
                let at_risk: Vec<_> = own.iter().copied().filter(is_at_risk).collect();
                if at_risk.is_empty() {
                    continue;
                }
                let keys: Vec<_> = at_risk.iter().filter_map(|&record| planned[record].key.as_ref()).collect();
                let holders = scoped.holders(dependent, &keys, self.excused(dependent, &stored).as_ref()).await?;
                for &record in holders.into_iter().filter_map(|at| at_risk.get(at)) {
                    if is_lost(record) {
                        return Ok(Err(self.depended_on(record, dependent)));
                    }
                    watch.held.push((record, dependent));
                }
                match at_risk.iter().find(|&&record| is_lost(record)) {
                    // Without a lock on its parent, a dependent can arrive unseen too.
                    _ if !dependent.may_hide_rows(relation)
                        && !at_risk.iter().any(|record| self.unlocked.contains(record)) => {}
                    Some(&record) => watch.unseen.push((
                        record,
                        dependent,
                        self.rows_written(dependent).await? + self.rows_planned(dependent, records),
                    )),
                    None => watch.held.extend(at_risk.iter().map(|&record| (record, dependent))),
                }
            }
        }
        Ok(Ok(watch))
    }

    /// Once the rows have been read back.
    pub(super) async fn breach(&self, watch: &Watch<'_>) -> Fallible<Option<(usize, Error)>> {
        for &(record, dependent) in &watch.held {
            let value = |rows: &[Option<Row>], name| rows[record].as_ref()?.values.get(name).cloned();
            let stays = |name| value(&self.before, name).is_some_and(|old| Some(old) == value(&self.after, name));
            if !dependent.key.to.columns.iter().all(stays) {
                return Ok(Some(self.depended_on(record, dependent)));
            }
        }
        for &(record, dependent, accounted_for) in &watch.unseen {
            if self.rows_written(dependent).await? > accounted_for {
                return Ok(Some((record, has_dependents([dependent], &self.plan.records[record].id))));
            }
        }
        Ok(None)
    }

    /// The rows that this session has updated or deleted in the dependent table. The server counts hidden ones too.
    async fn rows_written(&self, Dependent { source, .. }: &Dependent) -> Fallible<i64> {
        let sql = "SELECT sum(pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid))::int8
                   FROM unnest($1::oid[]) AS oid HAVING current_setting('track_counts')::bool";
        let counted = self.db.rows(sql, &Params::of([format!("{{{}}}", list(&source.family, u32::to_string))])).await?;
        let uncounted = || {
            Code::HasDependents.error("this write cascades to rows that the role can't see, and track_counts is off")
        };
        Ok(counted.first().ok_or_else(uncounted)?.get(0)?)
    }

    fn rows_planned(&self, dependent: &Dependent, records: &[usize]) -> i64 {
        let steps = self.plan.steps.iter().filter(|step| {
            step.operation != Operation::Insert && self.tables[step.table].table.relation.oid == dependent.source.oid
        });
        steps.flat_map(|step| &step.rows).filter(|row| records.binary_search(&row.record).is_ok()).map(|_| 1).sum()
    }

    /// The deleted records that rows have come to point at since the preview, whether or not the key cascades.
    pub(super) async fn newly_depended_on(&self) -> Fallible<Vec<usize>> {
        let (planned, mut found) = (&self.plan.records, Vec::new());
        let stored: Vec<_> = (0..planned.len()).filter(|&record| planned[record].key.is_some()).collect();
        for (index, scoped) in self.tables.iter().enumerate() {
            let (mut deleted, relation) = (self.of_table(&stored, index), &scoped.table.relation);
            deleted.retain(|&record| planned[record].is_deleted);
            let keys: Vec<_> = deleted.iter().filter_map(|&record| planned[record].key.as_ref()).collect();
            let may_replace =
                self.plan.steps.iter().any(|step| step.table == index && step.operation != Operation::Delete);
            let may_be_met = may_replace || relation.may_put_right(Operation::Delete, &[]);
            for dependent in
                scoped.table.dependents.iter().filter(|one| !may_be_met || one.key.cascades(Operation::Delete))
            {
                let holders = scoped.holders(dependent, &keys, self.excused(dependent, &stored).as_ref()).await?;
                found.extend(holders.into_iter().filter_map(|at| deleted.get(at)));
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// A whole plan has every dependent that there was at the preview, so this one is new.
    fn depended_on(&self, record: usize, dependent: &Dependent) -> (usize, Error) {
        let error = has_dependents([dependent], &self.plan.records[record].id);
        (
            record,
            if self.plan.is_whole {
                Code::StaleVersion.error(format_args!("since the preview, {}", error.message))
            } else {
                error
            },
        )
    }

    /// The dependent rows whose fate the card shows.
    fn excused(&self, dependent: &Dependent, records: &[usize]) -> Option<Excused<'a>> {
        let index = self.tables.iter().position(|scoped| scoped.table.relation.oid == dependent.source.oid)?;
        let (key, planned) = (&dependent.key, &self.plan.records);
        // A whole plan has followed each cascade. Otherwise only a row with all of its key set is beyond an action's reach.
        let is_shown = |&record: &usize| {
            let mut columns = key.from.columns.iter().map(|name| self.sets(record, name));
            planned[record].is_deleted
                || if self.plan.is_whole { columns.any(|is_set| is_set) } else { columns.all(|is_set| is_set) }
        };
        let keys = self
            .of_table(records, index)
            .into_iter()
            .filter(is_shown)
            .filter_map(|record| planned[record].key.as_ref());
        Some(Excused { scoped: self.tables[index], keys: keys.collect() })
    }
}
