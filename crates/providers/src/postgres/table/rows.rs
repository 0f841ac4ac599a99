//! Reading rows. Previews, rechecks and writes all get their versions here.

use std::pin::pin;

use countersign_connect::{Params, Session};
use countersign_domain::caller::Requester;
use countersign_types::{Code, Result};
use futures::TryStreamExt;
use serde_json::json;

use super::{Focus, Table};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, list};
use crate::postgres::encoding::{RowSet, Values, encoded, index_of, named, pick, shown_array};

#[derive(Debug, Clone)]
pub struct Row {
    pub label: Option<String>,
    pub version: String,
    /// Of the visible columns that are in focus, of the key, and of the columns that other rows point at.
    pub values: Values,
}

#[derive(Clone, Copy)]
pub enum Lock {
    None,
    ForUpdate,
}

/// A table as one tenant and organization see it, in one transaction.
#[derive(Clone, Copy)]
pub struct Scoped<'a> {
    pub db: &'a Session,
    pub table: &'a Table,
    pub requester: &'a Requester,
    pub focus: Option<&'a Focus>,
}

impl Table {
    pub fn scoped<'a>(&'a self, db: &'a Session, requester: &'a Requester) -> Scoped<'a> {
        Scoped { db, table: self, requester, focus: None }
    }
}

