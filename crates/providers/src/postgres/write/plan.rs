//! Planned rows: all that the writer is told. Tables are known by their index in the tool's definition.

use std::collections::{BTreeMap, HashMap};

use countersign_domain::config::Operation;
use countersign_types::{Code, RecordChange, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::postgres::encoding::Values;
use crate::postgres::table::Table;

/// A SQL change or an undo stores its plan beside its records. A table tool's is made from its records alone.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub records: Vec<Planned>,
    /// The statements that bring the records about, in order.
    pub steps: Vec<Step>,
    /// All records are written, or none.
    pub is_whole: bool,
    /// The [revision](Table::revision) of each table that it writes.
    pub tables: BTreeMap<usize, String>,
    /// One for each of the agent's statements.
    pub answers: Vec<Answer>,
    /// The action that it reverses.
    pub undoes: Option<Uuid>,
}

/// One row. What the card shows of it isn't stored twice, so it is the card that the write is checked against.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Planned {
    pub id: String,
    pub table: usize,
    /// None for a new row.
    pub key: Option<Values>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_deleted: bool,
    /// The fields that the card shows as [links](Link).
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub links: Values,
    /// In an undo: the id under which its whole row was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<String>,
    #[serde(skip)]
    pub version: Option<String>,
    #[serde(skip)]
    pub before: Values,
    #[serde(skip)]
    pub after: Values,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub table: usize,
    pub operation: Operation,
    /// The database takes this step by itself, as part of the one before it.
    pub is_cascade: bool,
    pub rows: Vec<StepRow>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRow {
    pub record: usize,
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub values: Values,
    /// What an update replaces.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub old: Values,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub row_count: usize,
    /// None if the statement gives no rows.
    pub columns: Option<Vec<String>>,
    pub rows: Vec<AnswerRow>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AnswerRow {
    pub record: Option<usize>,
    pub values: Vec<Value>,
    /// The values that are read from the written rows, by position.
    pub late: BTreeMap<usize, Link>,
}

/// A value that a record will have once it is written. No column's own value is ever a JSON object.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    pub record: usize,
    pub column: String,
}

impl Link {
    pub fn in_value(value: &Value) -> Option<Self> {
        value.is_object().then(|| Self::deserialize(value).ok())?
    }

    pub fn to_value(&self) -> Value {
        json!(self)
    }
}

impl Planned {
    pub fn verb(&self) -> &'static str {
        match &self.key {
            _ if self.is_deleted => "deleted",
            None => "created",
            Some(_) => "updated",
        }
    }

    /// Takes in what the card shows.
    pub fn show(&mut self, table: &Table, record: &RecordChange) {
        let diffs = || record.field_diff.iter();
        self.version.clone_from(&record.record_version);
        self.before = table.to_values(diffs().map(|diff| (diff.field.as_str(), &diff.before)));
        if !self.is_deleted {
            self.after = table.to_values(diffs().map(|diff| (diff.field.as_str(), &diff.after)));
            self.after.extend(self.links.clone());
        }
    }
}

impl Plan {
    /// The stored plan, for these of its records and for the tables as they are now.
    pub fn resume<'a>(
        stored: &str,
        tables: &[Table],
        records: impl IntoIterator<Item = &'a RecordChange>,
    ) -> Result<Self> {
        let mut plan: Self = serde_json::from_str(stored).map_err(|error| Code::Internal.error(error))?;
        let mut now = BTreeMap::new();
        for (then, revision) in &plan.tables {
            let gone = || Code::SchemaDrift.error("a table is no longer declared as it was when the action was staged");
            now.insert(*then, tables.iter().position(|table| table.revision() == *revision).ok_or_else(gone)?);
        }
        let indexes = plan
            .records
            .iter_mut()
            .map(|record| &mut record.table)
            .chain(plan.steps.iter_mut().map(|step| &mut step.table));
        indexes.for_each(|table| *table = now.get(table).copied().unwrap_or_default());

        let shown: HashMap<_, _> = records.into_iter().map(|record| (&record.record_id, record)).collect();
        let kept: Vec<_> =
            (0..plan.records.len()).filter(|&record| shown.contains_key(&plan.records[record].id)).collect();
        if kept.len() < plan.records.len() {
            let left_out = plan.records.len() - kept.len();
            let is_kept = |record: usize| kept.binary_search(&record).is_ok();
            for answer in &mut plan.answers {
                answer.row_count = answer.row_count.saturating_sub(left_out);
                answer.rows.retain(|row| row.record.is_none_or(is_kept));
            }
            plan.keep(&kept)?;
        }
        plan.records.iter_mut().for_each(|record| record.show(&tables[record.table], shown[&record.id]));
        Ok(plan)
    }

    /// Refuses what the configuration no longer grants.
    pub fn check_grants(&self, tables: &[Table]) -> Result<()> {
        for Step { table, operation, rows, .. } in self.steps.iter().filter(|_| self.undoes.is_none()) {
            let Table { grant, name, .. } = &tables[*table];
            let mut set = rows.iter().flat_map(|row| row.values.keys());
            if let Some(column) = set.find(|name| !grant.settable(*operation).contains(name)) {
                return Err(Code::SchemaDrift.error(format_args!("the tool can no longer set {column:?} of {name}")));
            }
            if !grant.allows(*operation) {
                return Err(Code::SchemaDrift.error(format_args!("the tool can no longer do this to {name}")));
            }
        }
        Ok(())
    }

    /// Leaves only these records, in this order.
    pub fn keep(&mut self, kept: &[usize]) -> Result<()> {
        let now: HashMap<_, _> = kept.iter().enumerate().map(|(now, then)| (*then, now)).collect();
        let renumber = |record: &mut usize| now.get(record).map(|now| *record = *now).is_some();
        let relink = |value: &mut Value| {
            Link::in_value(value)
                .is_none_or(|mut link| renumber(&mut link.record).then(|| *value = link.to_value()).is_some())
        };
        self.records = kept.iter().map(|&record| std::mem::take(&mut self.records[record])).collect();
        self.steps.iter_mut().for_each(|step| step.rows.retain_mut(|row| renumber(&mut row.record)));
        self.steps.retain(|step| !step.rows.is_empty());
        for row in self.answers.iter_mut().flat_map(|answer| &mut answer.rows) {
            row.record = row.record.and_then(|record| now.get(&record).copied());
            row.late.retain(|_, link| renumber(&mut link.record));
        }
        let mut is_sound = self.records.iter_mut().flat_map(|record| record.links.values_mut()).all(relink);
        for row in self.steps.iter_mut().flat_map(|step| &mut step.rows) {
            row.old.retain(|_, value| relink(value));
            is_sound &= row.values.values_mut().all(relink);
        }
        if is_sound {
            Ok(())
        } else {
            Err(Code::SqlNotAllowed.error("a row points at a new row that the change doesn't leave in place"))
        }
    }

    /// The columns that any step sets in each record.
    pub fn set_columns(&self) -> Vec<Vec<&str>> {
        let mut set = vec![Vec::new(); self.records.len()];
        for row in self.steps.iter().flat_map(|step| &step.rows) {
            set[row.record].extend(row.values.keys().map(String::as_str));
        }
        set
    }
}
