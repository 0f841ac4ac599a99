//! A table as the configuration grants it, checked against the catalog.

mod cast;
mod checker;
mod dependents;
mod focus;
mod foresight;
mod moments;
mod overlay;
mod references;
mod roles;
mod rows;
mod sketch;

use std::sync::Arc;

pub use cast::{by_shape, have_one_shape};
pub use checker::Checker;
use countersign_domain::config::{Operation, TableGrant, suggestion};
use countersign_domain::keys::digest;
use countersign_types::{Code, Result};
pub use dependents::{Dependent, Excused, has_dependents};
pub use focus::Focus;
pub use overlay::{Overlay, Overlays};
pub use references::{Reference, Target};
pub use roles::{Roles, needs_value};
pub use rows::{Lock, Row, Scoped};
use serde_json::{Value, json};
pub use sketch::Sketch;

use super::Fallible;
use super::catalog::{Column, Relation, text_of};
use super::definition::Loader;
use super::encoding::Values;

#[derive(Debug)]
pub struct Table {
    /// With its schema, if another of the tool's tables has the same name.
    pub name: String,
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
        let dependents = Dependent::load_all(&mut loader.catalog, grant, &relation).await?;
        Ok(Some(Self { name: relation.name.clone(), grant: grant.clone(), relation, roles, references, dependents }))
    }

    /// Changes when the same key comes to mean another row.
    pub fn revision(&self) -> String {
        let Self { relation, roles, grant, .. } = self;
        let key: Vec<_> = roles.key.iter().map(|column| &column.name).collect();
        json!([relation.database, relation.sql, key, grant.tenant_column, grant.organization_column]).to_string()
    }

    /// A version of what agents may set in the row. What triggers and other columns do leaves it as it is.
    pub fn mark(&self, row: &Row) -> String {
        digest(self.roles.marked.iter().filter_map(|name| row.values.get(name).cloned()).collect())
    }

    /// Says why not, if the operation may not set these visible columns.
    pub fn require_settable(&self, operation: Operation, names: &[String]) -> Result<()> {
        if let Some((_, twice)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
            return Err(Code::InvalidInput.error(format_args!("column {twice:?} specified more than once")));
        }
        let granted = self.grant.settable(operation);
        let Some(column) = self.relation.columns_named(names).find(|column| !granted.contains(&column.name)) else {
            return Ok(());
        };
        let instead = match column {
            _ if self.roles.owners().any(|owner| owner.name == column.name) => {
                "It comes from the caller's token, so leave it out".into()
            }
            _ if self.relation.has_assigned(&column.name, operation) => "A trigger sets it, so leave it out".into(),
            Column { is_generated: true, .. } | Column { is_identity: true, .. } => {
                "The database generates it, so leave it out".into()
            }
            _ => format!("It may set: {}", granted.join(", ")),
        };
        let verb = format!("{operation:?}").to_uppercase();
        Err(Code::SqlNotAllowed.error(format_args!("{verb} may not set {} of {}. {instead}", column.name, self.name)))
    }

    pub fn entity_type(&self) -> &str {
        self.grant.entity.as_deref().unwrap_or(&self.name)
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

    /// An id that is unique among the records of several tables.
    pub fn shared_id(&self, record_id: &str) -> String {
        format!("{}:{record_id}", self.name)
    }

    /// The inverse of [`Table::shared_id`].
    pub fn own_id<'a>(&self, shared_id: &'a str) -> Option<&'a str> {
        shared_id.strip_prefix(&self.name)?.strip_prefix(':')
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
