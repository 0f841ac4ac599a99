use countersign_types::{Code, Error};

use super::Writer;
use crate::postgres::Fallible;
use crate::postgres::deleted_rows::{Kept, whole_rows};
use crate::postgres::table::{Lock, Table};

pub fn stale() -> Error {
    Code::StaleVersion.error("the record changed since the preview")
}

pub fn barred_by_policy(table: &Table, operation: &str) -> Error {
    let name = &table.relation.name;
    Code::Forbidden.error(format_args!(
        "a row-level security policy of {name} lets the role read this row, but not {operation} it"
    ))
}

impl Writer<'_> {
    /// Locks the stored rows, table by table in a fixed order. Gives the records that can't be written as they were shown.
    pub(super) async fn lock(&mut self, lock: Lock) -> Fallible<Vec<(usize, Error)>> {
        let (plan, mut failed) = (self.plan, Vec::new());
        let stored: Vec<_> = (0..plan.records.len()).filter(|&record| plan.records[record].key.is_some()).collect();
        let mut tables: Vec<_> = self.tables.iter().enumerate().collect();
        tables.sort_by_key(|(_, scoped)| scoped.table.relation.oid);
        for (index, scoped) in tables {
            let (table, records) = (scoped.table, self.of_table(&stored, index));
            let keys: Vec<_> = records.iter().map(|&record| &self.keys[record]).collect();
            let locked = scoped.fetch(&keys, lock).await?;
            // Only a row that the policies for UPDATE admit can be locked.
            let may_be_barred = table.relation.policies.is_some() && locked.iter().any(Option::is_none);
            let mut seen = if may_be_barred { scoped.fetch(&keys, Lock::None).await? } else { Vec::new() }.into_iter();

            for (record, locked) in records.into_iter().zip(locked) {
                let (planned, is_locked) = (&plan.records[record], locked.is_some());
                let row = locked.or(seen.next().flatten());
                match &row {
                    Some(row) if table.is_unchanged(row, planned.version.as_deref(), &planned.before) => {
                        match planned.is_deleted {
                            _ if is_locked => {}
                            false => failed.push((record, barred_by_policy(table, "update"))),
                            true => _ = self.unlocked.insert(record),
                        }
                    }
                    _ => failed.push((record, stale())),
                }
                self.before[record] = row;
            }
        }
        Ok(failed)
    }

    pub(super) async fn keep_deleted(&self, kept: &mut Kept) -> Fallible<()> {
        let deleted: Vec<_> =
            (0..self.plan.records.len()).filter(|&record| self.plan.records[record].is_deleted).collect();
        for (index, scoped) in self.tables.iter().enumerate() {
            let own = self.of_table(&deleted, index);
            let rows = whole_rows(*scoped, &own.iter().map(|&record| &self.keys[record]).collect::<Vec<_>>()).await?;
            kept.extend(
                rows.into_iter().filter_map(|(at, row)| Some((self.plan.records[*own.get(at)?].id.clone(), row))),
            );
        }
        Ok(())
    }
}
