//! From a JWT to a caller. The kind of caller comes from the issuer entry, never from a claim.

use std::collections::BTreeMap;

use countersign_domain::caller::{Bearer, Caller};
use countersign_domain::config::{Issuer, IssuerKey, Problem};
use countersign_types::Result;
use jsonwebtoken::{Header, Validation};
use serde_json::Value;

use crate::claims::{bearer, claim, rejected};
use crate::issuer_keys::Keys;

const CLOCK_SKEW_SECONDS: u64 = 30;

/// By default it accepts no token.
#[derive(Default)]
pub struct Authenticator {
    issuers: Vec<(Issuer, Keys)>,
}

impl Authenticator {
    /// `variable` reads the environment.
    pub fn new(issuers: &BTreeMap<String, Issuer>, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        let secret_of =
            |issuer: &Issuer| if let IssuerKey::SecretEnv(name) = &issuer.key { variable(name) } else { None };
        let mut checked = Vec::new();
        for (name, issuer) in issuers {
            let path = ["issuers", name];
            let keys = Keys::new(&issuer.key, &variable).map_err(|message| {
                Problem::new(&path, message, "give the issuer a usable key; `openssl rand -hex 32` makes a secret")
            })?;
            if secret_of(issuer).is_some_and(|secret| {
                let mut apart = issuers.values().filter(|other| !other.kind.may_share_key_with(issuer.kind));
                apart.any(|other| secret_of(other).as_ref() == Some(&secret))
            }) {
                return Err(Problem::new(
                    &path,
                    "agents and people share a secret, so an agent could forge approvals",
                    "give them different secrets",
                ));
            }
            checked.push((issuer.clone(), keys));
        }
        Ok(Self { issuers: checked })
    }

    pub async fn caller(&self, token: &str) -> Result<Caller> {
        self.bearer(token).await?.caller()
    }

    pub async fn bearer(&self, token: &str) -> Result<Bearer> {
        // Unverified, and used only to choose the issuers to verify against.
        let peeked =
            jsonwebtoken::dangerous::insecure_decode::<Value>(token).map_err(|_| rejected("it is not a JWT"))?;
        let mut accepted: Option<(&Issuer, Value)> = None;
        let mut refusal = rejected("its issuer is not in the configuration");
        for (issuer, keys) in self.issuers.iter().filter(|(issuer, _)| peeked.claims["iss"] == issuer.issuer) {
            match verify(token, &peeked.header, issuer, keys).await {
                Ok(_) if accepted.as_ref().is_some_and(|(first, _)| first.kind != issuer.kind) => {
                    return Err(rejected("it is valid for more than one kind of caller"));
                }
                Ok(claims) => _ = accepted.get_or_insert((issuer, claims)),
                // Without this issuer's keys, nothing shows that the token isn't of its kind as well.
                Err(error) if error.code.is_transient() => return Err(error),
                Err(error) => refusal = error,
            }
        }
        let (issuer, claims) = accepted.ok_or(refusal)?;
        bearer(issuer, &claims)
    }
}

async fn verify(token: &str, header: &Header, issuer: &Issuer, keys: &Keys) -> Result<Value> {
    let mut refusal = rejected("its key is not one of the issuer's");
    for key in keys.matching(header.kid.as_deref()).await? {
        // The key decides the family of algorithms, so a public key is never taken for a secret.
        let mut validation = Validation::new_for_family(key.family());
        validation.set_audience(&[&issuer.audience]);
        validation.set_required_spec_claims(&["exp", "aud"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        match jsonwebtoken::decode::<Value>(token, &key, &validation) {
            Ok(verified) => {
                let client = claim(&verified.claims, &issuer.claims.client);
                let is_allowed = issuer.clients.is_empty() || issuer.clients.iter().any(|allowed| client == allowed);
                return if is_allowed { Ok(verified.claims) } else { Err(rejected("its client is not allowed")) };
            }
            Err(error) => refusal = rejected(error),
        }
    }
    Err(refusal)
}
