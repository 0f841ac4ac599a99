//! The two ways into the inbox: OpenID Connect, and `countersign dev`'s one-time links.

mod link;
mod open_id;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use axum_extra::extract::CookieJar;
pub use link::write_link;
use serde_json::json;

use crate::api::ApiResult;
use crate::session::SESSION;
use crate::{Gateway, Shared};

pub fn routes() -> Router<Shared> {
    Router::new()
        .route(
            "/auth/methods",
            get(async |State(gateway): State<Shared>| Json(json!({"openId": gateway.config.sign_in.is_some()}))),
        )
        .route("/auth/login", get(open_id::begin))
        .route("/auth/callback", get(open_id::finish))
        .route("/auth/link", get(link::redeem))
        .route("/auth/logout", post(sign_out))
}

/// Why a sign-in failed. The inbox puts the name into words; the cause is for the log.
struct Failed {
    name: &'static str,
    cause: anyhow::Error,
}

fn failed<E: Into<anyhow::Error>>(name: &'static str) -> impl FnOnce(E) -> Failed {
    move |cause| Failed { name, cause: cause.into() }
}

impl IntoResponse for Failed {
    fn into_response(self) -> Response {
        tracing::warn!(reason = self.name, cause = ?format!("{:#}", self.cause), "a sign-in failed");
        Redirect::to(&format!("/?signInError={}", self.name)).into_response()
    }
}

impl Gateway {
    /// Starts a session, once the execution service has accepted the token as a person's.
    async fn admit(&self, jar: CookieJar, token: String, next: &str) -> Result<(CookieJar, Redirect), Failed> {
        // Browsers drop a larger cookie without a word.
        const MAX_TOKEN_BYTES: usize = 4000;
        if token.len() > MAX_TOKEN_BYTES {
            return Err(failed("token_rejected")(anyhow::anyhow!(
                "the token has {} bytes, too many for a cookie",
                token.len()
            )));
        }
        let accepted = async { self.execution.with_token(&token)?.who_am_i().await };
        accepted.await.map_err(failed("token_rejected"))?;
        Ok((jar.add(self.cookie(SESSION, token)), Redirect::to(self.own_page(next).as_str())))
    }

    /// `next` comes from a link that anyone can make, so it may only lead to this site.
    fn own_page(&self, next: &str) -> url::Url {
        let home = &self.settings.public_url;
        home.join(next).ok().filter(|page| page.origin() == home.origin()).unwrap_or_else(|| home.clone())
    }
}

async fn sign_out(
    State(gateway): State<Shared>,
    headers: HeaderMap,
    jar: CookieJar,
) -> ApiResult<(CookieJar, StatusCode)> {
    gateway.require_own_origin(&headers)?;
    Ok((jar.remove(gateway.cookie(SESSION, String::new())), StatusCode::NO_CONTENT))
}
