//! Streamable HTTP with no state, so that any replica can answer any request.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use countersign_types::{Code, Result};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;

use super::tools::Names;
use super::{DEFAULT_WAIT_SECONDS, McpServer, discovery, verbatim};
use crate::api::{ApiError, ApiResult, Query, RawBody, Services};
use crate::{Gateway, Shared};

const SESSION_ID: &str = "mcp-session-id";
/// Begins the session id of a client that can open links. That is all that a session has to remember.
const OPENS_LINKS: &str = "links-";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    wait_seconds: Option<u32>,
}

pub fn routes() -> Router<Shared> {
    let names = Names::default();
    let handle = async move |State(gateway): State<Shared>,
                             services: Result<Services, ApiError>,
                             Query(options),
                             parts,
                             RawBody(body)| {
        let answer =
            async { answer(&gateway, server(&gateway, services?, &options, &parts, names)?, parts, &body).await };
        discovery::with_challenge(&gateway, answer.await.into_response())
    };
    Router::new().route("/mcp", post(handle)).merge(discovery::routes())
}

fn server(
    gateway: &Gateway,
    services: Services,
    options: &Options,
    request: &Parts,
    names: Names,
) -> Result<McpServer> {
    require_known_origin(gateway, &request.headers)?;
    Ok(McpServer {
        prepare: services.prepare,
        execution: services.execution,
        names,
        wait_seconds: options.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS),
        opens_links: request
            .headers
            .get(SESSION_ID)
            .is_some_and(|id| id.as_bytes().starts_with(OPENS_LINKS.as_bytes())),
        stopping: gateway.stopping.clone(),
    })
}

/// Stops a page that has had its name resolved to the gateway's address.
fn require_known_origin(gateway: &Gateway, headers: &HeaderMap) -> Result<()> {
    let mut known = gateway.config.http.allowed_origins.iter().chain([&gateway.settings.public_url]);
    match headers.get(header::ORIGIN) {
        Some(origin) if !known.any(|url| *origin == url.origin().ascii_serialization()) => {
            Err(Code::Forbidden.error("this origin is not in http.allowed_origins"))
        }
        _ => Ok(()),
    }
}

async fn answer(gateway: &Gateway, server: McpServer, mut request: Parts, body: &[u8]) -> ApiResult<Response> {
    server.require_agent().await?;
    let body = verbatim::wrap(body).into_owned();
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    // The answer to an offered link, for which nothing waits.
    if message.get("result").or(message.get("error")).is_some() {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let can_open_links =
        message["method"] == "initialize" && message["params"]["capabilities"]["elicitation"]["url"].is_object();

    request.headers.remove(SESSION_ID);
    request.headers.remove(header::CONTENT_LENGTH);
    // The origin is checked above, and every request needs a token, so the gateway may go by any host name.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(gateway.config.limits.request_bytes.saturating_mul(2));
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    let mut response = service.handle(Request::from_parts(request, Body::from(body))).await.map(Body::new);
    if can_open_links && let Ok(id) = HeaderValue::try_from(format!("{OPENS_LINKS}{}", uuid::Uuid::now_v7())) {
        response.headers_mut().insert(SESSION_ID, id);
    }
    Ok(response)
}
