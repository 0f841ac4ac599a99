//! The statements that write. They are the only ones that do.

use countersign_domain::config::Operation;
use countersign_types::Code;

use super::lock::{barred_by_policy, stale};
use super::{Step, StepRow, Writer};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, list};
use crate::postgres::encoding::{RowSet, named, pick, shown_array};
use crate::postgres::table::{Scoped, by_shape, have_one_shape};

impl Writer<'_> {
    /// Runs the part of the step that concerns the records which `is_wanted` picks.
    pub(super) async fn run_step(&mut self, step: &Step, is_wanted: impl Fn(usize) -> bool) -> Fallible<()> {
        let scoped = self.tables[step.table];
        let rows: Vec<_> = step.rows.iter().filter(|row| is_wanted(row.record)).collect();
        let statements = match step.operation {
            // New rows keep their order, and so get the numbers that one statement would give them.
            Operation::Insert => {
                rows.chunk_by(|one, next| have_one_shape(&one.values, &next.values)).map(Vec::from).collect()
            }
            _ => by_shape(rows, |row| &row.values),
        };
        // Rows that set different columns take a statement each, but a deferrable constraint must judge them together.
        if statements.len() > 1 {
            self.db.run("SET CONSTRAINTS ALL DEFERRED").await?;
        }
        for rows in statements {
            let count = match step.operation {
                Operation::Insert => self.insert(scoped, &rows).await?,
                Operation::Update => self.update(scoped, &rows).await?,
                Operation::Delete => self.delete(scoped, &rows).await?,
                Operation::Select => 0,
            };
            if count != rows.len() {
                let relation = &scoped.table.relation;
                return Err(match step.operation {
                    Operation::Delete if relation.policies.is_some() && !relation.edits_rows_on(Operation::Delete) => {
                        barred_by_policy(scoped.table, "delete")
                    }
                    _ => Code::DiffMismatch.error("a trigger or a row policy skipped the write"),
                }
                .into());
            }
        }
        Ok(())
    }

    async fn insert(&mut self, scoped: Scoped<'_>, rows: &[&StepRow]) -> Fallible<usize> {
        let (relation, key) = (&scoped.table.relation, &scoped.table.roles.key);
        let (given, ownership, mut params) = (relation.shape(&rows[0].values), scoped.ownership()?, scoped.params());
        let owners = relation.shape(&ownership);
        let cells = rows
            .iter()
            .map(|row| pick(&row.values, given.iter().copied()).chain(pick(&ownership, owners.iter().copied())));
        let columns = || given.iter().chain(&owners).copied();
        let RowSet { from, fields } = RowSet::new(&mut params, columns(), cells);
        let names = if fields.is_empty() { String::new() } else { format!("({})", list(columns(), Column::quoted)) };
        let (table, fields, returned) = (&relation.sql, fields.join(", "), shown_array(key));
        let sql =
            format!("INSERT INTO {table} AS t {names} SELECT {fields} FROM {from} ORDER BY v.n RETURNING {returned}");
        let inserted = self.db.rows(&sql, &params).await?;
        for (row, inserted) in rows.iter().zip(&inserted) {
            self.keys[row.record] = named(key, inserted.text(0)?)?;
        }
        Ok(inserted.len())
    }

    async fn update(&mut self, scoped: Scoped<'_>, rows: &[&StepRow]) -> Fallible<usize> {
        let (relation, key) = (&scoped.table.relation, &scoped.table.roles.key);
        let (set, mut params) = (relation.shape(&rows[0].values), scoped.params());
        let cells =
            rows.iter().map(|row| pick(&self.keys[row.record], key).chain(pick(&row.values, set.iter().copied())));
        let RowSet { from, fields } = RowSet::new(&mut params, key.iter().chain(set.iter().copied()), cells);
        let assignments =
            list(set.iter().zip(&fields[key.len()..]), |(column, field)| format!("{} = {field}", column.quoted()));
        let (table, matches) = (relation.source(), scoped.matches(&fields));
        let sql = format!("UPDATE {table} t SET {assignments} FROM {from} WHERE {matches}");
        Ok(self.db.execute(&sql, &params).await?)
    }

    async fn delete(&self, scoped: Scoped<'_>, rows: &[&StepRow]) -> Fallible<usize> {
        let mut params = scoped.params();
        let RowSet { from, fields } = scoped.key_set(&mut params, rows.iter().map(|row| &self.keys[row.record]));
        let (table, matches) = (scoped.table.relation.source(), scoped.matches(&fields));
        let sql = format!("DELETE FROM {table} t USING {from} WHERE {matches}");
        if self.unlocked.is_empty() {
            return Ok(self.db.execute(&sql, &params).await?);
        }
        // A row that wasn't locked may have changed since it was read, so what is deleted is compared too.
        let deleted = scoped.rows(rows.len(), &format!("{sql} RETURNING {}", scoped.row_columns()), &params).await?;
        for (row, deleted) in rows.iter().zip(&deleted).filter(|(row, _)| self.unlocked.contains(&row.record)) {
            let planned = &self.plan.records[row.record];
            if deleted
                .as_ref()
                .is_some_and(|row| !scoped.table.is_unchanged(row, planned.version.as_deref(), &planned.before))
            {
                return Err(stale().into());
            }
        }
        Ok(deleted.iter().flatten().count())
    }
}
