//! Checks and unique indexes. Their conditions are SQL on bare column names.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Check {
    pub name: String,
    pub condition: String,
    pub columns: Vec<String>,
    /// If it is on one partition: the condition that its rows meet.
    pub within: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Unique {
    pub name: String,
    /// Each is a column or an expression.
    pub parts: Vec<String>,
    /// For each part that is a column, its name.
    pub plain_parts: Vec<Option<String>>,
    /// All that its parts and its predicate read.
    pub columns: Vec<String>,
    pub predicate: Option<String>,
    pub within: Option<String>,
    pub are_nulls_alike: bool,
    pub is_deferrable: bool,
    pub is_deferred: bool,
}

impl Unique {
    /// The rows that it covers.
    pub fn applies(&self) -> String {
        let [predicate, within] = [&self.predicate, &self.within].map(|part| part.as_deref().unwrap_or("true"));
        format!("({predicate}) AND ({within})")
    }
}
