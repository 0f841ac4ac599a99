//! INSERT, with its ON CONFLICT.

use std::collections::{HashMap, HashSet};

use countersign_domain::config::Operation;
use countersign_types::{Code, Result};
use serde_json::Value;

use super::assign::cast;
use super::modify::Found;
use super::returning::rows_as;
use super::{Effect, Planner};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, Unique, list};
use crate::postgres::encoding::Values;
use crate::postgres::sql::check::{Arbiter, Assignment, Given, OnConflict, Source, Write, are_spelled_alike, words_of};
use crate::postgres::sql::rows::columns_of;
use crate::postgres::table::Table;

impl Planner<'_> {
    pub(super) async fn new_rows(
        &mut self,
        table: usize,
        names: Option<&[String]>,
        source: &Source,
        part: usize,
    ) -> Fallible<Vec<Values>> {
        let own = self.draft.tables[table].table;
        let all: Vec<_> =
            names.map_or_else(|| own.roles.visible().collect(), |names| own.relation.columns_named(names).collect());
        let columns_for = |count: usize| match all.get(..count) {
            None => Err(Code::InvalidInput.error("INSERT has more expressions than target columns")),
            Some(_) if names.is_some() && count < all.len() => {
                Err(Code::InvalidInput.error("INSERT has more target columns than expressions"))
            }
            Some(columns) => Ok(columns),
        };
        let require = |columns: &[&Column]| {
            own.require_settable(
                Operation::Insert,
                &columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>(),
            )
        };
        let named = |columns: &[&Column], row: Vec<Value>| {
            columns.iter().map(|column| column.name.clone()).zip(row).collect::<Values>()
        };

        let mut rows: Vec<_> = match source {
            Source::Values(given) => {
                let count = given.first().map_or(0, Vec::len);
                if given.iter().any(|row| row.len() != count) {
                    return Err(Code::InvalidInput.error("VALUES lists must all be the same length").into());
                }
                let columns = columns_for(count)?;
                let is_given = |at: &usize| given.iter().any(|row| !matches!(row[*at], Given::Default));
                require(&(0..count).filter(is_given).map(|at| columns[at]).collect::<Vec<_>>())?;
                self.check_types(given.iter().flat_map(|row| columns.iter().copied().zip(row)).collect(), "", part)
                    .await?;
                let cell = |(column, value): (&&Column, &Given)| {
                    value.sql().map_or_else(|| format!("NULL::{}", column.plain_type()), |sql| cast(column, sql))
                };
                let sql = if count == 0 {
                    "SELECT".into()
                } else {
                    format!("VALUES {}", list(given, |row| format!("({})", list(columns.iter().zip(row), cell))))
                };
                let found = self.read(&sql, part, Some(columns.iter().copied().cloned().collect())).await?;
                let rows = found.rows.into_iter().zip(given).map(|(row, given)| {
                    named(columns, row)
                        .into_iter()
                        .zip(given)
                        .filter(|(_, given)| given.sql().is_some())
                        .map(|(cell, _)| cell)
                        .collect()
                });
                rows.collect()
            }
            Source::Query { sql, untyped } => {
                let mut params = self.params();
                let sql = self.compose(sql, part, &mut params)?;
                let types = columns_of(self.draft.db, &sql, &params).await?;
                let columns = columns_for(types.len())?;
                require(columns)?;
                let typed =
                    columns.iter().copied().zip(&types).enumerate().filter(|(at, _)| untyped.get(*at) != Some(&true));
                self.refuse_misfits(typed.map(|(_, pair)| pair).collect()).await?;
                let (casts, names) = (
                    list(columns.iter().enumerate(), |(at, column)| cast(column, &format!("c{at}"))),
                    list(0..columns.len(), |at| format!("c{at}")),
                );
                let sql = format!("SELECT {casts} FROM ({sql}) AS source ({names})");
                let found = self.read_composed(&sql, &params, Some(columns.iter().copied().cloned().collect())).await?;
                found.rows.into_iter().map(|row| named(columns, row)).collect()
            }
        };
        self.fit_lengths(table, &mut rows).await?;
        self.draft.fix_moments(table, &mut rows).await?;
        Ok(rows)
    }

    pub(super) async fn insert(
        &mut self,
        write: &Write,
        rows: Vec<Values>,
        on_conflict: Option<&OnConflict>,
        part: usize,
    ) -> Fallible<Effect> {
        let proposed = self.draft.propose(write.table, &rows).await?;
        let conflicts = match on_conflict {
            Some(on_conflict) => self.conflicts(write.table, on_conflict, &proposed).await?,
            None => HashMap::new(),
        };
        let mut effect = Effect::default();
        if let Some((set, condition)) = on_conflict.and_then(|on_conflict| on_conflict.update.as_ref()) {
            let pairs: Vec<_> = proposed.iter().filter_map(|entry| Some((*entry, (*conflicts.get(entry)?)?))).collect();
            effect = self.upsert(write, (set, condition), &pairs, part).await?;
        }
        let updated: HashSet<_> = effect.returned.iter().copied().collect();
        let outcome = |entry: &usize| {
            conflicts.get(entry).map_or(Some(*entry), |holder| holder.filter(|holder| updated.contains(holder)))
        };
        effect.returned = proposed.iter().filter_map(outcome).collect();
        effect.inserts = proposed.into_iter().zip(rows).filter(|(entry, _)| !conflicts.contains_key(entry)).collect();
        effect.row_count += effect.inserts.len();
        Ok(effect)
    }

    /// The proposed entries that won't be inserted, each with the row in its way if that is to be updated.
    async fn conflicts(
        &mut self,
        table: usize,
        on_conflict: &OnConflict,
        proposed: &[usize],
    ) -> Fallible<HashMap<usize, Option<usize>>> {
        let (scoped, relation) = (self.draft.tables[table], &self.draft.tables[table].table.relation);
        // Postgres judges a row before it looks for a conflict.
        if let Some((_, error)) = scoped.broken_rule(Operation::Insert, &self.draft.sketches(proposed)).await? {
            return Err(error.into());
        }
        let mut clashes = Vec::new();
        for unique in arbiters(scoped.table, &on_conflict.arbiter)? {
            if relation.affects(&unique.columns, |name| relation.has_assigned(name, Operation::Insert)) {
                return Err(Code::SqlNotAllowed.error("a trigger changes what ON CONFLICT compares, so the conflicts can't be known. Use an UPDATE, and an INSERT with WHERE NOT EXISTS").into());
            }
            let sketches = self.draft.sketches(proposed);
            let mut own = scoped.clashes(unique, &sketches, &self.draft.overlays()).await?;
            own.iter_mut()
                .zip(sketches)
                .filter(|(_, row)| !row.knows(relation, &unique.columns))
                .for_each(|(clash, _)| *clash = Default::default());
            clashes.push(own);
        }
        // Each set of twins is known by its index and its first row. It is taken once one of them is inserted.
        let (mut taken, mut conflicts) = (HashSet::new(), Vec::new());
        for (at, &entry) in proposed.iter().enumerate() {
            let twins: Vec<_> =
                clashes.iter().enumerate().map(|(index, own)| (index, own[at].twin.unwrap_or(at))).collect();
            let holder = clashes.iter().find_map(|own| own[at].holders.first());
            if on_conflict.update.is_some() && clashes.iter().any(|own| own[at].twin.is_some()) {
                return Err(Code::InvalidInput
                    .error("ON CONFLICT DO UPDATE command cannot affect row a second time. Propose each key once")
                    .into());
            }
            if holder.is_some() || twins.iter().any(|twins| taken.contains(twins)) {
                conflicts.push((entry, holder.filter(|_| on_conflict.update.is_some())));
            } else {
                taken.extend(twins);
            }
        }
        let mut holders = self
            .draft
            .load(table, &conflicts.iter().filter_map(|(_, holder)| *holder).collect::<Vec<_>>())
            .await?
            .into_iter();
        Ok(conflicts.iter().map(|(entry, holder)| (*entry, holder.and_then(|_| holders.next()))).collect())
    }

    /// Each pair is a proposed entry, and the row that it updates instead.
    async fn upsert(
        &mut self,
        write: &Write,
        (set, condition): (&[Assignment], &str),
        pairs: &[(usize, usize)],
        part: usize,
    ) -> Fallible<Effect> {
        let table = self.draft.tables[write.table].table;
        let texts: Vec<_> = set.iter().filter_map(|one| one.value.sql()).chain([condition]).collect();
        self.note_reading(&texts.concat(), self.statement.parts[part].traits.is_wild, |read| {
            read == write.table && !pairs.is_empty()
        })?;
        if table.roles.visible().any(|column| {
            table.relation.has_assigned(&column.name, Operation::Insert)
                && texts.concat().contains(&column.of("\"excluded\""))
        }) {
            return Err(Code::SqlNotAllowed
                .error(
                    "a trigger changes a value that is read from EXCLUDED, so it can't be known. Give the value itself",
                )
                .into());
        }

        let blank = |alias: &str| {
            format!(
                "(SELECT {}) AS {alias}",
                list(table.roles.visible(), |column| column.named(&format!("NULL::{}", column.plain_type())))
            )
        };
        let values = set.iter().filter_map(|one| Some((table.relation.column(&one.column)?, &one.value)));
        self.check_types(values.collect(), &format!(" FROM {}, {}", blank(&write.alias), blank("excluded")), part)
            .await?;

        let (mut params, (proposed, holders)): (_, (Vec<_>, Vec<_>)) = (self.params(), pairs.iter().copied().unzip());
        let (existing, old) =
            rows_as(self.draft.tables[write.table], &self.draft.sketches(&holders), "existing rows", &mut params);
        let (excluded, new) =
            rows_as(self.draft.tables[write.table], &self.draft.sketches(&proposed), "excluded rows", &mut params);
        let condition = if condition.is_empty() { "true" } else { condition };
        let rows = format!(
            " FROM {existing} JOIN {excluded} USING (\"row number\"), LATERAL ({old}) AS {}, LATERAL ({new}) AS excluded WHERE {condition}",
            write.alias
        );
        self.match_rows(write, Some(set), Found { rows: &rows, is_joined: false, params }, part).await
    }
}

