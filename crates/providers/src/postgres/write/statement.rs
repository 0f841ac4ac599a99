//! The statements that write. They are the only ones that do.

use countersign_domain::config::Operation;
use countersign_types::Code;
use serde_json::Value;

use super::lock::{barred_by_policy, stale};
use super::{Link, Step, StepRow, Writer};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, list};
use crate::postgres::encoding::{RowSet, encoded, named, pick, shown_array};
use crate::postgres::table::{Scoped, by_shape, have_one_shape};

impl Writer<'_> {
    /// Runs the part of the step that concerns the records which `is_wanted` picks.
    pub(super) async fn run_step(&mut self, step: &Step, is_wanted: impl Fn(usize) -> bool) -> Fallible<()> {
        let scoped = self.tables[step.table];
        let rows: Vec<_> = step.rows.iter().filter(|row| is_wanted(row.record)).collect();
        if step.is_cascade {
            self.follow_keys(scoped, &rows);
            return Ok(());
        }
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
                    Operation::Delete
                        if relation.policies.is_some()
                            && !relation.triggers_on(Operation::Delete).any(|trigger| trigger.may_skip()) =>
                    {
                        barred_by_policy(scoped.table, "delete")
                    }
                    _ => Code::DiffMismatch.error("a trigger or a row policy skipped the write"),
                }
                .into());
            }
        }
        Ok(())
    }

    /// The value that a link stands for, or else the value itself.
    pub(super) fn resolved<'v>(&'v self, value: &'v Value) -> &'v Value {
        Link::in_value(value).and_then(|link| self.inserted.get(link.record)?.get(&link.column)).unwrap_or(value)
    }

    fn follow_keys(&mut self, scoped: Scoped<'_>, rows: &[&StepRow]) {
        for row in rows {
            for (name, value) in row.values.iter().filter(|(name, _)| scoped.table.roles.is_key(name)) {
                let value = self.resolved(value).clone();
                self.keys[row.record].insert(name.clone(), value);
            }
        }
    }

    async fn insert(&mut self, scoped: Scoped<'_>, rows: &[&StepRow]) -> Fallible<usize> {
        let (relation, roles) = (&scoped.table.relation, &scoped.table.roles);
        let (mut given, ownership, mut params) =
            (relation.shape(&rows[0].values), scoped.ownership()?, scoped.params());
        given.retain(|column| !ownership.contains_key(&column.name));
        let owners = relation.shape(&ownership);
        let cells = rows.iter().map(|row| {
            pick(&row.values, given.iter().copied())
                .map(|value| self.resolved(value))
                .chain(pick(&ownership, owners.iter().copied()))
        });
        let columns = || given.iter().chain(&owners).copied();
        let RowSet { from, fields } = RowSet::new(&mut params, columns(), cells);
        let names = if fields.is_empty() { String::new() } else { format!("({})", list(columns(), Column::quoted)) };
        let returned: Vec<_> =
            roles.visible().filter(|column| roles.is_key(&column.name) || column.is_unforeseeable()).collect();
        // Only an undo gives an identity column its value.
        let insert = format!(
            "INSERT INTO {} AS t {names} OVERRIDING SYSTEM VALUE SELECT {} FROM {from} ORDER BY v.n RETURNING {}",
            relation.sql,
            fields.join(", "),
            list(&returned, |column| column.of("t")),
        );
        let inserted = self.db.rows(&encoded(&insert, &shown_array(returned.iter().copied())), &params).await?;
        for (row, inserted) in rows.iter().zip(&inserted) {
            self.inserted[row.record] = named(returned.iter().copied(), inserted.text(0)?)?;
            self.keys[row.record] = self.inserted[row.record].clone();
        }
        Ok(inserted.len())
    }

    async fn update(&mut self, scoped: Scoped<'_>, rows: &[&StepRow]) -> Fallible<usize> {
        let (relation, key) = (&scoped.table.relation, &scoped.table.roles.key);
        let (set, mut params) = (relation.shape(&rows[0].values), scoped.params());
        let cells = rows.iter().map(|row| {
            pick(&self.keys[row.record], key)
                .chain(pick(&row.values, set.iter().copied()).map(|value| self.resolved(value)))
        });
        let RowSet { from, fields } = RowSet::new(&mut params, key.iter().chain(set.iter().copied()), cells);
        let assignments =
            list(set.iter().zip(&fields[key.len()..]), |(column, field)| format!("{} = {field}", column.quoted()));
        let (table, matches) = (relation.source(), scoped.matches(&fields));
        let count = self
            .db
            .execute(&format!("UPDATE {table} t SET {assignments} FROM {from} WHERE {matches}"), &params)
            .await?;
        self.follow_keys(scoped, rows);
        Ok(count)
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
