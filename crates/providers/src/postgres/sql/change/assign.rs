//! Assignment, as INSERT and UPDATE do it. A cast alone would take more types than they do, and cut long text silently.

use std::collections::HashSet;

use countersign_connect::Params;
use countersign_types::{Code, Result};

use super::Planner;
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, Kind, list};
use crate::postgres::encoding::Values;
use crate::postgres::sql::check::Given;
use crate::postgres::sql::functions;
use crate::postgres::sql::rows::types_of;

/// A select list can't be much longer.
const MAX_PROBES: usize = 1000;

/// The value as the column takes it, before its length is checked.
pub fn cast(column: &Column, value: &str) -> String {
    let as_type = if column.has_length() { column.plain_type() } else { column.declared_type.clone() };
    format!("CAST({value} AS {as_type})::{}", column.plain_type())
}

/// For `SET column = DEFAULT`. Only a default that means the same here as in the write will do.
pub fn default_of(column: &Column) -> Result<String> {
    match column.default.as_deref() {
        None if !column.is_identity => Ok("NULL".into()),
        Some(default)
            if column.has_constant_default || (column.kind() == Kind::Date && !column.has_volatile_default) =>
        {
            Ok(default.into())
        }
        Some(default) if let Some(fixed) = default.strip_suffix("()").and_then(functions::fixed) => Ok(fixed),
        _ => Err(Code::SqlNotAllowed
            .error(format_args!("the default of {} isn't known until the write. Give its value", column.name))),
    }
}

impl Planner<'_> {
    /// Refuses a value whose type its column doesn't take. `rows` is the FROM clause that the values need.
    pub(super) async fn check_types(
        &mut self,
        values: Vec<(&Column, &Given)>,
        rows: &str,
        part: usize,
    ) -> Fallible<()> {
        let mut seen = HashSet::new();
        let probes = values.into_iter().filter_map(|(column, value)| match value {
            Given::Number(_) if "NS".contains(column.category) && !column.is_array => None,
            Given::Number(sql) | Given::Typed(sql) => seen.insert((&column.name, sql)).then_some((column, sql)),
            Given::Default | Given::Untyped(_) => None,
        });
        let probes: Vec<_> = probes.collect();
        for probes in probes.chunks(MAX_PROBES) {
            let mut params = self.params();
            let sql = self.compose(
                &format!("SELECT {}{rows}", list(probes, |(_, sql)| format!("({sql})"))),
                part,
                &mut params,
            )?;
            let types = types_of(self.draft.db, &sql, &params, probes.len()).await?;
            self.refuse_misfits(probes.iter().map(|(column, _)| *column).zip(&types).collect()).await?;
        }
        Ok(())
    }

    /// Each pair is a column, and the type of a value for it.
    pub(super) async fn refuse_misfits(&self, mut pairs: Vec<(&Column, &Column)>) -> Fallible<()> {
        let mut seen = HashSet::new();
        pairs.retain(|(column, value)| seen.insert((&column.name, &value.type_oids)));
        for (column, value) in pairs {
            let bases = [value, column].map(|one| one.type_oids.last().copied().unwrap_or_default());
            let fits = match (column.is_array, value.is_array) {
                (false, _) | (true, true) if column.category == 'S' => true,
                (own, other) if own != other => false,
                _ if bases[0] == bases[1] || (column.category == 'C' && value.base_name == "record") => true,
                _ => {
                    let sql = "SELECT FROM pg_cast WHERE castsource = $1::oid AND casttarget = $2::oid AND castcontext <> 'e'";
                    !self.draft.db.rows(sql, &Params::of(bases.map(|oid| oid.to_string()))).await?.is_empty()
                }
            };
            if !fits {
                let (name, own, other) = (&column.name, &column.declared_type, &value.declared_type);
                let problem = format_args!(
                    "column {name:?} is of type {own} but expression is of type {other}. You will need to rewrite or cast the expression"
                );
                return Err(Code::InvalidInput.error(problem).into());
            }
        }
        Ok(())
    }

    /// Lets the input functions of the types that have a length pad or refuse each value.
    pub(super) async fn fit_lengths(&self, table: usize, rows: &mut [Values]) -> Fallible<()> {
        let scoped = self.draft.tables[table];
        let is_limited = |name: &String| scoped.table.relation.column(name).is_some_and(Column::has_length);
        let limited = |row: &Values| {
            row.iter().filter(|(name, _)| is_limited(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        let limited: Vec<Values> = rows.iter().map(limited).collect();
        if limited.iter().any(|row| !row.is_empty()) {
            rows.iter_mut().zip(scoped.cast(limited).await?).for_each(|(row, fitted)| row.extend(fitted));
        }
        Ok(())
    }
}
