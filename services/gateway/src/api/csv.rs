//! An action as CSV rows that are safe in a spreadsheet, one for each field's change.

use std::sync::Arc;

use countersign_types::{Action, FieldDiff, RecordChange};
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

pub const HEADER: &str = "actionId,batchId,createdAt,resolvedAt,status,organizationId,agentId,toolName,intent,requestedBy,\
                          approvedBy,resolvedBy,reason,recordId,recordLabel,recordError,field,before,after,\
                          entityType,beforeIsNull,afterIsNull";

pub fn rows(action: Action) -> impl Iterator<Item = anyhow::Result<Vec<u8>>> {
    let of_action = Arc::new(cells_of(&action));
    let Action { mut records, failed_records, input, .. } = action;
    if records.is_empty() {
        // Without a preview, the input is all there is to show.
        records.push(RecordChange {
            field_diff: vec![FieldDiff::new("(input)", Value::Null, input)],
            ..RecordChange::default()
        });
    }
    records.into_iter().flat_map(move |mut record| {
        let failed = failed_records.iter().find(|failed| failed.record_id == record.record_id);
        let code = failed.map(|failed| failed.error.code.clone()).unwrap_or_default();
        // These repeat on each of the record's rows, so a long one would multiply. JSON Lines has them whole.
        let of_record = [format!("{:.1000}", record.record_id), format!("{:.200}", record.label), code];
        if record.field_diff.is_empty() {
            record.field_diff.push(FieldDiff::default());
        }
        let (of_action, entity_type) = (of_action.clone(), format!("{:.200}", record.entity_type));
        record.field_diff.into_iter().map(move |diff| {
            let (before, after) = (plain(diff.before, diff.before_display), plain(diff.after, diff.after_display));
            // A spreadsheet shows null and empty text alike, however they are quoted.
            let [before_is_null, after_is_null] = [&before, &after].map(|cell| cell.is_none().to_string());
            let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
            let own = [diff.field, before, after, entity_type.clone(), before_is_null, after_is_null];
            row(of_action.iter().chain(&of_record).chain(&own))
        })
    })
}

fn cells_of(action: &Action) -> [String; 13] {
    let time = |at: OffsetDateTime| at.format(&Rfc3339).unwrap_or_default();
    let failure = action.failure().map(|failure| format!("{}: {}", failure.code, failure.message));
    [
        action.id.to_string(),
        action.batch_id.map(String::from).unwrap_or_default(),
        time(action.created_at),
        action.resolved_at.map(time).unwrap_or_default(),
        action.status.to_string(),
        action.organization_id.clone().unwrap_or_default(),
        action.agent_id.clone(),
        action.tool_name.clone(),
        action.intent.label.clone(),
        action.created_by_user_id.clone(),
        action.approvals.iter().map(|approval| approval.user_id.as_str()).collect::<Vec<_>>().join(" "),
        action.resolved_by_user_id.clone().unwrap_or_default(),
        action.cancel_reason.clone().or(failure).unwrap_or_default(),
    ]
}

fn row<'a>(cells: impl Iterator<Item = &'a String>) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    writer.write_record(cells.map(|cell| inert(cell)))?;
    Ok(writer.into_inner()?)
}

/// None for null. A null that has a display text stands for something else, such as a new row's key.
fn plain(value: Value, display: Option<String>) -> Option<String> {
    match value {
        Value::Null => display,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

/// A leading apostrophe keeps a spreadsheet from running the cell as a formula, or rounding a long number.
fn inert(cell: &str) -> String {
    const EXACT_DIGITS: usize = 15;
    let is_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_long_number = cell.parse::<f64>().is_ok() && cell.bytes().filter(u8::is_ascii_digit).count() > EXACT_DIGITS;
    if is_formula || is_long_number { format!("'{cell}") } else { cell.to_owned() }
}
