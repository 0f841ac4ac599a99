//! The OpenID provider. Only the claims that a sign-in rests on are read, since providers bend the types of the others.

use anyhow::{Context, Result, ensure};
use countersign_domain::config::SignIn;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::session::Tokens;
use crate::{Gateway, outside_client};

/// Providers refuse a refresh token under many names, so any other error is taken as final.
const PASSING_ERRORS: [&str; 3] = ["temporarily_unavailable", "server_error", "too_many_requests"];

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: AuthUrl,
    token_endpoint: TokenUrl,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct IdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for IdToken {}

type Granted = StandardTokenResponse<IdToken, BasicTokenType>;
type Client<Endpoint> = oauth2::Client<
    BasicErrorResponse,
    Granted,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    Endpoint,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Endpoint,
>;

pub struct Provider<'a> {
    config: &'a SignIn,
    client: Client<EndpointSet>,
}

pub enum Renewal {
    Renewed(Tokens),
    /// For good, and why.
    Refused(String),
}

impl Gateway {
    /// Asked anew each time, so a change at the provider needs no restart.
    pub(super) async fn provider(&self) -> Result<Provider<'_>> {
        let config = self.config.sign_in.as_ref().context("the configuration has no [sign_in]")?;
        let url = format!("{}/.well-known/openid-configuration", config.issuer.trim_end_matches('/'));
        let metadata: Metadata = outside_client()?.get(url).send().await?.error_for_status()?.json().await?;
        ensure!(
            metadata.issuer == config.issuer,
            "the provider calls itself {:?}, unlike sign_in.issuer",
            metadata.issuer
        );
        let takes = |method: &str| metadata.token_endpoint_auth_methods_supported.iter().any(|own| own == method);
        let is_by_post = takes("client_secret_post") && !takes("client_secret_basic");
        let client = Client::<EndpointNotSet>::new(ClientId::new(config.client_id.clone()))
            .set_auth_type(if is_by_post { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_auth_uri(metadata.authorization_endpoint)
            .set_token_uri(metadata.token_endpoint)
            .set_redirect_uri(RedirectUrl::from_url(self.settings.public_url.join("/auth/callback")?));
        let secret = self.settings.sign_in_secret.clone().map(ClientSecret::new);
        Ok(Provider { config, client: secret.into_iter().fold(client, Client::set_client_secret) })
    }

    /// An error may pass.
    pub async fn refresh(&self, old: &Tokens) -> Result<Renewal> {
        let (provider, token) = (self.provider().await?, old.refresh.clone().context("it has no refresh token")?);
        let granted = match provider.client.exchange_refresh_token(&RefreshToken::new(token)).request_async(&send).await
        {
            Err(RequestTokenError::ServerResponse(answer)) if !PASSING_ERRORS.contains(&answer.error().as_ref()) => {
                return Ok(Renewal::Refused(format!("the provider answered {answer}")));
            }
            other => other?,
        };
        Ok(match provider.tokens_in(&granted) {
            Ok(new) if new.claims()["sub"] != old.claims()["sub"] => {
                Renewal::Refused("the new token is another's".into())
            }
            Ok(new) => Renewal::Renewed(Tokens { refresh: new.refresh.or(old.refresh.clone()), ..new }),
            // The session lasts as long as the token that it has.
            Err(cause) => {
                tracing::warn!(%cause, "a session can't be renewed");
                Renewal::Renewed(Tokens { refresh: None, ..old.clone() })
            }
        })
    }
}

impl Provider<'_> {
    pub fn sign_in_page(&self, state: CsrfToken, nonce: &str, challenge: PkceCodeChallenge) -> Url {
        let SignIn { scopes, parameters, .. } = self.config;
        let mut parameters = parameters.clone();
        // The standard has a provider ignore this scope unless it is to ask for consent.
        if scopes.iter().any(|scope| scope == "offline_access") {
            parameters.entry("prompt".into()).or_insert_with(|| "consent".into());
        }
        parameters.insert("nonce".into(), nonce.into());
        parameters.retain(|_, value| !value.is_empty());
        let scopes = ["openid"].into_iter().chain(scopes.iter().map(String::as_str).filter(|scope| *scope != "openid"));
        let request = self.client.authorize_url(|| state).add_scopes(scopes.map(|scope| Scope::new(scope.into())));
        let request =
            parameters.into_iter().fold(request, |request, (name, value)| request.add_extra_param(name, value));
        request.set_pkce_challenge(challenge).url().0
    }

    pub async fn redeem(&self, code: String, verifier: PkceCodeVerifier, nonce: &str) -> Result<Tokens> {
        let request = self.client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        let tokens = self.tokens_in(&request.request_async(&send).await?)?;
        ensure!(tokens.claims()["nonce"] == nonce, "the ID token is for another sign-in");
        Ok(tokens)
    }

    /// The token came straight from the provider, and the services check its signature and its expiry.
    fn tokens_in(&self, granted: &Granted) -> Result<Tokens> {
        let person = granted.extra_fields().id_token.clone().context("the provider sent no ID token")?;
        let tokens = Tokens { person, refresh: granted.refresh_token().map(|token| token.secret().clone()) };
        let (claims, client_id) = (tokens.claims(), &self.config.client_id);
        ensure!(claims["iss"] == self.config.issuer, "the ID token's issuer is {}", claims["iss"]);
        let mut audiences = claims["aud"].as_array().into_iter().flatten().chain([&claims["aud"]]);
        let is_ours = audiences.any(|one| one == client_id) && claims.get("azp").is_none_or(|party| party == client_id);
        ensure!(is_ours, "the ID token is for another client");
        Ok(tokens)
    }
}

async fn send(request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let response = outside_client()?.execute(request.try_into()?).await?;
    let mut answer = HttpResponse::default();
    *answer.status_mut() = response.status();
    *answer.headers_mut() = response.headers().clone();
    *answer.body_mut() = response.bytes().await?.into();
    Ok(answer)
}
