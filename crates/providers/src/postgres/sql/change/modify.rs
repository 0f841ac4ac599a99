//! UPDATE and DELETE, as a SELECT of each row's key and its new values.

use countersign_connect::{Params, identifier};
use countersign_types::Code;
use serde_json::Value;

use super::assign::{cast, default_of};
use super::{Effect, Planner};
use crate::postgres::Fallible;
use crate::postgres::catalog::Column;
use crate::postgres::encoding::Values;
use crate::postgres::sql::check::{Assignment, Write};
use crate::postgres::sql::rows::{Rows, types_of};

/// Rows that a FROM clause has found.
pub struct Found<'s> {
    /// The clause, with its WHERE.
    pub rows: &'s str,
    /// It may give a row more than once.
    pub is_joined: bool,
    /// Already has what `rows` refers to.
    pub params: Params,
}

impl Planner<'_> {
    /// A delete has no `set`.
    pub(super) async fn modify(
        &mut self,
        write: &Write,
        set: Option<&[Assignment]>,
        (rows, is_joined): (&str, bool),
        part: usize,
    ) -> Fallible<Effect> {
        let relation = &self.draft.tables[write.table].table.relation;
        let values = set.into_iter().flatten().filter_map(|one| Some((relation.column(&one.column)?, &one.value)));
        self.check_types(values.collect(), rows, part).await?;
        self.match_rows(write, set, Found { rows, is_joined, params: self.params() }, part).await
    }

    pub(super) async fn match_rows(
        &mut self,
        write: &Write,
        set: Option<&[Assignment]>,
        found: Found<'_>,
        part: usize,
    ) -> Fallible<Effect> {
        let (table, Found { rows, is_joined, mut params }) = (self.draft.tables[write.table].table, found);
        let (key, carried) = (&table.roles.key, write.returning.iter().flat_map(|returning| &returning.carried));
        let carried: Vec<_> = carried
            .map(|(table, name)| table.iter().chain([name]).map(|name| identifier(name)).collect::<Vec<_>>().join("."))
            .collect();
        let assigned: Vec<_> = set
            .into_iter()
            .flatten()
            .filter_map(|one| Some((table.relation.column(&one.column)?, &one.value)))
            .collect();

        let mut items: Vec<_> =
            key.iter().enumerate().map(|(at, column)| format!("{} AS key{at}", column.of(&write.alias))).collect();
        for (at, (column, value)) in assigned.iter().enumerate() {
            let value = value.sql().map_or_else(|| default_of(column), |sql| Ok(sql.into()))?;
            items.push(format!(
                "{} AS new{at}, {}::{} AS old{at}",
                cast(column, &value),
                column.of(&write.alias),
                column.plain_type()
            ));
        }
        items.extend(carried.iter().enumerate().map(|(at, sql)| format!("{sql} AS carried{at}")));
        let matched = self.compose(&format!("SELECT {}{rows}", items.join(", ")), part, &mut params)?;

        let named = |prefix: &str, count: usize| (0..count).map(|at| format!("{prefix}{at}")).collect::<Vec<_>>();
        let (keys, news, olds, others) = (
            named("key", key.len()),
            named("new", assigned.len()),
            named("old", assigned.len()),
            named("carried", carried.len()),
        );
        let mut numbered = format!("SELECT *, row_number() OVER () AS n FROM ({matched} OFFSET 0) AS matched");
        let mut matches = "1".to_owned();
        if is_joined {
            let outcome = format!("ROW({})::text", [&keys[..], &news].concat().join(", "));
            numbered = format!("SELECT DISTINCT ON ({outcome}) * FROM ({numbered}) AS matched ORDER BY {outcome}, n");
            matches = format!("count(*) OVER (PARTITION BY ROW({})::text)::int", keys.join(", "));
        }
        // The first row comes in any case, to bring the count.
        let is_wanted = match set.filter(|_| write.returning.is_none()) {
            Some(_) => {
                format!("n = 1 OR matches > 1 OR record_image_ne(ROW({}), ROW({}))", olds.join(", "), news.join(", "))
            }
            None => "true".into(),
        };
        let sql = format!(
            "SELECT total, matches, {} FROM (SELECT *, count(*) OVER ()::int AS total, {matches} AS matches FROM ({numbered}) AS matched) AS matched
             WHERE {is_wanted} ORDER BY n",
            [&keys[..], &news, &others].concat().join(", "),
        );
        let mut carried = Rows::default();
        if !others.is_empty() {
            carried.columns = types_of(
                self.draft.db,
                &format!("SELECT {} FROM ({matched}) AS matched", others.join(", ")),
                &params,
                others.len(),
            )
            .await?;
        }
        let own = key.iter().chain(assigned.iter().map(|(column, _)| *column)).chain(&carried.columns).cloned();
        let found = self
            .read_composed(&sql, &params, Some([Column::counter(), Column::counter()].into_iter().chain(own).collect()))
            .await?;

        let row_count = found.rows.first().and_then(|row| row[0].as_u64()?.try_into().ok()).unwrap_or(0);
        if found.rows.iter().any(|row| row[1] != 1) {
            let problem = format_args!(
                "the join matches a row of {} more than once, with different values, so the result is ambiguous. Make it match one row, or aggregate",
                table.name
            );
            return Err(Code::SqlNotAllowed.error(problem).into());
        }
        let (mut keys, mut values) = (Vec::<Values>::new(), Vec::<Values>::new());
        for row in found.rows {
            let mut cells = row.into_iter().skip(2);
            keys.push(key.iter().map(|column| column.name.clone()).zip(&mut cells).collect());
            values.push(assigned.iter().map(|(column, _)| column.name.clone()).zip(&mut cells).collect());
            carried.rows.push(cells.collect::<Vec<Value>>());
        }
        self.fit_lengths(write.table, &mut values).await?;
        let entries = self.draft.load(write.table, &keys.iter().collect::<Vec<_>>()).await?;
        let effect = Effect { row_count, returned: entries.clone(), carried, ..Effect::default() };
        Ok(if set.is_some() {
            Effect { updates: entries.into_iter().zip(values).collect(), ..effect }
        } else {
            Effect { deletes: entries, ..effect }
        })
    }
}
