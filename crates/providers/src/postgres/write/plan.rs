use countersign_domain::config::Operation;

use crate::postgres::encoding::Values;

/// Planned rows: all that the writer is told. Tables are known by their index in the tool's definition.
#[derive(Debug)]
pub struct Plan {
    pub records: Vec<Planned>,
    /// The statements that bring the records about, in order.
    pub steps: Vec<Step>,
    /// All records are written, or none.
    pub is_whole: bool,
}

/// One row, as the card shows it.
#[derive(Debug)]
pub struct Planned {
    pub id: String,
    pub table: usize,
    /// None for a new row.
    pub key: Option<Values>,
    pub version: Option<String>,
    pub before: Values,
    /// The values that it must end with. None if it must be gone.
    pub after: Option<Values>,
}

#[derive(Debug)]
pub struct Step {
    pub table: usize,
    pub operation: Operation,
    pub rows: Vec<StepRow>,
}

#[derive(Debug)]
pub struct StepRow {
    pub record: usize,
    pub values: Values,
}

impl Planned {
    pub fn verb(&self) -> &'static str {
        match (&self.key, &self.after) {
            (_, None) => "deleted",
            (None, _) => "created",
            _ => "updated",
        }
    }

    pub fn sets(&self, name: &str) -> bool {
        self.after.as_ref().is_some_and(|after| after.contains_key(name))
    }
}
