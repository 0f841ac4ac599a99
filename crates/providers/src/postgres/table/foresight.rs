//! The constraints that a write would break, found before a person is asked.
//!
//! It judges only by what the caller can see. Otherwise a refusal would tell of hidden columns and of other tenants'
//! rows, and an agent could ask for one as often as it liked. The rest is left to the write.

use std::collections::HashMap;

use countersign_domain::config::Operation;
use countersign_types::{Code, Error};

use super::{Overlays, Scoped, Sketch, Table};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Unique, list};
use crate::postgres::encoding::{Values, encoded, index_of, named, shown_array};

/// The index of a row, and what it breaks.
pub type Breach = (usize, Error);

/// Who else has a row's values under a unique index.
#[derive(Clone, Default)]
pub struct Clash {
    /// The first of the given rows that has them, if that is an earlier one.
    pub twin: Option<usize>,
    /// The keys of the caller's rows that have them now. Only a deferred constraint lets there be several.
    pub holders: Vec<Values>,
}

impl Table {
    pub fn shows_all(&self, names: &[String]) -> bool {
        names.iter().all(|name| self.roles.is_visible(name) || self.roles.owners().any(|owner| owner.name == *name))
    }

    /// Whether the preview can tell if the row meets a constraint on these columns, and has reason to ask.
    fn can_judge(&self, row: &Sketch, names: &[String]) -> bool {
        let is_affected = row.key.is_none() || self.relation.affects(names, |name| row.values.contains_key(name));
        is_affected && row.knows(&self.relation, names)
    }
}

