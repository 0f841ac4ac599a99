//! Reading rows and casting values. Previews, rechecks and writes all get their versions here.

use std::collections::BTreeMap;

use countersign_domain::caller::Requester;
use countersign_store::json_text;
use countersign_types::json::{MAX_DEPTH, parse_exact, parse_lossless};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::QueryAs;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, Postgres};

use super::Table;
use super::column::{Column, Kind, POSITION, list, row_set, shown_array};

/// Column names and their values.
pub type Values = Map<String, Value>;

#[derive(Debug, Clone)]
pub struct Row {
    pub record_id: String,
    pub label: Option<String>,
    pub version: String,
    pub values: Values,
    /// The json columns whose documents can't be shown as they are stored.
    pub inexact: Vec<String>,
}

impl Row {
    pub fn has<'a>(&self, version: Option<&str>, mut fields: impl Iterator<Item = (&'a str, &'a Value)>) -> bool {
        version == Some(&self.version) && fields.all(|(name, value)| self.values.get(name) == Some(value))
    }
}

#[derive(Clone, Copy)]
pub enum Lock {
    None,
    ForUpdate,
}

/// A table as one tenant and organization see it.
pub struct Scoped<'a> {
    pub table: &'a Table,
    /// None if the tenant column can't hold the caller's tenant, who then has no rows.
    pub tenant: Option<&'a str>,
    pub organization: Option<&'a str>,
}

/// Pairs the columns with the JSON array that [`shown_array`] made of them.
pub fn named<'a>(columns: impl IntoIterator<Item = &'a Column>, shown: &str) -> sqlx::Result<Values> {
    let Value::Array(values) = parse_lossless(shown).map_err(sqlx::Error::decode)? else { return Ok(Values::new()) };
    Ok(columns.into_iter().map(|column| column.name.clone()).zip(values).collect())
}

/// The json columns among those of [`named`] that hold something it had to escape or make a string.
pub fn inexact<'a>(columns: impl IntoIterator<Item = &'a Column>, shown: &str) -> Vec<String> {
    let values: Vec<&RawValue> = serde_json::from_str(shown).unwrap_or_default();
    let is_inexact = |(column, raw): &(&Column, &RawValue)| {
        column.kind() == Kind::Json && parse_exact(raw.get(), MAX_DEPTH - 1).is_err()
    };
    columns.into_iter().zip(values).filter(is_inexact).map(|(column, _)| column.name.clone()).collect()
}

/// Spreads `(position, value)` pairs over the rows that were sent.
pub fn by_position<T>(count: usize, found: impl IntoIterator<Item = (i64, T)>) -> Vec<Option<T>> {
    let mut found: BTreeMap<_, _> = found.into_iter().collect();
    (1..).take(count).map(|n| found.remove(&n)).collect()
}

impl Table {
    pub(super) fn scoped<'a>(&'a self, requester: &'a Requester) -> Scoped<'a> {
        let fits = self.roles.tenant.as_ref().is_none_or(|column| column.can_hold(&requester.tenant_id));
        Scoped {
            table: self,
            tenant: fits.then_some(&requester.tenant_id),
            organization: requester.organization_id.as_deref(),
        }
    }

    /// Groups rows by which columns they have, since one statement can only set one list of columns.
    pub(super) fn by_shape(&self, rows: &[&Values]) -> Vec<(Vec<&Column>, Vec<usize>)> {
        let columns = &self.relation.columns;
        let mut groups: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
        for (index, row) in rows.iter().enumerate() {
            let shape = (0..columns.len()).filter(|&at| row.contains_key(&columns[at].name)).collect();
            groups.entry(shape).or_default().push(index);
        }
        groups
            .into_iter()
            .map(|(shape, members)| (shape.into_iter().map(|at| &columns[at]).collect(), members))
            .collect()
    }

    /// Each value as its column will store it.
    pub(super) async fn cast(&self, db: &mut PgConnection, rows: &[&Values]) -> sqlx::Result<Vec<Values>> {
        let mut stored = vec![Values::new(); rows.len()];
        for (columns, members) in self.by_shape(rows) {
            let columns = || columns.iter().copied();
            let sql = format!(
                "SELECT {} FROM {} ORDER BY {POSITION}",
                shown_array(columns(), Column::given),
                row_set(columns())
            );
            let given: Vec<_> = members.iter().map(|&index| rows[index]).collect();
            let shown: Vec<String> =
                sqlx::query_scalar(AssertSqlSafe(sql)).bind(json_text(&given)).fetch_all(&mut *db).await?;
            for (index, shown) in members.into_iter().zip(shown) {
                stored[index] = named(columns(), &shown)?;
            }
        }
        Ok(stored)
    }

