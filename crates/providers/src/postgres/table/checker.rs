use countersign_domain::config::{Problem, suggestion};

use crate::postgres::catalog::{Column, Relation};

/// Collects what is wrong with one section of the configuration.
pub struct Checker {
    section: Vec<String>,
    /// What the section calls its lists of columns to select, insert and update.
    pub lists: [&'static str; 3],
    pub problems: Vec<Problem>,
}

impl Checker {
    pub fn new(section: &[&str], lists: [&'static str; 3]) -> Self {
        Self { section: section.iter().map(|&key| key.into()).collect(), lists, problems: Vec::new() }
    }

    pub fn report(&mut self, path: &[&str], message: String, fix: impl Into<String>) {
        let path: Vec<_> = self.section.iter().map(String::as_str).chain(path.iter().copied()).collect();
        self.problems.push(Problem::new(&path, message, fix));
    }

    pub fn column(&mut self, relation: &Relation, path: &[&str], name: &str) -> Option<Column> {
        let column = relation.column(name).cloned();
        let message = format!("{} has no column {name:?}", relation.sql);
        if column.is_none() && !self.problems.iter().any(|problem| problem.message == message) {
            let names: Vec<_> = relation.columns.iter().map(|column| column.name.as_str()).collect();
            let fix = suggestion(name, &names).unwrap_or_else(|| format!("use one of: {}", names.join(", ")));
            self.report(&[path, &[name]].concat(), message, fix);
        }
        column
    }
}
