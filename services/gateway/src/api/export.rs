//! The audit export, streamed a page at a time.

use std::collections::HashSet;

use axum::body::Body;
use axum::extract::RawQuery;
use axum::http::header;
use axum::response::IntoResponse;
use countersign_client::Client;
use countersign_domain::bindings;
use countersign_types::{Action, HistoryEntry, Result, Search, Status};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use super::search::search_in;
use super::{ApiResult, Query, Services, csv};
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
#[into_params(parameter_in = Query)]
struct Export {
    format: Format,
}

/// Every page of a search.
struct Pages {
    services: Services,
    /// The next is the last.
    searches: Vec<Search>,
    seen_under_way: HashSet<Uuid>,
}

impl Pages {
    /// An action moves to the front when it ends. Those under way are read first, so that none slips past.
    fn new(services: Services, mut search: Search) -> Self {
        (search.page_size, search.page_token) = (Some(200), None);
        let narrowed = |status, past| {
            let mut narrowed = search.clone();
            (narrowed.status, narrowed.past) = (status, past);
            narrowed
        };
        let searches = match search.status {
            Some(_) => vec![search.clone()],
            None => vec![
                narrowed(None, Some(true)),
                narrowed(Some(Status::Executing), None),
                narrowed(Some(Status::Pending), search.past),
            ],
        };
        Self { services, searches, seen_under_way: HashSet::new() }
    }

    async fn next(mut self) -> Result<Option<((Client, Vec<Action>), Self)>> {
        let Some(mut search) = self.searches.pop() else { return Ok(None) };
        self.services = self.services.renewed().await?;
        let mut page = self.services.execution.search(search.clone()).await?;
        search.page_token = page.next_page_token;
        self.searches.extend(search.page_token.is_some().then_some(search));
        page.actions.retain(|action| match action.status.has_ended() {
            true => !self.seen_under_way.contains(&action.id),
            false => self.seen_under_way.insert(action.id),
        });
        Ok(Some(((self.services.execution.clone(), page.actions), self)))
    }
}

/// Export what a search finds: the actions under way, then the others by their ending. A failure midway breaks the transfer off, so a short file can't pass for a whole one.
#[utoipa::path(get, path = "/api/ai/export", params(Export, Search), responses((status = 200, description = "The file.", content((String = "application/jsonl"), (String = "text/csv")))))]
async fn export(
    services: Services,
    Query(Export { format }): Query<Export>,
    query: RawQuery,
) -> ApiResult<impl IntoResponse> {
    let mut pages = Box::pin(stream::try_unfold(Pages::new(services, search_in(query, &["format"])?), Pages::next));
    // Before the file begins, so that a refusal can still be an HTTP status.
    let first = pages.try_next().await?;
    let pages = stream::iter(first.map(Ok)).chain(pages).err_into::<anyhow::Error>();
    let pages = pages.map_ok(move |(client, actions)| chunks(client, format, actions));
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
    let with_history = move |action: Action| {
        let client = client.clone();
        async move {
            let is_needed = matches!(format, Format::Jsonl) || !action.bindings.is_empty();
            let history = if is_needed { client.history(action.id).await? } else { Vec::new() };
            anyhow::Ok((as_it_ran(action, &history), history))
        }
    };
    let actions = stream::iter(actions).map(with_history).buffered(8);
    match format {
        Format::Jsonl => actions.map_ok(|(action, history)| json_line(&action, &history)).boxed(),
        Format::Csv => actions.map_ok(|(action, _)| stream::iter(csv::rows(action))).try_flatten().boxed(),
    }
}

/// With the keys that its new records got, and the values that its plan filled in.
fn as_it_ran(mut action: Action, history: &[HistoryEntry]) -> Action {
    if let Some(bound) = history.iter().rev().find_map(|entry| entry.detail["bound"].as_object()) {
        bindings::fill(&mut action.input, bound);
        bindings::fill_diffs(&mut action.records, &action.input);
    }
    for record in &mut action.records {
        if let Some(key) = action.new_record_ids.get(&record.record_id) {
            record.record_id.clone_from(key);
        }
    }
    if let [only] = action.records.as_slice() {
        (action.target_record_id, action.field_diff) = (Some(only.record_id.clone()), only.field_diff.clone());
    }
    action
}

fn json_line(action: &Action, history: &[HistoryEntry]) -> Vec<u8> {
    let mut line = json!(action);
    line["history"] = json!(history);
    format!("{line}\n").into_bytes()
}
