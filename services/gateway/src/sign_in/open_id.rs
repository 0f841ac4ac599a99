//! The authorization code flow with PKCE. The ID token becomes the person's token.

use std::time::Duration;

use anyhow::Context;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum_extra::extract::CookieJar;
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};

use super::{Failed, failed};
use crate::api::Query;
use crate::{Gateway, Shared};

const ATTEMPT: &str = "countersign_sign_in";

type Discovered =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// Waits in a cookie while the person is at their provider, which ties the answer to this browser.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    next: String,
}

#[derive(Deserialize)]
pub struct Begin {
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub struct Callback {
    code: Option<String>,
    state: Option<String>,
    error: Option<String>,
}

pub(super) async fn begin(
    State(gateway): State<Shared>,
    jar: CookieJar,
    Query(Begin { next }): Query<Begin>,
) -> Result<(CookieJar, Redirect), Failed> {
    let client = gateway.discover().await.map_err(failed("provider_unavailable"))?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let scopes = gateway.config.sign_in.iter().flat_map(|sign_in| &sign_in.scopes).cloned().map(Scope::new);
    let request =
        client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
    let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();

    let mut cookie = gateway.cookie(ATTEMPT, serde_json::json!(Attempt { state, nonce, verifier, next }).to_string());
    cookie.set_max_age(time::Duration::minutes(10));
    Ok((jar.add(cookie), Redirect::to(url.as_str())))
}

pub(super) async fn finish(
    State(gateway): State<Shared>,
    headers: HeaderMap,
    jar: CookieJar,
    Query(callback): Query<Callback>,
) -> Result<(CookieJar, Redirect), Failed> {
    let attempt = gateway.read_cookie(&headers, ATTEMPT).and_then(|text| serde_json::from_str::<Attempt>(&text).ok());
    let attempt = attempt.filter(|attempt| Some(attempt.state.secret()) == callback.state.as_ref());
    let Attempt { nonce, verifier, next, .. } =
        attempt.context("this browser began no such sign-in").map_err(failed("attempt_expired"))?;
    let code = callback.code.with_context(|| callback.error.unwrap_or_default()).map_err(failed("denied"))?;

    let id_token = async {
        let client = gateway.discover().await?;
        let tokens = client
            .exchange_code(AuthorizationCode::new(code))?
            .set_pkce_verifier(verifier)
            .request_async(&send)
            .await?;
        let id_token = tokens.id_token().context("the provider sent no ID token")?;
        id_token.claims(&client.id_token_verifier(), &nonce)?;
        anyhow::Ok(id_token.to_string())
    };
    let id_token = id_token.await.map_err(failed("provider_unavailable"))?;
    gateway.admit(jar.remove(gateway.cookie(ATTEMPT, String::new())), id_token, &next).await
}

impl Gateway {
    /// Asked anew for each sign-in, so rotated keys need no restart.
    async fn discover(&self) -> anyhow::Result<Discovered> {
        let sign_in = self.config.sign_in.as_ref().context("the configuration has no [sign_in]")?;
        let metadata = CoreProviderMetadata::discover_async(IssuerUrl::new(sign_in.issuer.clone())?, &send).await?;
        let secret = self.settings.sign_in_secret.clone().map(ClientSecret::new);
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(sign_in.client_id.clone()), secret);
        Ok(client.set_redirect_uri(RedirectUrl::from_url(self.settings.public_url.join("/auth/callback")?)))
    }
}

async fn send(request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(10))
        .build()?;
    let response = client.execute(request.try_into()?).await?;
    let mut answer = HttpResponse::default();
    *answer.status_mut() = response.status();
    *answer.headers_mut() = response.headers().clone();
    *answer.body_mut() = response.bytes().await?.into();
    Ok(answer)
}
