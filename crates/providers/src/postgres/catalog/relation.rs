use countersign_connect::identifier;
use countersign_domain::config::Operation;
use serde::Deserialize;

use super::constraint::{Check, Unique};
use super::trigger::Trigger;
use super::{Column, ForeignKey};

/// A table or a view. A partitioned table is one relation.
#[derive(Debug, Deserialize)]
pub struct Relation {
    pub oid: u32,
    pub database: String,
    pub schema: String,
    pub name: String,
    /// Qualified and quoted.
    pub sql: String,
    /// Its name alone finds it.
    pub is_on_path: bool,
    kind: char,
    /// The table and its partitions.
    pub family: Vec<u32>,
    aliases: Vec<(String, String)>,
    pub comment: Option<String>,
    pub is_readable: bool,
    pub is_insertable: bool,
    pub is_updatable: bool,
    pub is_deletable: bool,
    /// Row-level security applies to this role.
    pub hides_rows: bool,
    /// None if row-level security is off.
    pub policies: Option<Vec<Policy>>,
    /// Other tables inherit from it. Partitions don't count.
    pub has_heirs: bool,
    /// Those that users made, and rules.
    pub triggers: Vec<Trigger>,
    pub key: Vec<String>,
    pub columns: Vec<Column>,
    pub checks: Vec<Check>,
    /// What a row must meet to fit some partition.
    pub partitioning: Option<Check>,
    pub uniques: Vec<Unique>,
    pub has_exclusions: bool,
    pub references: Vec<ForeignKey>,
    pub dependents: Vec<ForeignKey>,
}

#[derive(Debug, Deserialize)]
pub struct Policy {
    pub name: String,
    /// What it reads with `current_setting`.
    pub settings: Vec<String>,
}

impl Relation {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn columns_named<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a Column> + Clone {
        names.iter().filter_map(|name| self.column(name))
    }

    /// Whether they are one table, or one is a partition of the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.family.contains(&other.oid) || other.family.contains(&self.oid)
    }

    pub fn is_wholly_readable(&self) -> bool {
        self.columns.iter().all(|column| column.is_readable && column.is_type_usable)
    }

    pub fn points_at(&self, other: &Self) -> bool {
        self.references.iter().any(|key| key.to.oid == other.oid)
    }

    /// Whether it, or one of its partitions, has this name.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|(own, _)| own == name)
    }

    pub fn has_parts(&self) -> bool {
        self.has_heirs || self.kind == 'p'
    }

    pub fn is_view(&self) -> bool {
        self.kind == 'v'
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, 'r' | 'p')
    }

    /// For a FROM clause that goes by a key. No key covers inheriting tables, so those are left out; partitions are not.
    pub fn source(&self) -> String {
        if self.kind == 'r' { format!("ONLY {}", self.sql) } else { self.sql.clone() }
    }

    /// Whether setting the columns that `is_set` picks can change one of `names`, itself or by generating it.
    pub fn affects(&self, names: &[String], is_set: impl Fn(&str) -> bool) -> bool {
        self.columns_named(names).any(|column| column.inputs.iter().chain([&column.name]).any(|name| is_set(name)))
    }

    pub fn triggers_on(&self, operation: Operation) -> impl Iterator<Item = &Trigger> {
        self.triggers.iter().filter(move |trigger| trigger.operations.contains(&operation))
    }

    /// Whether a trigger may put a row right, or skip it, before the constraints judge it.
    pub fn edits_rows_on(&self, operation: Operation) -> bool {
        self.triggers_on(operation).any(|trigger| trigger.edits_rows)
    }

    /// Whether a trigger may yet change these columns, or other rows, before the constraints judge a row.
    pub fn may_put_right(&self, operation: Operation, names: &[String]) -> bool {
        let mut early = self.triggers_on(operation).filter(|trigger| trigger.edits_rows || trigger.is_rule);
        early.any(|trigger| {
            trigger.assigned().is_none_or(|own| self.affects(names, |name| own.iter().any(|own| own == name)))
        })
    }

    /// Whether a trigger overwrites whatever this operation writes to the column. Nobody writes a search vector by hand.
    pub fn is_owned(&self, column: &Column, operation: Operation) -> bool {
        (column.base_name == "tsvector" && self.has_assigned(&column.name, operation))
            || self.triggers_on(operation).any(|trigger| trigger.edits_rows && trigger.owns(&column.name, operation))
    }

    /// Whether a trigger is seen to assign to the column, at least sometimes.
    pub fn has_assigned(&self, column: &str, operation: Operation) -> bool {
        self.triggers_on(operation)
            .any(|trigger| trigger.edits_rows && trigger.targets().iter().any(|own| own == column))
    }

    /// Postgres's message, with the table's own names in place of its partitions'.
    pub fn reword(&self, message: String) -> String {
        self.aliases.iter().fold(message, |message, (own, whole)| message.replace(&identifier(own), &identifier(whole)))
    }
}
