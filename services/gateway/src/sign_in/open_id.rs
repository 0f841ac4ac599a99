//! The authorization code flow with PKCE. The ID token becomes the person's token.

use anyhow::Context;
use axum::extract::State;
use axum::response::Redirect;
use axum_extra::extract::CookieJar;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use oauth2::{CsrfToken, PkceCodeChallenge, PkceCodeVerifier};
use serde::Deserialize;

use super::{Failed, failed};
use crate::api::Query;
use crate::session::SessionKey;
use crate::{Gateway, Shared};

/// Some providers refuse a longer state.
const MAX_TARGET_BYTES: usize = 700;

/// Travels as the state, so that even a sign-in whose cookie has expired knows where it was going.
struct Attempt {
    /// Also the nonce.
    id: String,
    next: String,
}

impl Attempt {
    fn state(&self) -> CsrfToken {
        CsrfToken::new(format!("{}.{}", self.id, BASE64_URL_SAFE_NO_PAD.encode(&self.next)))
    }

    fn of_state(state: &str) -> Self {
        let (id, next) = state.split_once('.').unwrap_or_default();
        let next = BASE64_URL_SAFE_NO_PAD.decode(next).ok().and_then(|next| String::from_utf8(next).ok());
        Self { id: id.into(), next: next.unwrap_or_default() }
    }

    /// It holds the PKCE verifier, which ties the answer to this browser. Each tab's attempt has its own.
    fn cookie_name(&self) -> String {
        format!("countersign_sign_in_{}", self.id)
    }
}

#[derive(Deserialize)]
pub struct Begin {
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub struct Callback {
    code: Option<String>,
    #[serde(default)]
    state: String,
    error: Option<String>,
}

pub(super) async fn begin(
    State(gateway): State<Shared>,
    jar: CookieJar,
    Query(Begin { mut next }): Query<Begin>,
) -> (CookieJar, Redirect) {
    let provider = match gateway.provider().await {
        Ok(provider) => provider,
        Err(cause) => return gateway.conclude(jar, &next, Err(failed("provider_unavailable")(cause))).await,
    };
    if next.len() > MAX_TARGET_BYTES {
        next.truncate(next.find('?').filter(|path| *path <= MAX_TARGET_BYTES).unwrap_or(0));
    }
    let attempt = Attempt { id: CsrfToken::new_random().into_secret(), next };
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let mut cookie = gateway.cookie(&attempt.cookie_name(), verifier.into_secret());
    cookie.set_max_age(time::Duration::minutes(10));
    (jar.add(cookie), Redirect::to(provider.sign_in_page(attempt.state(), &attempt.id, challenge).as_str()))
}

pub(super) async fn finish(
    State(gateway): State<Shared>,
    mut jar: CookieJar,
    Query(callback): Query<Callback>,
) -> (CookieJar, Redirect) {
    let attempt = Attempt::of_state(&callback.state);
    let verifier = gateway.read_cookie(&jar, &attempt.cookie_name());
    if verifier.is_some() {
        jar = jar.remove(gateway.cookie(&attempt.cookie_name(), String::new()));
    }
    gateway.conclude(jar, &attempt.next, gateway.admit_by_code(&attempt, verifier, callback).await).await
}

impl Gateway {
    async fn admit_by_code(
        &self,
        attempt: &Attempt,
        verifier: Option<String>,
        callback: Callback,
    ) -> Result<SessionKey, Failed> {
        let verifier = verifier.context("this browser began no such sign-in").map_err(failed("attempt_expired"))?;
        let code = callback.code.with_context(|| callback.error.unwrap_or_default()).map_err(failed("denied"))?;
        let tokens = async { self.provider().await?.redeem(code, PkceCodeVerifier::new(verifier), &attempt.id).await };
        self.admit(&tokens.await.map_err(failed("provider_unavailable"))?).await
    }
}