    /// The columns whose values a [`Row`] has.
    fn fetched(&self) -> impl Iterator<Item = &Column> {
        let is_among = |columns: &[Column], name: &str| columns.iter().any(|column| column.name == name);
        self.relation.columns.iter().filter(move |Column { name, .. }| {
            is_among(&self.roles.key, name) || is_among(&self.roles.exposed, name) || self.links.reads(name)
        })
    }
}

impl Scoped<'_> {
    /// A statement whose `$1` is `rows`, and whose `$2` and `$3` are the tenant and the organization.
    pub fn query<O>(&self, sql: String, rows: &impl serde::Serialize) -> QueryAs<'_, Postgres, O, PgArguments>
    where
        O: for<'r> FromRow<'r, PgRow>,
    {
        sqlx::query_as(AssertSqlSafe(sql)).bind(json_text(rows)).bind(self.tenant).bind(self.organization)
    }

    /// The condition that the row `alias` is the caller's.
    pub fn owns(&self, alias: &str) -> String {
        let roles = &self.table.roles;
        // The typed comparison can use an index. The textual one keeps "07" from being tenant 7, or "ACME" a citext "acme".
        let tenant = roles.tenant.as_ref().map_or("true".into(), |column| {
            format!("{0} = $2::{1} AND {0}::text = $2", column.of(alias), column.base_type)
        });
        match &roles.organization {
            Some(column) => format!("{tenant} AND {}::text IS NOT DISTINCT FROM $3", column.of(alias)),
            None => tenant,
        }
    }

    /// The condition that the row `alias` is the caller's, and has the key of `v`.
    pub fn matches(&self, alias: &str) -> String {
        let key = &self.table.roles.key;
        format!("({}) = ({}) AND {}", list(key, |column| column.of(alias)), list(key, Column::given), self.owns(alias))
    }

    /// The row for each key, if it exists. Locks are taken in key order, so two writers can't deadlock.
    pub async fn fetch(&self, db: &mut PgConnection, keys: &[Values], lock: Lock) -> sqlx::Result<Vec<Option<Row>>> {
        let Table { roles, relation, .. } = self.table;
        let locking = match lock {
            Lock::None => String::new(),
            Lock::ForUpdate => format!("ORDER BY {} FOR UPDATE OF t", list(&roles.key, |column| column.of("t"))),
        };
        let sql = format!(
            "SELECT {POSITION}, {label}::text, encode(sha256(convert_to(ROW({version})::text, 'UTF8')), 'hex'), {values}
             FROM {keys} JOIN {table} t ON {matches} {locking}",
            label = roles.label.as_ref().map_or("NULL".into(), |column| column.of("t")),
            version = list(&roles.version, |column| column.portable(&column.of("t"))),
            values = shown_array(self.table.fetched(), |column| column.of("t")),
            keys = row_set(&roles.key),
            table = relation.source(),
            matches = self.matches("t"),
        );
        let found: Vec<(i64, Option<String>, String, String)> = self.query(sql, &keys).fetch_all(db).await?;
        let rows = found.into_iter().map(|(n, label, version, shown)| {
            let values = named(self.table.fetched(), &shown)?;
            Ok((
                n,
                Row {
                    record_id: self.table.record_id(&values),
                    label,
                    version,
                    values,
                    inexact: inexact(self.table.fetched(), &shown),
                },
            ))
        });
        Ok(by_position(keys.len(), rows.collect::<sqlx::Result<Vec<_>>>()?))
    }

    /// What the token sets in a new row.
    pub fn ownership(&self) -> Values {
        let roles = &self.table.roles;
        let tenant = roles.tenant.iter().map(|column| (column.name.clone(), json!(self.tenant)));
        tenant.chain(roles.organization.iter().map(|column| (column.name.clone(), json!(self.organization)))).collect()
    }
}