impl Scoped<'_> {
    /// NOT NULL, CHECK, and whether some partition takes the row.
    pub async fn broken_rule(&self, operation: Operation, rows: &[&Sketch]) -> Fallible<Option<Breach>> {
        let (table, relation) = (self.table, &self.table.relation);
        let generated_key: Vec<_> =
            table.roles.key.iter().filter(|column| column.is_generated).map(|column| column.name.clone()).collect();
        if let Some(index) = rows
            .iter()
            .position(|row| row.key.is_some() && relation.affects(&generated_key, |name| row.values.contains_key(name)))
        {
            return Ok(Some((
                index,
                Code::InvalidInput.error("the row's key is generated from this column, so it can't be changed here"),
            )));
        }
        let required = relation.columns.iter().filter(|column| column.is_required).map(|column| {
            let message = format!(
                "null value in column {:?} of relation {:?} violates not-null constraint",
                column.name, relation.name
            );
            (vec![column.name.clone()], format!("num_nulls({}) > 0", column.quoted()), message)
        });
        let checks = relation.checks.iter().map(|check| {
            let name = if check.within.is_some() {
                "a check constraint".into()
            } else {
                format!("check constraint {:?}", check.name)
            };
            let is_broken = format!("({}) AND NOT ({})", check.within.as_deref().unwrap_or("true"), check.condition);
            // A row can also come under a partition's check by moving there.
            let placing = relation.partitioning.iter().filter(|_| check.within.is_some()).flat_map(|own| &own.columns);
            (
                check.columns.iter().chain(placing).cloned().collect(),
                is_broken,
                format!("new row for relation {:?} violates {name}", relation.name),
            )
        });
        let homeless = relation.partitioning.iter().map(|check| {
            let message = format!("no partition of relation {:?} found for row", relation.name);
            (check.columns.clone(), format!("({}) IS NOT TRUE", check.condition), message)
        });
        let mut rules: Vec<_> = required.chain(checks).chain(homeless).collect();
        rules.retain(|(names, ..)| {
            table.shows_all(names)
                && !relation.may_put_right(operation, names)
                && rows.iter().any(|row| table.can_judge(row, names))
        });
        if rules.is_empty() {
            return Ok(None);
        }
        let (mut params, verdicts) =
            (self.params(), list(&rules, |(_, is_broken, _)| format!("({is_broken}) IS TRUE")));
        let images = self.images(&mut params, rows);
        let sql = format!(
            "SELECT * FROM (SELECT cmin, ARRAY[{verdicts}] AS broken FROM ({images}) t) t WHERE true = ANY (broken) ORDER BY 1"
        );
        for found in self.db.rows(&sql, &params).await? {
            let (index, broken): (_, Vec<bool>) = (index_of(found.get(0)?), found.get(1)?);
            let mut broken = rules.iter().zip(broken).filter(|(_, is_broken)| *is_broken);
            if let Some(((.., message), _)) =
                broken.find(|((names, ..), _)| rows.get(index).is_some_and(|row| table.can_judge(row, names)))
            {
                return Ok(Some((index, Code::ConstraintViolation.error(message))));
            }
        }
        Ok(None)
    }

    pub async fn clashes(&self, unique: &Unique, rows: &[&Sketch], overlays: &Overlays<'_>) -> Fallible<Vec<Clash>> {
        let (relation, key) = (&self.table.relation, &self.table.roles.key);
        let mut clashes = vec![Clash::default(); rows.len()];
        let values = list(unique.parts.iter().enumerate(), |(at, part)| format!("{part} AS \"part {at}\""));
        let names = list(0..unique.parts.len(), |at| format!("\"part {at}\""));
        let mut params = self.params();
        let new =
            format!("SELECT cmin, {values} FROM ({}) t WHERE {}", self.images(&mut params, rows), unique.applies());
        if rows.len() > 1 {
            let is_compared = if unique.are_nulls_alike { "true".into() } else { format!("num_nulls({names}) = 0") };
            let firsts = format!(
                "SELECT cmin, min(cmin) OVER (PARTITION BY {names}) AS first FROM ({new}) t WHERE {is_compared}"
            );
            for row in self.db.rows(&format!("SELECT * FROM ({firsts}) t WHERE first < cmin"), &params).await? {
                if let Some(clash) = clashes.get_mut(index_of(row.get(0)?)) {
                    clash.twin = Some(index_of(row.get(1)?));
                }
            }
        }

        let is_equal = unique.plain_parts.iter().enumerate().map(|(at, name)| {
            let (old, new) = (format!("old.\"part {at}\""), format!("new.\"part {at}\""));
            let column = name.as_ref().and_then(|name| relation.column(name));
            let is_equal = column.map_or_else(|| format!("{old} = {new}"), |column| column.compare(&old, "=", &new));
            if unique.are_nulls_alike { format!("({is_equal} OR num_nulls({old}, {new}) = 2)") } else { is_equal }
        });
        let is_equal = is_equal.collect::<Vec<_>>().join(" AND ");
        let select = format!("{}, {} AS cmax, {values}", list(key, |column| column.of("t")), self.owns("t"));
        let holders = overlays.parts(relation, &select, &unique.applies(), &mut params).into_iter().map(|part| {
            format!(
                "SELECT new.cmin, old.cmax, {} FROM new JOIN {part} old ON {is_equal}",
                list(key, |column| column.of("old"))
            )
        });
        let found = format!("WITH new AS MATERIALIZED ({new}) {}", holders.collect::<Vec<_>>().join(" UNION ALL "));
        for row in
            self.db.rows(&encoded(&found, &format!("t.cmin, t.cmax IS TRUE, {}", shown_array(key))), &params).await?
        {
            if let (Some(clash), true) = (clashes.get_mut(index_of(row.get(0)?)), row.get(1)?) {
                clash.holders.push(named(key, row.text(2)?)?);
            }
        }
        Ok(clashes)
    }

    /// `ids` has each row's id before this write, if it had one. If no key is duplicated, it gives the pairs of rows in
    /// which the second takes a value that the first gives up. Postgres allows that only in this order.
    pub async fn duplicates(
        &self,
        operation: Operation,
        (rows, ids): (&[&Sketch], &[Option<String>]),
        overlays: &Overlays<'_>,
        is_due: impl Fn(&Unique) -> bool,
    ) -> Fallible<Result<Vec<(usize, usize)>, Breach>> {
        let (table, relation, mut handovers) = (self.table, &self.table.relation, Vec::new());
        for unique in relation.uniques.iter().filter(|unique| is_due(unique) && table.shows_all(&unique.columns)) {
            let judged: Vec<_> = (0..rows.len()).filter(|&at| table.can_judge(rows[at], &unique.columns)).collect();
            if judged.is_empty() || relation.may_put_right(operation, &unique.columns) {
                continue;
            }
            let by_id: HashMap<_, _> = judged.iter().filter_map(|&at| Some((ids[at].as_deref()?, at))).collect();
            let clashes =
                self.clashes(unique, &judged.iter().map(|&at| rows[at]).collect::<Vec<_>>(), overlays).await?;
            for (&at, Clash { twin, holders }) in judged.iter().zip(clashes) {
                let givers = holders.iter().map(|key| by_id.get(table.record_id(key).as_str()).copied());
                for giver in givers.chain(twin.map(|_| None)) {
                    match giver {
                        Some(giver) if giver == at || unique.is_deferrable => {}
                        Some(giver) if giver < at => handovers.push((giver, at)),
                        _ => return Ok(Err((at, duplicate(table, unique)))),
                    }
                }
            }
        }
        Ok(Ok(handovers))
    }
}

fn duplicate(table: &Table, unique: &Unique) -> Error {
    let name = if unique.within.is_some() {
        "a unique constraint".into()
    } else {
        format!("unique constraint {:?}", unique.name)
    };
    let values = list(unique.columns.iter().filter(|name| table.roles.is_visible(name)), String::clone);
    Code::ConstraintViolation
        .error(format_args!("duplicate key value violates {name} of {}, on {values}", table.relation.name))
}
