//! What points at a row.

use std::sync::Arc;

use countersign_domain::config::{Operation, TableGrant};
use countersign_types::{Code, Error};

use super::{Overlays, Scoped, Sketch};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Catalog, Column, ForeignKey, Relation, list};
use crate::postgres::encoding::{RowSet, Values, encoded, index_of, named, shown_array};

/// A foreign key that points at columns which a write may remove or change.
#[derive(Debug)]
pub struct Dependent {
    pub key: ForeignKey,
    pub source: Arc<Relation>,
    /// SQL can't see the source, so messages don't name it.
    pub is_source_hidden: bool,
}

/// Rows of a dependent table that are part of the same write, and so on its card.
pub struct Excused<'a> {
    pub scoped: Scoped<'a>,
    pub keys: Vec<&'a Values>,
}

impl Dependent {
    pub async fn load_all(catalog: &mut Catalog<'_>, grant: &TableGrant, relation: &Relation) -> Fallible<Vec<Self>> {
        let mut dependents = Vec::new();
        for key in &relation.dependents {
            let is_changed = relation.affects(&key.to.columns, |name| grant.update.iter().any(|own| own == name));
            // An undo deletes what an insert added.
            let removes = grant.delete || grant.allows(Operation::Insert);
            if !(removes
                || is_changed
                || (grant.allows(Operation::Update) && (key.to.is_partial() || may_change_unasked(relation, key))))
            {
                continue;
            }
            dependents.push(Self {
                key: key.clone(),
                source: catalog.relation(key.from.oid).await?,
                is_source_hidden: false,
            });
        }
        Ok(dependents)
    }

    pub fn source_name(&self) -> &str {
        if self.is_source_hidden { "a table that this tool doesn't have" } else { &self.source.name }
    }

    /// A cascade ignores grants and row-level security, so it may reach rows that no query here can see.
    pub fn may_hide_rows(&self, relation: &Relation) -> bool {
        self.source.policies.is_some() || !self.is_readable(relation)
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
    let mut referenced = relation.columns_named(&key.to.columns).filter(|column| !relation.key.contains(&column.name));
    key.cascades(Operation::Update) && referenced.any(|column| has_triggers || column.is_generated)
}

/// A row that points at one of the given ones.
pub struct Child {
    pub parent: usize,
    /// None unless it is the caller's, in a table that the tool has.
    pub key: Option<Values>,
}

impl Scoped<'_> {
    /// The indexes of the stored rows that others are seen to point at through this key.
    pub async fn holders(
        &self,
        dependent: &Dependent,
        keys: &[&Values],
        excused: Option<&Excused<'_>>,
    ) -> Fallible<Vec<usize>> {
        let (Dependent { key, source, .. }, relation) = (dependent, &self.table.relation);
        if keys.is_empty() || !dependent.is_readable(relation) {
            return Ok(Vec::new());
        }
        let mut params = self.params();
        let RowSet { from, fields } = self.key_set(&mut params, keys.iter().copied());
        let is_excused =
            excused.map_or("false".into(), |Excused { scoped, keys }| scoped.is_among("d", &mut params, keys));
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

    /// Up to `limit` rows that point at `parents`, which are rows as they were before a planned write. With
    /// `only_orphans`, those that still have a parent are left out.
    pub async fn children(
        &self,
        dependent: &Dependent,
        parents: &[&Sketch],
        (own, overlays): (Option<Scoped<'_>>, &Overlays<'_>),
        (limit, only_orphans): (usize, bool),
    ) -> Fallible<Vec<Child>> {
        let (Dependent { key, source, .. }, relation) = (dependent, &self.table.relation);
        if parents.is_empty() || !dependent.is_readable(relation) {
            return Ok(Vec::new());
        }
        let (mut params, own_key) = (self.params(), own.map_or(&[][..], |own| &own.table.roles.key));
        let referenced = list(relation.columns_named(&key.to.columns), Column::quoted);
        let is_read = |column: &&Column| {
            key.from.columns.contains(&column.name) || own.is_some_and(|own| own.table.roles.is_key(&column.name))
        };
        let is_own = own.map_or("false".into(), |own| own.owns("t"));
        let select = format!("{is_own} AS cmax, {}", list(source.columns.iter().filter(is_read), Column::quoted));
        let others = if only_orphans {
            overlays.parts(relation, &referenced, key.to.applies(), &mut params)
        } else {
            Vec::new()
        };
        let is_orphan = others
            .iter()
            .map(|part| format!(" AND NOT EXISTS (SELECT FROM {part} r WHERE {})", key.finds_parent("r", "d")));
        let finds = key.finds_children("p", "d") + &is_orphan.collect::<String>();
        let joins = overlays
            .parts(source, &select, key.from.applies(), &mut params)
            .into_iter()
            .map(|part| format!("SELECT p.cmin, d.* FROM p JOIN {part} d ON {finds}"));
        let (joins, images) = (joins.collect::<Vec<_>>().join(" UNION ALL "), self.images(&mut params, parents));
        // Inside, a LIMIT would tempt the planner into nested loops, which are slow when there is no child.
        let found = format!(
            "WITH p AS MATERIALIZED (SELECT cmin, {referenced} FROM ({images}) t WHERE {}) {joins}",
            key.to.applies()
        );
        let sql = encoded(&found, &format!("t.cmin, t.cmax IS TRUE, {}", shown_array(own_key)));
        let child = |row: &countersign_connect::Row| {
            let key = if row.get(1)? { Some(named(own_key, row.text(2)?)?) } else { None };
            Ok(Child { parent: index_of(row.get(0)?), key })
        };
        self.db.rows(&format!("SELECT * FROM ({sql}) t LIMIT {limit}"), &params).await?.iter().map(child).collect()
    }
}

pub fn has_dependents<'a>(dependents: impl IntoIterator<Item = &'a Dependent>, record_id: &str) -> Error {
    let mut tables: Vec<_> = dependents.into_iter().map(|dependent| dependent.source_name()).collect();
    tables.sort_unstable();
    tables.dedup();
    Code::HasDependents.error(format_args!("rows in {} depend on record {record_id}", tables.join(", ")))
}
