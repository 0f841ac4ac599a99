//! The inbox's sessions. The browser has a key, and the store has the person's tokens, encrypted under it.

mod key;

use std::time::Duration;

use countersign_proto::{from_status, internal};
use countersign_types::{Code, Error, Result};
pub use key::SessionKey;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use crate::sign_in::Renewal;
use crate::{Gateway, Shared};

/// How long a request whose token has expired waits for the one that is renewing it.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Credentials {
    Token(String),
    Session(SessionKey),
}

impl Credentials {
    /// The cookies of 0.1.0 hold the token itself.
    pub fn of_cookie(value: String) -> Self {
        SessionKey::parse(&value).map_or(Self::Token(value), Self::Session)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub person: String,
    pub refresh: Option<String>,
}

impl Tokens {
    /// The claims as they stand. The services verify them.
    pub fn claims(&self) -> Value {
        jsonwebtoken::dangerous::insecure_decode(&self.person).map(|token| token.claims).unwrap_or_default()
    }

    fn seconds_left(&self) -> u32 {
        let expiry = self.claims()["exp"].as_f64().unwrap_or_default() as u64;
        expiry.saturating_sub(jsonwebtoken::get_current_timestamp()).try_into().unwrap_or(u32::MAX)
    }
}

fn ended() -> Error {
    Code::Unauthenticated.error("the session has ended; sign in again")
}

fn provider_is_down() -> Error {
    Code::Unavailable.error("the session can't be renewed, as the identity provider doesn't answer")
}

impl Gateway {
    /// It is refused unless the execution service accepts the token as a person's.
    pub async fn save_session(&self, key: &SessionKey, tokens: &Tokens, is_renewal: bool) -> Result<()> {
        let mut request = tonic::Request::new(internal::SaveSessionRequest {
            id: key.id(),
            sealed: key.seal(tokens)?,
            token_seconds: tokens.seconds_left(),
            is_renewable: tokens.refresh.is_some(),
            is_renewal,
        });
        let header = format!("Bearer {}", tokens.person).parse();
        request.metadata_mut().insert("authorization", header.map_err(|error| Code::Unauthenticated.error(error))?);
        self.internal.clone().save_session(request).await.map(drop).map_err(|status| from_status(&status))
    }

    pub async fn end_session(&self, key: &SessionKey) -> Result<()> {
        let request = internal::EndSessionRequest { id: key.id() };
        self.internal.clone().end_session(request).await.map(drop).map_err(|status| from_status(&status))
    }

    /// The token to call the services with, as of now.
    pub async fn token(self: &Shared, credentials: &Credentials) -> Result<String> {
        let key = match credentials {
            Credentials::Token(token) => return Ok(token.clone()),
            Credentials::Session(key) => key,
        };
        let deadline = Instant::now() + PATIENCE;
        loop {
            let opened = self.internal.clone().open_session(internal::OpenSessionRequest { id: key.id() }).await;
            let opened = opened.map_err(|status| from_status(&status))?.into_inner();
            let tokens = opened.sealed.and_then(|sealed| key.open(sealed)).ok_or_else(ended)?;
            if opened.should_renew {
                // In a task of its own, since a refresh token that was used up must be replaced even if the caller leaves.
                let (gateway, key, old) = (self.clone(), key.clone(), tokens.clone());
                tokio::spawn(async move {
                    if let Err(error) = gateway.renew(&key, old).await {
                        tracing::warn!(%error, "a session was not renewed");
                    }
                });
            }
            if tokens.seconds_left() > 0 || tokens.refresh.is_none() {
                return Ok(tokens.person);
            }
            if Instant::now() > deadline {
                return Err(provider_is_down());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// The old refresh token may be used up, so the new one waits for a store that is down.
    async fn save_renewed(&self, key: &SessionKey, new: &Tokens) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.save_session(key, new, true).await {
                Err(error) if error.code == Code::Unavailable && Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                saved => return saved,
            }
        }
    }

    async fn renew(&self, key: &SessionKey, old: Tokens) -> anyhow::Result<()> {
        let refusal = match self.refresh(&old).await? {
            Renewal::Refused(why) => why,
            Renewal::Renewed(new) => match self.save_renewed(key, &new).await {
                Err(refusal) if refusal.code.http_status() < 500 => refusal.to_string(),
                saved => return Ok(saved?),
            },
        };
        self.end_session(key).await?;
        anyhow::bail!("it has ended, since {refusal}")
    }
}
