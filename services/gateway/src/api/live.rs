//! What a page needs in order to stay current.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use countersign_types::{Changes, Identity};
use futures::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Patience, Query};
use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(who_am_i)).routes(routes!(wait_for_changes)).routes(routes!(stream_changes))
}

/// Get the person as the gate reads their token.
#[utoipa::path(get, path = "/api/ai/me", responses((status = 200, description = "The person.", body = Identity)))]
async fn who_am_i(services: Services) -> ApiResult<Json<Identity>> {
    Ok(Json(services.execution.who_am_i().await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Since {
    /// From the last answer or event. Without one, the first answer only brings a cursor.
    cursor: Option<String>,
}

/// Wait until an action that the person may see has changed.
#[utoipa::path(get, path = "/api/ai/changes", params(Since, Patience), responses((status = 200, description = "What changed; perhaps nothing.", body = Changes)))]
async fn wait_for_changes(
    services: Services,
    Query(since): Query<Since>,
    Query(patience): Query<Patience>,
) -> ApiResult<Json<Changes>> {
    Ok(Json(services.execution.wait_for_changes(since.cursor.as_deref(), patience.time()).await?))
}

/// Follow changes as server-sent events.
///
/// Each event is named `changes`, has a `Changes` object as its data and the cursor as its id. The
/// first comes at once; after a reconnect with `Last-Event-ID`, it lists what was missed. The stream
/// ends when the token expires, or the session ends.
#[utoipa::path(get, path = "/api/ai/events", params(Since), responses((status = 200, description = "The stream.", content_type = "text/event-stream")))]
async fn stream_changes(
    State(gateway): State<Shared>,
    services: Services,
    headers: HeaderMap,
    Query(since): Query<Since>,
) -> ApiResult<impl IntoResponse> {
    let cursor = headers.get("last-event-id").and_then(|id| id.to_str().ok()).or(since.cursor.as_deref());
    // Before the stream begins, so that a refusal can still be an HTTP status.
    let first = services.execution.wait_for_changes(cursor, Duration::ZERO).await?;
    let later = stream::unfold((services, first.cursor.clone()), async |(services, cursor)| {
        let changes = services.execution.wait_for_changes(Some(&cursor), Duration::from_secs(25)).await.ok()?;
        let cursor = changes.cursor.clone();
        Some((changes, (services.renewed().await.ok()?, cursor)))
    });
    let events = stream::iter([first])
        .chain(later)
        .map(|changes| Event::default().event("changes").id(&changes.cursor).json_data(&changes));
    Ok(Sse::new(events.take_until(gateway.stopping.clone().cancelled_owned())).keep_alive(KeepAlive::default()))
}
