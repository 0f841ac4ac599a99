//! The audit export, streamed a page at a time.

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use countersign_client::Client;
use countersign_types::{Action, ActionPage, ListFilter, Status};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Query, Services};
use super::{ApiResult, csv};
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
                Ok(Some((chunks(client, format, page.actions), (None, page.next_page_token))))
            }
        });
    let (content_type, extension, head) = match format {
        Format::Jsonl => ("application/jsonl", "jsonl", String::new()),
        // Without the byte order mark, Excel doesn't read the file as UTF-8.
        Format::Csv => ("text/csv; charset=utf-8", "csv", format!("\u{feff}{}\r\n", csv::HEADER)),
    };
    let headers = [
        (header::CONTENT_TYPE, content_type.to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"countersign-actions.{extension}\"")),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(head.into_bytes())]).chain(pages.try_flatten()))))
}

/// A line at a time in JSON, and a row at a time in CSV, which can be many times the size of its action.
fn chunks(client: Client, format: Format, actions: Vec<Action>) -> BoxStream<'static, anyhow::Result<Vec<u8>>> {
    let actions = stream::iter(actions);
    match format {
        Format::Jsonl => actions.map(move |action| json_line(client.clone(), action)).buffered(8).boxed(),
        Format::Csv => actions.flat_map(|action| stream::iter(csv::rows(action))).boxed(),
    }
}

async fn json_line(client: Client, action: Action) -> anyhow::Result<Vec<u8>> {
    let mut line = json!(action);
    line["history"] = json!(client.history(action.id).await?);
    Ok(format!("{line}\n").into_bytes())
}
