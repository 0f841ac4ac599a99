//! The audit export, streamed a page at a time.

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use countersign_client::Client;
use countersign_types::{Action, ActionPage, FieldDiff, ListFilter, RecordChange, Status};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use time::format_description::well_known::Rfc3339;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::ApiResult;
use super::extract::{Query, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(export))
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ExportFormat)]
pub enum Format {
    /// An action a line, each with its `history`.
    Jsonl,
    /// A field's change a row.
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Export {
    format: Format,
    status: Option<Status>,
    /// Only actions that have left `pending`.
    past: Option<bool>,
    agent_id: Option<String>,
    tool_name: Option<String>,
    conversation_id: Option<String>,
}

/// Export the actions that the caller may see, newest first. A failure midway breaks the transfer off, so a short file can't pass for a whole one.
#[utoipa::path(get, path = "/api/ai/export", params(Export), responses((status = 200, description = "The file.", content((String = "application/jsonl"), (String = "text/csv")))))]
async fn export(services: Services, Query(export): Query<Export>) -> ApiResult<impl IntoResponse> {
    let Export { format, status, past, agent_id, tool_name, conversation_id } = export;
    let filter =
        ListFilter { status, past, agent_id, tool_name, conversation_id, page_size: Some(200), page_token: None };
    let client = services.execution;
    let first = client.list(filter.clone()).await?;

    let pages =
        stream::try_unfold((Some(first), None), move |(ready, page_token): (Option<ActionPage>, Option<String>)| {
            let (client, filter) = (client.clone(), ListFilter { page_token, ..filter.clone() });
            async move {
                let page = match (ready, &filter.page_token) {
                    (Some(page), _) => page,
                    (None, Some(_)) => client.list(filter).await?,
                    (None, None) => return anyhow::Ok(None),
                };
                let bytes = match format {
                    Format::Jsonl => json_lines(&client, page.actions).await?,
                    Format::Csv => csv_rows(&page.actions)?,
                };
                Ok(Some((bytes, (None, page.next_page_token))))
            }
        });
    let (content_type, extension, head) = match format {
        Format::Jsonl => ("application/jsonl", "jsonl", String::new()),
        // Without the byte order mark, Excel doesn't read the file as UTF-8.
        Format::Csv => ("text/csv; charset=utf-8", "csv", format!("\u{feff}{CSV_HEADER}\r\n")),
    };
    let headers = [
        (header::CONTENT_TYPE, content_type.to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"countersign-actions.{extension}\"")),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(head.into_bytes())]).chain(pages))))
}

async fn json_lines(client: &Client, actions: Vec<Action>) -> anyhow::Result<Vec<u8>> {
    let lines = stream::iter(actions).map(|action| async move {
        let history = client.history(action.id).await?;
        let mut line = json!(action);
        line["history"] = json!(history);
        anyhow::Ok(format!("{line}\n").into_bytes())
    });
    lines.buffered(8).try_concat().await
}

const CSV_HEADER: &str = "actionId,batchId,createdAt,resolvedAt,status,organizationId,agentId,toolName,intent,requestedBy,\
                          approvedBy,resolvedBy,reason,recordId,recordLabel,recordError,field,before,after";

fn csv_rows(actions: &[Action]) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    for action in actions {
        let of_action = [
            action.id.to_string(),
            action.batch_id.map(String::from).unwrap_or_default(),
            action.created_at.format(&Rfc3339)?,
            action.resolved_at.map(|at| at.format(&Rfc3339)).transpose()?.unwrap_or_default(),
            action.status.to_string(),
            action.organization_id.clone().unwrap_or_default(),
            action.agent_id.clone(),
            action.tool_name.clone(),
            action.intent.label.clone(),
            action.created_by_user_id.clone(),
            action.approvals.iter().map(|approval| approval.user_id.as_str()).collect::<Vec<_>>().join(" "),
            action.resolved_by_user_id.clone().unwrap_or_default(),
            action
                .cancel_reason
                .clone()
                .or_else(|| action.failure().map(|failure| format!("{}: {}", failure.code, failure.message)))
                .unwrap_or_default(),
        ];
        // Without a preview, the input is all there is to show.
        let whole_input = [RecordChange {
            field_diff: vec![FieldDiff::new("(input)", Value::Null, action.input.clone())],
            ..RecordChange::default()
        }];
        let no_fields = [FieldDiff::default()];
        for record in if action.records.is_empty() { &whole_input[..] } else { &action.records } {
            let failed = action.failed_records.iter().find(|failed| failed.record_id == record.record_id);
            let of_record = [
                record.record_id.clone(),
                record.label.clone(),
                failed.map(|failed| failed.error.code.clone()).unwrap_or_default(),
            ];
            for diff in if record.field_diff.is_empty() { &no_fields[..] } else { &record.field_diff } {
                let of_field = [diff.field.clone(), plain(&diff.before), plain(&diff.after)];
                writer.write_record(of_action.iter().chain(&of_record).chain(&of_field).map(|cell| inert(cell)))?;
            }
        }
    }
    Ok(writer.into_inner()?)
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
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
