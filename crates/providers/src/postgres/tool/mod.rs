//! Table tools: one operation on one table, with a schema from the catalog.

mod input;
mod preview;
mod schema;
mod select;

use countersign_connect::{Params, Session};
use countersign_domain::config::Operation;
use countersign_types::{IntentKind, RecordChange, Result, ToolDescription};
pub use preview::preview;
pub use schema::object;
pub use select::page;
use serde_json::{Value, json};

use super::Fallible;
use super::catalog::{Column, Kind, list};
use super::encoding::{Values, encoded, named, shown_array};
use super::table::{Checker, Scoped, Table};
use super::write::{Plan, Planned, Step, StepRow};

pub fn check(table: &Table, checker: &mut Checker) {
    for name in table.grant.update.iter().filter(|name| table.relation.key.contains(name)) {
        let message = format!("{name:?} is part of the key, which an update can't change");
        checker.report(&["columns", name], message, "remove it from columns");
    }
}

pub async fn describe(db: &Session, table: &Table, operation: Operation, max_rows: usize) -> Fallible<ToolDescription> {
    let Table { relation, roles, .. } = table;
    // A trigger may wait for a default in order to replace it, which would then be a mismatch.
    let shows_defaults = operation == Operation::Insert && !relation.edits_rows_on(operation);
    let defaults = if shows_defaults { constant_defaults(db, &roles.exposed).await? } else { Values::new() };
    Ok(ToolDescription {
        description: schema::description(table, operation),
        input_schema: match operation {
            Operation::Select => select::schema(table, max_rows),
            _ => schema::of_write(table, operation, &defaults),
        },
        intent: match operation {
            Operation::Insert => IntentKind::Create,
            Operation::Delete => IntentKind::Delete,
            Operation::Update | Operation::Select => IntentKind::Update,
        },
        keeps_receipts: true,
        skips_records: true,
        revision: table.revision(),
    })
}

/// These become the input schema's defaults, so the card shows them and the insert writes what was shown.
async fn constant_defaults(db: &Session, exposed: &[Column]) -> Fallible<Values> {
    let columns = || exposed.iter().filter(|column| column.has_constant_default);
    let default = |column: &Column| {
        column.named(&format!("({})::{}", column.default.as_deref().unwrap_or("NULL"), column.declared_type))
    };
    let sql = encoded(&format!("SELECT {}", list(columns(), default)), &shown_array(columns()));
    let values = named(columns(), db.row(&sql, &Params::default()).await?.text(0)?)?;
    let exact = columns().zip(values).filter(|(column, (_, value))| column.shows_exactly(value));
    let shown = exact.map(|(column, (name, value))| (name, column.to_card(&value)));
    // A document that is JSON's null would come back as SQL's.
    Ok(shown.filter(|(_, value)| !value.is_null()).collect())
}

/// The rows to write for these records of a card. What is written is the diff that was shown, not the input.
pub async fn plan<'a>(
    scoped: Scoped<'_>,
    operation: Operation,
    records: impl IntoIterator<Item = &'a RecordChange>,
) -> Fallible<Plan> {
    let (table, mut planned, mut rows) = (scoped.table, Vec::new(), Vec::new());
    for (index, record) in records.into_iter().enumerate() {
        let key = (operation != Operation::Insert).then(|| table.key_of(&record.record_id));
        let mut one = Planned {
            id: record.record_id.clone(),
            key,
            is_deleted: operation == Operation::Delete,
            ..Planned::default()
        };
        one.show(table, record);
        // A bound value was never previewed, and 0.1.0 showed a geometry as hex.
        let has_geometry = table.relation.shape(&one.after).iter().any(|column| column.kind() == Kind::Geometry);
        if has_geometry || record.field_diff.iter().any(|diff| diff.bound_at.is_some()) {
            let stored = scoped.cast(vec![one.after.clone()]).await?.pop();
            one.after.extend(stored.unwrap_or_default());
        }
        rows.push(StepRow { record: index, values: one.after.clone(), ..StepRow::default() });
        planned.push(one);
    }
    Ok(Plan { records: planned, steps: vec![Step { table: 0, operation, is_cascade: false, rows }], ..Plan::default() })
}

/// The input that puts updated records back as they were.
pub fn inverse<'a>(table: &Table, records: impl Iterator<Item = &'a RecordChange>) -> Result<Value> {
    let entry = |record: &RecordChange| {
        let patch: Values = record.field_diff.iter().map(|diff| (diff.field.clone(), diff.before.clone())).collect();
        json!({"id": table.id_value(&table.key_of(&record.record_id)), "patch": patch})
    };
    let mut entries: Vec<_> = records.map(entry).collect();
    Ok(if entries.len() == 1 { entries.swap_remove(0) } else { json!({"records": entries}) })
}
