//! The keys that check one issuer's signatures.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use countersign_domain::config::{IssuerKey, MIN_SECRET_BYTES};
use countersign_types::{Code, Result};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use serde_json::Value;
use url::Url;

/// A key that the issuer withdraws stops working within this time.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids can't make the gate hammer the issuer.
const MIN_INTERVAL: Duration = Duration::from_secs(2);

pub enum Keys {
    Fixed(Arc<DecodingKey>),
    Published(Jwks),
}

pub struct Jwks {
    url: Url,
    http: reqwest::Client,
    known: RwLock<Option<(Instant, Vec<Published>)>>,
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

struct Published {
    id: Option<String>,
    key: Arc<DecodingKey>,
}

impl Keys {
    /// The error says what is wrong with the key.
    pub fn new(source: &IssuerKey, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let key = match source {
            IssuerKey::JwksUrl(url) => {
                let http = reqwest::Client::builder()
                    .timeout(Duration::from_secs(5))
                    .build()
                    .map_err(|error| error.to_string())?;
                return Ok(Self::Published(Jwks {
                    url: url.clone(),
                    http,
                    known: RwLock::default(),
                    last_attempt: Default::default(),
                }));
            }
            IssuerKey::PublicKey(pem) => {
                let pem = pem.as_bytes();
                let key = DecodingKey::from_rsa_pem(pem)
                    .or_else(|_| DecodingKey::from_ec_pem(pem))
                    .or_else(|_| DecodingKey::from_ed_pem(pem));
                key.map_err(|_| "public_key is not an RSA, EC or Ed25519 public key in PEM")?
            }
            IssuerKey::SecretEnv(name) => {
                let secret = variable(name).ok_or_else(|| format!("{name} is not set"))?;
                if secret.len() < MIN_SECRET_BYTES {
                    return Err(format!("{name} is shorter than {MIN_SECRET_BYTES} bytes"));
                }
                DecodingKey::from_secret(secret.as_bytes()).map_err(|error| error.to_string())?
            }
        };
        Ok(Self::Fixed(Arc::new(key)))
    }

    /// The keys that may have signed a token with this key id.
    pub async fn matching(&self, key_id: Option<&str>) -> Result<Vec<Arc<DecodingKey>>> {
        match self {
            Self::Fixed(key) => Ok(vec![key.clone()]),
            Self::Published(jwks) => jwks.matching(key_id).await,
        }
    }
}

impl Jwks {
    async fn matching(&self, key_id: Option<&str>) -> Result<Vec<Arc<DecodingKey>>> {
        if let Some(keys) = self.cached(key_id, MAX_AGE).filter(|keys| !keys.is_empty()) {
            return Ok(keys);
        }
        let stale = self.cached(key_id, Duration::MAX).filter(|keys| !keys.is_empty());
        let mut last_attempt = match (self.last_attempt.try_lock(), stale) {
            (Ok(free), _) => free,
            // Another request is fetching, and an issuer that hangs should delay only that one.
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => self.last_attempt.lock().await,
        };
        if last_attempt.is_none_or(|at| at.elapsed() >= MIN_INTERVAL) {
            match self.fetch().await {
                Ok(keys) => *self.known.write().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), keys)),
                Err(error) => tracing::warn!(url = %self.url, %error, "the issuer's keys can't be fetched"),
            }
            *last_attempt = Some(Instant::now());
        }
        // While the issuer is down, the keys that it last published still serve.
        self.cached(key_id, Duration::MAX)
            .ok_or_else(|| Code::Unavailable.error("the token's issuer can't be reached for its keys"))
    }

    fn cached(&self, key_id: Option<&str>, max_age: Duration) -> Option<Vec<Arc<DecodingKey>>> {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let (_, keys) = known.as_ref().filter(|(fetched_at, _)| fetched_at.elapsed() < max_age)?;
        Some(
            keys.iter()
                .filter(|key| key_id.is_none() || key.id.as_deref() == key_id)
                .map(|key| key.key.clone())
                .collect(),
        )
    }

    /// Skips keys of kinds that aren't for signatures, and shared secrets, which anyone could read there.
    async fn fetch(&self) -> reqwest::Result<Vec<Published>> {
        let set: Value = self.http.get(self.url.clone()).send().await?.error_for_status()?.json().await?;
        let usable = |key: &Value| {
            let jwk: Jwk = serde_json::from_value(key.clone()).ok()?;
            if matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_))
                || jwk.common.public_key_use == Some(PublicKeyUse::Encryption)
            {
                return None;
            }
            Some(Published { key: Arc::new(DecodingKey::from_jwk(&jwk).ok()?), id: jwk.common.key_id })
        };
        Ok(set["keys"].as_array().into_iter().flatten().filter_map(usable).collect())
    }
}
