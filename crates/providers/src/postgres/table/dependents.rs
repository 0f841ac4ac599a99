//! What points at a row.

use std::sync::Arc;

use countersign_domain::config::{Operation, TableGrant};
use countersign_types::{Code, Error};

use super::{Checker, Scoped};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Catalog, ForeignKey, Relation, list};
use crate::postgres::encoding::{RowSet, Values, index_of};

/// A foreign key that points at columns which a write may remove or change.
#[derive(Debug)]
pub struct Dependent {
    pub key: ForeignKey,
    pub source: Arc<Relation>,
}

/// Rows of a dependent table that are part of the same write, and so on its card.
pub struct Excused<'a> {
    pub scoped: Scoped<'a>,
    pub keys: Vec<&'a Values>,
}

impl Dependent {
    pub async fn load_all(
        catalog: &mut Catalog<'_>,
        grant: &TableGrant,
        relation: &Relation,
        checker: &mut Checker,
    ) -> Fallible<Vec<Self>> {
        let mut dependents = Vec::new();
        for key in &relation.dependents {
            let is_changed = relation.affects(&key.to.columns, |name| grant.update.iter().any(|own| own == name));
            if !(grant.delete || is_changed || (grant.allows(Operation::Update) && may_change_unasked(relation, key))) {
                continue;
            }
            let dependent = Self { key: key.clone(), source: catalog.relation(key.from.oid).await? };
            let cascades =
                (grant.delete && key.cascades(Operation::Delete)) || (is_changed && key.cascades(Operation::Update));
            // A cascade ignores grants and row-level security, so it would reach rows that no check here can see.
            if cascades && (dependent.source.hides_rows || !dependent.is_readable(relation)) {
                let source = &dependent.source.sql;
                let message = format!("this write cascades to {source}, and the role can't see all of its rows");
                checker.report(&["table"], message, "let the role read that whole table, or remove the cascade");
            }
            dependents.push(dependent);
        }
        Ok(dependents)
    }

    fn is_readable(&self, relation: &Relation) -> bool {
        let ends =
            self.source.columns_named(&self.key.from.columns).chain(relation.columns_named(&self.key.to.columns));
        self.source.is_readable && ends.into_iter().all(|column| column.is_readable)
    }

    pub fn may_change_unasked(&self, relation: &Relation) -> bool {
        may_change_unasked(relation, &self.key)
    }
}

/// Whether an update that doesn't set the referenced columns can still change them, and so their dependents. A key that
/// changes unasked fails the write anyway.
fn may_change_unasked(relation: &Relation, key: &ForeignKey) -> bool {
    let has_triggers = relation.triggers_on(Operation::Update).next().is_some();
    let mut outside_key = relation.columns_named(&key.to.columns).filter(|column| !relation.key.contains(&column.name));
    key.cascades(Operation::Update) && outside_key.any(|column| has_triggers || column.is_generated)
}

impl Scoped<'_> {
    /// The indexes of the rows that others point at through this key. Where a cascade may reach rows that the role
    /// can't see, that is all of them.
    pub async fn holders(
        &self,
        dependent: &Dependent,
        operation: Operation,
        keys: &[&Values],
        excused: Option<&Excused<'_>>,
    ) -> Fallible<Vec<usize>> {
        let (Dependent { key, source }, relation) = (dependent, &self.table.relation);
        let cascades = key.cascades(operation);
        if keys.is_empty() || !dependent.is_readable(relation) {
            // Postgres refuses the others by itself; looking ahead only spares a person a doomed approval.
            return Ok((0..keys.len()).filter(|_| cascades).collect());
        }
        if cascades && source.policies.is_some() {
            let sql = format!("SELECT row_security_active({}::oid)", source.oid);
            if self.db.row(&sql, &Default::default()).await?.get(0)? {
                return Ok((0..keys.len()).collect());
            }
        }
        let mut params = self.params();
        let RowSet { from, fields } = self.key_set(&mut params, keys.iter().copied());
        let is_excused = excused.map_or("false".into(), |Excused { scoped, keys }| {
            let RowSet { from, fields } = scoped.key_set(&mut params, keys.iter().copied());
            let own = list(&scoped.table.roles.key, |column| column.of("d"));
            format!(
                "{} AND ROW({own})::text IN (SELECT ROW({})::text FROM {from})",
                scoped.owns("d"),
                fields.join(", ")
            )
        });
        let sql = format!(
            "SELECT v.n FROM {from} WHERE EXISTS (
                 SELECT FROM {table} t WHERE {matches} AND {ours} AND EXISTS (
                     SELECT FROM {source} d WHERE {finds} AND {theirs} AND ({is_excused}) IS NOT TRUE))
             ORDER BY 1",
            table = relation.source(),
            matches = self.matches(&fields),
            ours = key.to.applies(),
            source = source.source(),
            finds = key.finds_children("t", "d"),
            theirs = key.from.applies(),
        );
        self.db.rows(&sql, &params).await?.iter().map(|row| Ok(index_of(row.get(0)?))).collect()
    }
}

pub fn has_dependents<'a>(dependents: impl IntoIterator<Item = &'a Dependent>, record_id: &str) -> Error {
    let mut tables: Vec<_> = dependents.into_iter().map(|dependent| dependent.source.name.as_str()).collect();
    tables.sort_unstable();
    tables.dedup();
    Code::HasDependents.error(format_args!("rows in {} depend on record {record_id}", tables.join(", ")))
}
