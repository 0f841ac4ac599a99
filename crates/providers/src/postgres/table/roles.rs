//! Which columns play which part, and whether the table allows it.

use countersign_domain::config::{Operation, TableGrant};

use super::Checker;
use crate::Privilege;
use crate::postgres::catalog::{Column, Kind, Relation};

#[derive(Debug)]
pub struct Roles {
    /// What names a record. The tenant column is left out, since it comes from the token.
    pub key: Vec<Column>,
    /// What the agent may see, besides the key. It includes all that it may set.
    pub exposed: Vec<Column>,
    pub tenant: Option<Column>,
    pub organization: Option<Column>,
    pub label: Option<Column>,
    pub version: Vec<Column>,
    /// What agents may set, less what triggers overwrite.
    pub marked: Vec<String>,
}

impl Roles {
    pub fn assign(grant: &TableGrant, relation: &Relation, checker: &mut Checker) -> Self {
        let [select, ..] = checker.lists;
        let mut all = |key: &str, names: &[String]| {
            names.iter().filter_map(|name| checker.column(relation, &[key], name)).collect::<Vec<_>>()
        };
        let mut key = all("table", &relation.key);
        if key.len() > 1 {
            key.retain(|column| Some(&column.name) != grant.tenant_column.as_ref());
        }
        let marked = relation
            .columns
            .iter()
            .filter(|column| grant.may_set(&column.name) && !relation.is_owned(column, Operation::Update));
        Self {
            key,
            marked: marked.map(|column| column.name.clone()).collect(),
            exposed: all(select, &grant.select),
            tenant: all("tenant_column", grant.tenant_column.as_slice()).pop(),
            organization: all("organization_column", grant.organization_column.as_slice()).pop(),
            label: all("label_column", grant.label_column.as_slice()).pop(),
            version: if grant.version_columns.is_empty() {
                relation.columns.clone()
            } else {
                all("version_columns", &grant.version_columns)
            },
        }
    }

    pub fn is_key(&self, name: &str) -> bool {
        self.key.iter().any(|column| column.name == name)
    }

    pub fn is_visible(&self, name: &str) -> bool {
        self.is_key(name) || self.exposed.iter().any(|column| column.name == name)
    }

    /// The key is visible too, since it is every row's id.
    pub fn visible(&self) -> impl Iterator<Item = &Column> + Clone {
        let unlisted_key = self.key.iter().filter(|key| !self.exposed.iter().any(|column| column.name == key.name));
        self.exposed.iter().chain(unlisted_key)
    }

    /// The columns that the token fills in.
    pub fn owners(&self) -> impl Iterator<Item = &Column> {
        self.tenant.iter().chain(&self.organization)
    }

    pub fn check(&self, grant: &TableGrant, relation: &Relation, privilege: Privilege, checker: &mut Checker) {
        self.check_reading(grant, relation, checker);
        if !grant.writes() {
            return;
        }
        let table = &relation.sql;
        let mut report = |message, fix| checker.report(&["table"], message, fix);
        if !relation.is_table() {
            return report(
                format!("{table} is not a table, so its rows can't be locked"),
                "write to the table behind it",
            );
        }
        if relation.has_heirs {
            let message = format!("other tables inherit from {table}, and its key doesn't cover their rows");
            report(message, "declare each of those tables instead");
        }
        if self.key.is_empty() || self.key.iter().any(|column| column.is_array || column.kind() == Kind::Json) {
            report(format!("{table} has no key of plain values to name its rows by"), "add a primary key");
        }
        if privilege == Privilege::Write {
            check_writing(grant, relation, checker);
        }
        self.check_settable(grant, relation, checker);
    }

    fn check_reading(&self, grant: &TableGrant, relation: &Relation, checker: &mut Checker) {
        let (table, [select, ..]) = (&relation.sql, checker.lists);
        let used = || self.visible().chain(self.owners()).chain(&self.label);
        let unreadable = |column: &&Column| !column.is_readable;
        if let Some(Column { name, .. }) = used().find(unreadable) {
            checker.report(&[select, name], format!("the role may not read {name:?} of {table}"), "grant SELECT on it");
        } else if !relation.is_readable {
            checker.report(&["table"], format!("the role may not use the schema of {table}"), "grant USAGE on it");
        } else if let Some(Column { name, .. }) = self.version.iter().find(unreadable).filter(|_| grant.writes()) {
            let message = format!("a row's version covers {name:?}, which the role may not read");
            checker.report(&["version_columns"], message, "set version_columns to columns that it may read");
        }
        if let Some(Column { name, base_schema, .. }) = used().find(|column| !column.is_type_usable) {
            let message = format!("the type of {name:?} is in the schema {base_schema}, which the role may not use");
            checker.report(&[select, name], message, format!("grant USAGE on the schema {base_schema}"));
        }
    }

    fn check_settable(&self, grant: &TableGrant, relation: &Relation, checker: &mut Checker) {
        let [_, insert, update] = checker.lists;
        for (key, names) in [(insert, &grant.insert), (update, &grant.update)] {
            for name in names.iter().filter(|name| !grant.select.contains(name)) {
                if checker.column(relation, &[key], name).is_some() {
                    checker.report(
                        &[key, name],
                        format!("a card would show {name:?}, which is not in select"),
                        "add it to select",
                    );
                }
            }
        }
        for Column { name, .. } in self.exposed.iter().filter(|column| column.is_generated || column.is_always_identity)
        {
            for (key, _) in
                [(insert, &grant.insert), (update, &grant.update)].iter().filter(|(_, names)| names.contains(name))
            {
                checker.report(
                    &[key, name],
                    format!("the database generates {name:?}"),
                    format!("remove it from {key}"),
                );
            }
        }
        // A column that is misspelled in the configuration would be reported twice.
        if !grant.allows(Operation::Insert) || !checker.problems.is_empty() {
            return;
        }
        let is_set = |name: &String| {
            relation.edits_rows_on(Operation::Insert)
                || grant.insert.contains(name)
                || self.owners().any(|column| column.name == *name)
        };
        if let Some(column) =
            relation.columns.iter().find(|column| needs_value(relation, column) && !is_set(&column.name))
        {
            let message = format!("{:?} is NOT NULL and has no default, so no insert could succeed", column.name);
            checker.report(&[insert], message, format!("add it to {insert}"));
        }
    }
}

fn check_writing(grant: &TableGrant, relation: &Relation, checker: &mut Checker) {
    let needs = [
        ("INSERT", grant.allows(Operation::Insert) && !relation.is_insertable),
        ("DELETE", grant.delete && !relation.is_deletable),
        // Locking a row takes the right to update one of its columns.
        ("UPDATE", (grant.delete || grant.allows(Operation::Update)) && !relation.is_updatable),
    ];
    if let Some((right, _)) = needs.into_iter().find(|(_, is_missing)| *is_missing) {
        let message = format!("the writing role lacks {right} on {}", relation.sql);
        checker.report(&["table"], message, format!("grant {right} on it"));
    }
}

/// Whether an insert must give the column a value. A trigger that fills new rows might do so instead.
pub fn needs_value(relation: &Relation, column: &Column) -> bool {
    column.is_required
        && column.default.is_none()
        && !column.is_identity
        && !relation.may_put_right(Operation::Insert, std::slice::from_ref(&column.name))
}
