//! A group of records in one line.

use countersign_domain::config::Operation;
use countersign_types::{FieldDiff, IntentKind, RecordChange, RecordGroup};
use serde_json::Value;

use super::Draft;
use super::card::Group;
use crate::postgres::Fallible;
use crate::postgres::catalog::text_of;

const MAX_FIELDS: usize = 4;
const MAX_VALUE_CHARS: usize = 40;

impl Draft<'_> {
    pub(super) async fn summarize(&self, group: &Group, records: &[RecordChange]) -> Fallible<RecordGroup> {
        let (scoped, count) = (self.tables[group.table], records.len());
        let mut shown = RecordGroup::default();
        shown.statement = group.cause.statement;
        shown.table.clone_from(&scoped.table.grant.table);
        shown.record_count = count.try_into().unwrap_or(u32::MAX);
        shown.cascade_from = group.cause.parent.map(|parent| self.tables[parent].table.name.clone());
        shown.is_whole_table = group.operation != Operation::Insert && scoped.count(count + 1).await? == count;
        let (operation, verb) = match group.operation {
            Operation::Insert => (IntentKind::Create, "inserted"),
            Operation::Delete => (IntentKind::Delete, "deleted"),
            Operation::Update | Operation::Select => (IntentKind::Update, "updated"),
        };
        let rows = match (shown.is_whole_table, count) {
            (true, 1) => "its only row".into(),
            (true, _) => format!("all {} rows", grouped(count)),
            (false, 1) => "1 row".into(),
            (false, _) => format!("{} rows", grouped(count)),
        };
        let cascade =
            shown.cascade_from.as_ref().map(|parent| format!(" by cascade from {parent}")).unwrap_or_default();
        let fields = if group.operation == Operation::Update { fields(records) } else { String::new() };
        (shown.operation, shown.summary) =
            (operation, format!("{}: {rows} {verb}{cascade}{fields}", scoped.table.name));
        Ok(shown)
    }
}

/// ", tier silver → gold, price"
fn fields(records: &[RecordChange]) -> String {
    let mut by_field = Vec::<Vec<&FieldDiff>>::new();
    for diff in records.iter().flat_map(|record| &record.field_diff) {
        match by_field.iter_mut().find(|diffs| diffs[0].field == diff.field) {
            Some(diffs) => diffs.push(diff),
            None => by_field.push(vec![diff]),
        }
    }
    let told = by_field.iter().take(MAX_FIELDS).map(|diffs| {
        let FieldDiff { field, before, after, before_display, after_display, .. } = diffs[0];
        let (from, to) = (short(before, before_display), short(after, after_display));
        let share = if diffs.len() < records.len() { format!(" in {}", grouped(diffs.len())) } else { String::new() };
        match (
            diffs.iter().all(|diff| diff.before == *before),
            diffs.iter().all(|diff| (&diff.after, &diff.after_display) == (after, after_display)),
        ) {
            (true, true) => format!(", {field} {from} → {to}{share}"),
            (false, true) => format!(", {field} → {to}{share}"),
            (_, false) => format!(", {field}{share}"),
        }
    });
    let more = by_field.len().checked_sub(MAX_FIELDS + 1).map(|more| format!(" and {} more", more + 1));
    told.chain(more).collect()
}

fn short(value: &Value, display: &Option<String>) -> String {
    let text = match (value, display) {
        (Value::Null, Some(display)) => display.clone(),
        (Value::Null, None) => "NULL".into(),
        // In quotes where the text alone could be taken for something else.
        (Value::String(text), _)
            if text.trim() != text || ["", "NULL"].contains(&text.as_str()) || text.contains([',', '→', '\n']) =>
        {
            value.to_string()
        }
        _ => text_of(value),
    };
    format!("{text:.MAX_VALUE_CHARS$}{}", if text.chars().count() > MAX_VALUE_CHARS { "…" } else { "" })
}

/// 4,044
fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
