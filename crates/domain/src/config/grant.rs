//! What agents may do with one table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::subject::check_domain_subject;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Select,
    Insert,
    Update,
    Delete,
}

#[derive(Debug, Clone, Default)]
pub struct TableGrant {
    pub table: String,
    /// The columns that can be seen, besides the key.
    pub select: Vec<String>,
    pub insert: Vec<String>,
    pub update: Vec<String>,
    pub delete: bool,
    pub tenant: Option<String>,
    pub tenant_column: Option<String>,
    pub organization_column: Option<String>,
    pub label_column: Option<String>,
    pub version_columns: Vec<String>,
    pub entity: Option<String>,
    /// By the name of a column of the foreign key.
    pub references: BTreeMap<String, Reference>,
    /// Besides the tool's.
    pub required_features: Vec<String>,
}

/// Columns of the table that a foreign key points at.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// Any tenant may point at any row of that table.
    #[serde(default)]
    pub shared: bool,
    pub label_column: Option<String>,
    pub tenant_column: Option<String>,
}

/// The key that is at fault, what is wrong with it, and the fix.
pub(super) type Flaw = (&'static str, String, String);

impl TableGrant {
    pub fn allows(&self, operation: Operation) -> bool {
        match operation {
            Operation::Select => true,
            Operation::Insert => !self.insert.is_empty(),
            Operation::Update => !self.update.is_empty(),
            Operation::Delete => self.delete,
        }
    }

    pub fn writes(&self) -> bool {
        self.delete || !self.insert.is_empty() || !self.update.is_empty()
    }

    /// The columns that the operation may set.
    pub fn settable(&self, operation: Operation) -> &[String] {
        match operation {
            Operation::Insert => &self.insert,
            Operation::Update => &self.update,
            Operation::Select | Operation::Delete => &[],
        }
    }

    pub fn serves(&self, tenant_id: &str) -> bool {
        self.tenant.as_ref().is_none_or(|own| own == tenant_id)
    }

    pub fn may_set(&self, column: &str) -> bool {
        self.insert.iter().chain(&self.update).any(|own| own == column)
    }

    /// `keys` are what the section calls its lists of columns to select, insert and update.
    pub(super) fn check(&self, keys: [&'static str; 3]) -> Result<(), Flaw> {
        if self.tenant.is_some() == self.tenant_column.is_some() {
            let fix =
                r#"set either tenant_column = "tenant_id", or tenant = "name" if the whole table is one tenant's"#;
            return Err(("tenant", "a table must say, in one way, whose rows are whose".into(), fix.into()));
        }
        for (key, names) in keys.into_iter().zip([&self.select, &self.insert, &self.update]) {
            if let Some((_, twice)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
                return Err((key, format!("{twice:?} is listed twice"), "remove one".into()));
            }
        }
        for (key, names) in [(keys[1], &self.insert), (keys[2], &self.update)] {
            if let Some(name) =
                self.tenant_column.iter().chain(&self.organization_column).find(|name| names.contains(name))
            {
                return Err((
                    key,
                    format!("{name:?} comes from the token, so no agent may set it"),
                    format!("remove it from {key}"),
                ));
            }
        }
        match self.entity.as_ref().map(|entity| check_domain_subject(&format!("{entity}.updated"))) {
            Some(Err(reason)) => Err((
                "entity",
                format!("entity is part of an event's subject, which {reason}"),
                r#"use a name like "catalog.product""#.into(),
            )),
            _ => Ok(()),
        }
    }
}