impl Scoped<'_> {
    /// The columns whose values a [`Row`] has.
    fn fetched(&self) -> impl Iterator<Item = &Column> + Clone {
        let Table { roles, relation, dependents, .. } = self.table;
        let is_wanted = |name: &str| roles.is_key(name) || self.focus.is_none_or(|focus| focus.has(name));
        let is_pointed_at = |name: &String| dependents.iter().any(|dependent| dependent.key.to.columns.contains(name));
        relation.columns.iter().filter(move |Column { name, is_readable, .. }| {
            (roles.is_visible(name) && is_wanted(name)) || (*is_readable && is_pointed_at(name))
        })
    }

    /// Every statement's `$1` and `$2` are the tenant and the organization.
    pub fn params(&self) -> Params {
        let mut params = Params::of([self.requester.tenant_id.clone()]);
        params.bind(self.requester.organization_id.clone());
        params
    }

    /// The condition that the row `alias` is the caller's.
    pub fn owns(&self, alias: &str) -> String {
        let roles = &self.table.roles;
        let tenant = match &roles.tenant {
            None => "true".into(),
            Some(column) if !column.can_hold(&self.requester.tenant_id) => "false".into(),
            // The typed comparison can use an index. The textual one keeps "07" from being tenant 7, or "ACME" "acme".
            Some(column) => {
                let own = column.of(alias);
                let typed = column.compare(&own, "=", &format!("$1::{}", column.base_type));
                format!(r#"{typed} AND {own}::text = $1 COLLATE "C""#)
            }
        };
        match &roles.organization {
            Some(column) => format!(r#"{tenant} AND {}::text IS NOT DISTINCT FROM $2 COLLATE "C""#, column.of(alias)),
            None => tenant,
        }
    }

    /// The condition that the row `t` is the caller's, and has the key that the `fields` of the row `v` begin with.
    ///
    /// The planner can't see the tenant in it. If it guessed that the tenant has one row, as it does for a new table
    /// or a new tenant, it would go through all of `v` for each of the tenant's rows.
    pub fn matches(&self, fields: &[String]) -> String {
        let Table { roles, relation, .. } = self.table;
        let equal = roles.key.iter().zip(fields).map(|(column, field)| column.compare(&column.of("t"), "=", field));
        let in_key = roles
            .tenant
            .iter()
            .filter(|column| relation.key.contains(&column.name) && column.can_hold(&self.requester.tenant_id));
        let tenant = in_key.map(|column| {
            column.compare(&column.of("t"), "=", &format!("CASE WHEN v.n > 0 THEN $1::{} END", column.base_type))
        });
        equal
            .chain(tenant)
            .chain([format!("CASE WHEN {} THEN true END", self.owns("t"))])
            .collect::<Vec<_>>()
            .join(" AND ")
    }

    pub fn key_set<'k>(&self, params: &mut Params, keys: impl IntoIterator<Item = &'k Values>) -> RowSet {
        let key = &self.table.roles.key;
        RowSet::new(params, key, keys.into_iter().map(|row| pick(row, key)))
    }

    /// The condition that the row `alias` is the caller's, and has one of these keys, as Postgres gave them.
    pub fn is_among(&self, alias: &str, params: &mut Params, keys: &[&Values]) -> String {
        let RowSet { from, fields } = self.key_set(params, keys.iter().copied());
        let own = list(&self.table.roles.key, |column| column.of(alias));
        format!("{} AND ROW({own})::text IN (SELECT ROW({})::text FROM {from})", self.owns(alias), fields.join(", "))
    }

    /// How many rows the caller has, counted up to `limit`.
    pub async fn count(&self, limit: usize) -> Fallible<usize> {
        let mut params = self.params();
        let (table, limit) = (&self.table.relation.sql, params.bind(limit.to_string()));
        let sql =
            format!("SELECT count(*) FROM (SELECT FROM {table} t WHERE {} LIMIT {limit}::int8) t", self.owns("t"));
        Ok(self.db.row(&sql, &params).await?.get::<i64>(0)?.try_into().unwrap_or(usize::MAX))
    }

    /// The row for each key, if it exists. Locks are taken in key order, so two writers can't deadlock.
    pub async fn fetch(&self, keys: &[&Values], lock: Lock) -> Fallible<Vec<Option<Row>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let Table { roles, relation, .. } = self.table;
        let locking = match lock {
            Lock::None => String::new(),
            Lock::ForUpdate => format!("ORDER BY {} FOR UPDATE OF t", list(&roles.key, |column| column.of("t"))),
        };
        let mut params = self.params();
        let RowSet { from, fields } = self.key_set(&mut params, keys.iter().copied());
        let (table, matches) = (relation.source(), self.matches(&fields));
        let found = format!("SELECT {} FROM {from} JOIN {table} t ON {matches} {locking}", self.row_columns());
        self.rows(keys.len(), &found, &params).await
    }

    /// What [`Scoped::rows`] needs of the rows `t` and `v`. The position takes a name that no table's column can have.
    pub fn row_columns(&self) -> String {
        let Table { roles, relation, .. } = self.table;
        let needed = || self.fetched().chain(&roles.version).chain(&roles.label);
        let columns = relation.columns.iter().filter(|column| needed().any(|other| other.name == column.name));
        format!("v.n AS cmin, {}", list(columns, |column| column.of("t")))
    }

    /// Spreads what the statement `found` gives over the `count` rows that it was sent.
    pub async fn rows(&self, count: usize, found: &str, params: &Params) -> Fallible<Vec<Option<Row>>> {
        let roles = &self.table.roles;
        let outputs = format!(
            "t.cmin, {label}::text, encode(sha256(convert_to(ROW({version})::text, 'UTF8')), 'hex'), {values}",
            label = roles.label.as_ref().map_or("NULL".into(), |column| column.as_text(&column.of("t"))),
            version = list(&roles.version, |column| column.portable(&column.of("t"))),
            values = shown_array(self.fetched()),
        );
        let fetched: Vec<_> = self.fetched().collect();
        let mut rows = vec![None; count];
        let (mut found, mut bytes) = (pin!(self.db.each_row(&encoded(found, &outputs), params).await?), 0);
        while let Some(row) = found.try_next().await? {
            bytes += row.size();
            self.focus.map_or(Ok(()), |focus| focus.check_size(bytes))?;
            if let Some(place) = rows.get_mut(index_of(row.get(0)?)) {
                let values = named(fetched.iter().copied(), row.text(3)?)?;
                *place = Some(Row { label: row.get(1)?, version: row.get(2)?, values });
            }
        }
        Ok(rows)
    }

    /// What the token sets in a new row.
    pub fn ownership(&self) -> Result<Values> {
        let Requester { tenant_id, organization_id, .. } = self.requester;
        let roles = &self.table.roles;
        let owners = [(&roles.tenant, Some(tenant_id)), (&roles.organization, organization_id.as_ref())];
        let owners = owners.into_iter().filter_map(|(column, id)| Some((column.as_ref()?, id)));
        let value = |(column, id): (&Column, Option<&String>)| {
            let fits = id.map_or(!column.is_required, |id| column.can_hold(id));
            let misfit = || Code::Forbidden.error("the table has no place for this token's tenant or organization");
            fits.then(|| (column.name.clone(), json!(id))).ok_or_else(misfit)
        };
        owners.map(value).collect()
    }
}
