//! A table as the configuration grants it, checked against the catalog.

mod cast;
mod checker;
mod dependents;
mod moments;
mod references;
mod roles;
mod rows;
mod sketch;

use std::sync::Arc;

pub use cast::{by_shape, have_one_shape};
pub use checker::Checker;
use countersign_domain::config::{TableGrant, suggestion};
pub use dependents::{Dependent, Excused, has_dependents};
pub use references::{Reference, Target};
pub use roles::{Roles, needs_value};
pub use rows::{Lock, Row, Scoped};
use serde_json::Value;
pub use sketch::Sketch;

use super::Fallible;
use super::catalog::{Column, Relation, text_of};
use super::definition::Loader;
use super::encoding::Values;

#[derive(Debug)]
pub struct Table {
    pub grant: TableGrant,
    pub relation: Arc<Relation>,
    pub roles: Roles,
    pub references: Vec<Reference>,
    pub dependents: Vec<Dependent>,
}

impl Table {
    /// None if there is no such table. That, and whatever else doesn't fit, goes to the checker.
    pub async fn load(loader: &mut Loader<'_>, grant: &TableGrant, checker: &mut Checker) -> Fallible<Option<Self>> {
        let Some(oid) = loader.catalog.resolve(&grant.table).await? else {
            let fix = suggestion(&grant.table, loader.catalog.table_names().await?);
            let fix = fix.unwrap_or_else(|| "create it, or check the provider's URL".into());
            checker.report(&["table"], format!("there is no table {:?}", grant.table), fix);
            return Ok(None);
        };
        let relation = loader.catalog.relation(oid).await?;
        let roles = Roles::assign(grant, &relation, checker);
        roles.check(grant, &relation, loader.privilege, checker);
        let references = Reference::load_all(loader, grant, &relation, checker).await?;
        let dependents = Dependent::load_all(&mut loader.catalog, grant, &relation, checker).await?;
        Ok(Some(Self { grant: grant.clone(), relation, roles, references, dependents }))
    }

    pub fn entity_type(&self) -> &str {
        self.grant.entity.as_deref().unwrap_or(&self.relation.name)
    }

    /// A record's id as the input takes it: the key's value, or an object for a composite key.
    pub fn id_value(&self, values: &Values) -> Value {
        let value_of = |column: &Column| values.get(&column.name).cloned().unwrap_or_default();
        match self.roles.key.as_slice() {
            [only] => value_of(only),
            key => key.iter().map(|column| (column.name.clone(), value_of(column))).collect(),
        }
    }

    pub fn record_id(&self, values: &Values) -> String {
        text_of(&self.id_value(values))
    }

    pub fn key_of(&self, record_id: &str) -> Values {
        match self.roles.key.as_slice() {
            [only] => Values::from_iter([(only.name.clone(), record_id.into())]),
            _ => serde_json::from_str(record_id).unwrap_or_default(),
        }
    }

    pub fn to_card(&self, name: &str, value: &Value) -> Value {
        self.relation.column(name).map_or_else(|| value.clone(), |column| column.to_card(value))
    }

    pub fn to_values<'a>(&self, shown: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Values {
        let value_of = |name, shown: &Value| {
            self.relation.column(name).map_or_else(|| shown.clone(), |column| column.to_value(shown))
        };
        shown.into_iter().map(|(name, shown)| (name.into(), value_of(name, shown))).collect()
    }

    /// Whether the card would show the two values alike.
    pub fn are_alike(&self, name: &str, one: &Value, other: &Value) -> bool {
        one == other || self.to_card(name, one) == self.to_card(name, other)
    }

    /// Whether the row is at this version, and has these values. With `version_columns` a value can change while the
    /// version doesn't.
    pub fn is_unchanged(&self, row: &Row, version: Option<&str>, values: &Values) -> bool {
        // 0.1.0 showed a geometry as hex.
        let is_vouched_for = |name: &str| {
            self.roles
                .version
                .iter()
                .any(|column| column.name == name && column.kind() == super::catalog::Kind::Geometry)
        };
        let has = |(name, value): (&String, _)| {
            row.values.get(name).is_some_and(|own| self.are_alike(name, own, value)) || is_vouched_for(name)
        };
        version == Some(&row.version) && values.iter().all(has)
    }

    /// Postgres's message, without the names of partitions.
    pub fn reword(&self, message: String) -> String {
        let targets = self.references.iter().map(|reference| &reference.target);
        let sources = self.dependents.iter().map(|dependent| &dependent.source);
        targets.chain(sources).chain([&self.relation]).fold(message, |message, relation| relation.reword(message))
    }
}
