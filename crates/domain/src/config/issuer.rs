use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

use super::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CallerKind {
    Agent,
    Person,
}

/// A source of tokens. All of its tokens are of its kind, whatever they claim.
#[derive(Debug, Clone)]
pub struct Issuer {
    pub kind: CallerKind,
    pub issuer: String,
    pub audience: String,
    /// If not empty, the token's client must be one of these.
    pub clients: Vec<String>,
    pub key: IssuerKey,
    pub claims: ClaimPaths,
}

#[derive(Debug, Clone, PartialEq)]
pub enum IssuerKey {
    JwksUrl(Url),
    PublicKey(String),
    SecretEnv(String),
}

/// Where a token keeps each claim: a top-level name, or a JSON Pointer.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ClaimPaths {
    pub user: String,
    pub tenant: String,
    pub organization: String,
    pub agent: String,
    pub features: String,
    pub client: String,
}

impl Default for ClaimPaths {
    fn default() -> Self {
        Self {
            user: "sub".into(),
            tenant: "tenant".into(),
            organization: "org".into(),
            agent: "agent".into(),
            features: "features".into(),
            client: "azp".into(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IssuerEntry {
    kind: CallerKind,
    issuer: String,
    audience: String,
    #[serde(default)]
    clients: Vec<String>,
    jwks_url: Option<Url>,
    public_key: Option<String>,
    secret_env: Option<String>,
    #[serde(default)]
    claims: ClaimPaths,
}

impl IssuerEntry {
    pub(super) fn check(self, name: &str) -> Result<Issuer, Problem> {
        let key = match (self.jwks_url, self.public_key, self.secret_env) {
            (Some(url), None, None) => IssuerKey::JwksUrl(url),
            (None, Some(pem), None) => IssuerKey::PublicKey(pem.trim().to_owned()),
            (None, None, Some(variable)) => IssuerKey::SecretEnv(variable),
            _ => {
                let fix = "set exactly one of jwks_url, public_key and secret_env";
                return Err(Problem::new(&["issuers", name], "an issuer needs one source of keys", fix));
            }
        };
        let Self { kind, issuer, audience, clients, claims, .. } = self;
        Ok(Issuer { kind, issuer, audience, clients, key, claims })
    }
}

/// Finds person issuers whose tokens an agent's runtime could obtain or forge.
pub(super) fn confusable(issuers: &BTreeMap<String, Issuer>) -> Vec<Problem> {
    let of_kind = |kind| issuers.iter().filter(move |(_, issuer)| issuer.kind == kind);
    let mut problems = Vec::new();
    for (person_name, person) in of_kind(CallerKind::Person) {
        for (agent_name, agent) in of_kind(CallerKind::Agent) {
            let path = ["issuers", person_name];
            let clients_differ = !person.clients.is_empty()
                && !agent.clients.is_empty()
                && !person.clients.iter().any(|client| agent.clients.contains(client));
            // One identity provider may serve both kinds, since nobody else holds its keys.
            if person.key == agent.key && !matches!(person.key, IssuerKey::JwksUrl(_)) {
                let message =
                    format!("this key also serves the agent issuer {agent_name:?}, so an agent could forge approvals");
                problems.push(Problem::new(&path, message, "give people and agents different keys"));
            } else if person.issuer == agent.issuer && person.audience == agent.audience && !clients_differ {
                let message = format!("a token could match both this issuer and the agent issuer {agent_name:?}");
                problems.push(Problem::new(
                    &path,
                    message,
                    "give them different audiences, or clients with none in common",
                ));
            }
        }
    }
    problems
}