/// The unique indexes whose conflicts count. One with a hidden column is left to the write.
fn arbiters<'t>(table: &'t Table, arbiter: &Arbiter) -> Result<Vec<&'t Unique>> {
    let visible = table.relation.uniques.iter().filter(|unique| table.shows_all(&unique.columns));
    let is_owner = |name: &String| table.roles.owners().any(|owner| owner.name == *name);
    let found: Vec<_> = match arbiter {
        Arbiter::Any => visible.collect(),
        Arbiter::Named(name) => visible.filter(|unique| unique.name == *name).collect(),
        Arbiter::Parts { parts, predicate } => {
            let wanted: HashSet<_> =
                parts.iter().filter(|part| !(is_owner(part) && table.roles.is_visible(part))).cloned().collect();
            let is_implied = |unique: &Unique| {
                unique
                    .predicate
                    .as_ref()
                    .is_none_or(|own| predicate.as_ref().is_some_and(|given| are_spelled_alike(own, given)))
            };
            let has_parts = |unique: &&Unique| {
                unique.parts.iter().map(|part| words_of(part)).filter(|part| !is_owner(part)).collect::<HashSet<_>>()
                    == wanted
            };
            visible.filter(|unique| unique.within.is_none() && is_implied(unique)).filter(has_parts).collect()
        }
    };
    match arbiter {
        _ if found.iter().any(|unique| unique.is_deferrable) => {
            Err(Code::InvalidInput.error("ON CONFLICT does not support deferrable unique constraints as arbiters"))
        }
        Arbiter::Any if table.relation.has_exclusions => {
            Err(Code::SqlNotAllowed.error("conflicts under an exclusion constraint can't be foreseen. Name the columns in ON CONFLICT, or use WHERE NOT EXISTS"))
        }
        Arbiter::Any => Ok(found),
        _ if found.is_empty() => Err(Code::InvalidInput
            .error("there is no unique or exclusion constraint matching the ON CONFLICT specification. For a partial index, write its WHERE as describe gives it")),
        _ => Ok(found),
    }
}
