//! Tells a remote MCP client where to get a token (RFC 9728). The gate issues none itself.

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use countersign_domain::config::{CallerKind, Issuer};
use countersign_types::Code;
use serde_json::json;
use url::Url;

use crate::api::ApiResult;
use crate::{Gateway, Shared};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub fn routes() -> Router<Shared> {
    Router::new().route(METADATA, get(metadata)).route(&format!("{METADATA}/mcp"), get(metadata))
}

impl Gateway {
    /// The agent issuers that a client could look up.
    fn authorization_servers(&self) -> Vec<&Issuer> {
        let is_address = |name: &str| Url::parse(name).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        self.config.issuers.values().filter(|own| own.kind == CallerKind::Agent && is_address(&own.issuer)).collect()
    }

    fn public_address(&self, path: &str) -> String {
        format!("{}{path}", self.settings.public_url.as_str().trim_end_matches('/'))
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    texts.map(String::as_str).filter(|text| seen.insert(*text)).collect()
}

async fn metadata(State(gateway): State<Shared>) -> ApiResult<Response> {
    let servers = gateway.authorization_servers();
    if servers.is_empty() {
        return Err(Code::RouteNotFound.error("no agent issuer in the configuration is an OAuth server's URL").into());
    }
    let mut metadata = json!({
        "resource": gateway.public_address("/mcp"),
        "resource_name": "Countersign",
        "authorization_servers": distinct(servers.iter().map(|server| &server.issuer)),
        "bearer_methods_supported": ["header"],
    });
    let scopes = distinct(servers.iter().flat_map(|server| &server.scopes));
    if !scopes.is_empty() {
        metadata["scopes_supported"] = json!(scopes);
    }
    Ok(Json(metadata).into_response())
}

/// Points a 401 at the metadata.
pub fn with_challenge(gateway: &Gateway, mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED && !gateway.authorization_servers().is_empty() {
        let challenge = format!("Bearer resource_metadata=\"{}/mcp\"", gateway.public_address(METADATA));
        if let Ok(challenge) = HeaderValue::try_from(challenge) {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
    }
    response
}
