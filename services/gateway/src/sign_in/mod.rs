//! The two ways into the inbox: OpenID Connect, and `countersign dev`'s one-time links.

mod link;
mod open_id;
mod provider;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Json, Router};
use axum_extra::extract::CookieJar;
use countersign_types::Code;
pub use link::write_link;
pub use provider::Renewal;
use serde_json::json;
use url::Url;

use crate::api::ApiResult;
use crate::cookies::SESSION;
use crate::session::{SessionKey, Tokens};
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

impl Gateway {
    /// Starts a session, once the execution service has accepted the token as a person's.
    async fn admit(&self, tokens: &Tokens) -> Result<SessionKey, Failed> {
        let key = SessionKey::random().map_err(failed("gate_unavailable"))?;
        let Err(error) = self.save_session(&key, tokens, false).await else { return Ok(key) };
        let name = match error.code {
            Code::Forbidden => "no_access",
            code if code.http_status() >= 500 => "gate_unavailable",
            _ => "token_rejected",
        };
        Err(failed(name)(error))
    }

    /// Leads to the page that the person wanted, signed in or not.
    async fn conclude(
        &self,
        jar: CookieJar,
        next: &str,
        admitted: Result<SessionKey, Failed>,
    ) -> (CookieJar, Redirect) {
        let mut page = self.own_page(next);
        let jar = match admitted {
            Ok(key) => {
                // Its cookie is about to be replaced, and then nobody could sign it out.
                if let Some(earlier) = self.session_in(&jar) {
                    _ = self.end_session(&earlier).await;
                }
                jar.add(self.cookie(SESSION, key.to_cookie()))
            }
            Err(Failed { name, cause }) => {
                tracing::warn!(reason = name, cause = ?format!("{cause:#}"), "a sign-in failed");
                page.query_pairs_mut().append_pair("signInError", name);
                jar
            }
        };
        (jar, Redirect::to(page.as_str()))
    }

    fn session_in(&self, jar: &CookieJar) -> Option<SessionKey> {
        SessionKey::parse(&self.read_cookie(jar, SESSION)?)
    }

    /// `next` comes from a link that anyone can make, so it may only lead to this site.
    fn own_page(&self, next: &str) -> Url {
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
    if let Some(key) = gateway.session_in(&jar) {
        gateway.end_session(&key).await?;
    }
    Ok((jar.remove(gateway.cookie(SESSION, String::new())), StatusCode::NO_CONTENT))
}
