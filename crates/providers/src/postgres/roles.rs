//! Which columns play which part in a tool, and whether the table allows it.

use countersign_domain::config::{Operation, Problem, TableTool, suggestion};

use super::catalog::Relation;
use super::column::{Column, Kind};
use crate::Privilege;

/// The columns that play a part in a tool.
#[derive(Debug)]
pub struct Roles {
    /// What names a record. The tenant column is left out, since it comes from the token.
    pub key: Vec<Column>,
    /// What the agent may set, or see.
    pub exposed: Vec<Column>,
    pub tenant: Option<Column>,
    pub organization: Option<Column>,
    pub label: Option<Column>,
    pub version: Vec<Column>,
}

/// Collects what is wrong with one tool.
pub struct Checker<'a> {
    pub tool: &'a str,
    pub problems: Vec<Problem>,
}

impl Checker<'_> {
    pub fn report(&mut self, path: &[&str], message: String, fix: impl Into<String>) {
        self.problems.push(Problem::new(&[&["tools", self.tool], path].concat(), message, fix));
    }

    pub fn column(&mut self, relation: &Relation, path: &[&str], name: &str) -> Option<Column> {
        let column = relation.column(name).cloned();
        if column.is_none() {
            let names: Vec<_> = relation.columns.iter().map(|column| column.name.as_str()).collect();
            let fix = suggestion(name, &names).unwrap_or_else(|| format!("use one of: {}", names.join(", ")));
            self.report(&[path, &[name]].concat(), format!("{} has no column {name:?}", relation.sql), fix);
        }
        column
    }
}

impl Roles {
    fn check_grants(&self, operation: Operation, relation: &Relation, privilege: Privilege, checker: &mut Checker<'_>) {
        let table = &relation.sql;
        let unreadable = |column: &&Column| !column.is_readable;
        if let Some(Column { name, .. }) = self.key.iter().chain(&self.exposed).chain(&self.tenant).find(unreadable) {
            checker.report(
                &["columns", name],
                format!("the role may not read {name:?} of {table}"),
                "grant SELECT on it",
            );
        } else if let Some(Column { name, .. }) =
            self.version.iter().find(unreadable).filter(|_| operation != Operation::Select)
        {
            checker.report(
                &["version_columns"],
                format!("a row's version covers {name:?}, which the role may not read"),
                "set version_columns to columns that it may read",
            );
        }
        let missing = match operation {
            Operation::Insert if !relation.is_insertable => "INSERT",
            Operation::Delete if !relation.is_deletable => "DELETE",
            // Locking a row takes the right to update one of its columns.
            Operation::Update | Operation::Delete if !relation.is_updatable => "UPDATE",
            _ => return,
        };
        if privilege == Privilege::Write {
            checker.report(
                &["table"],
                format!("the writing role lacks {missing} on {table}"),
                format!("grant {missing} on it"),
            );
        }
    }
    pub fn assign(spec: &TableTool, relation: &Relation, checker: &mut Checker<'_>) -> Self {
        let mut all = |key: &str, names: &[String]| {
            names.iter().filter_map(|name| checker.column(relation, &[key], name)).collect::<Vec<_>>()
        };
        let mut key = all("table", &relation.key);
        if key.len() > 1 {
            key.retain(|column| Some(&column.name) != spec.tenant_column.as_ref());
        }
        Self {
            key,
            exposed: all("columns", &spec.columns),
            tenant: all("tenant_column", spec.tenant_column.as_slice()).pop(),
            organization: all("organization_column", spec.organization_column.as_slice()).pop(),
            label: all("label_column", spec.label_column.as_slice()).pop(),
            version: if spec.version_columns.is_empty() {
                relation.columns.clone()
            } else {
                all("version_columns", &spec.version_columns)
            },
        }
    }

    pub fn check(&self, operation: Operation, relation: &Relation, privilege: Privilege, checker: &mut Checker<'_>) {
        self.check_grants(operation, relation, privilege, checker);
        if operation == Operation::Select {
            return;
        }
        let table = &relation.sql;
        if !relation.is_table() {
            return checker.report(
                &["table"],
                format!("{table} is not a table, so its rows can't be locked"),
                "write to the table behind it",
            );
        }
        if relation.has_heirs {
            checker.report(
                &["table"],
                format!("other tables inherit from {table}, and its key doesn't cover their rows"),
                "declare a tool for each of those tables",
            );
        }
        if self.key.is_empty() || self.key.iter().any(|column| column.is_array || column.kind() == Kind::Json) {
            checker.report(
                &["table"],
                format!("{table} has no key of plain values to name its rows by"),
                "add a primary key",
            );
        }
        if operation == Operation::Delete {
            return;
        }
        for Column { name, is_generated, is_always_identity, .. } in &self.exposed {
            if *is_generated || *is_always_identity {
                checker.report(
                    &["columns", name],
                    format!("the database generates {name:?}"),
                    "remove it from columns",
                );
            } else if operation == Operation::Update && relation.key.contains(name) {
                checker.report(
                    &["columns", name],
                    format!("{name:?} is part of the key, which an update can't change"),
                    "remove it from columns",
                );
            }
        }
        let is_set = |name: &str| {
            self.exposed.iter().chain(&self.tenant).chain(&self.organization).any(|column| column.name == name)
        };
        for column in &relation.columns {
            // A column that is misspelled in the configuration would be reported twice.
            if operation == Operation::Insert
                && checker.problems.is_empty()
                && needs_value(relation, column)
                && !is_set(&column.name)
            {
                checker.report(
                    &["columns"],
                    format!("{:?} is NOT NULL and has no default, so no insert could succeed", column.name),
                    "add it to columns",
                );
            }
        }
    }
}

/// Whether an insert must give the column a value. A trigger that fills new rows might do so instead.
pub fn needs_value(relation: &Relation, column: &Column) -> bool {
    column.is_required && column.default.is_none() && !column.is_identity && !relation.fills_new_rows
}
