use std::collections::BTreeMap;
use std::iter::repeat;

use serde::Deserialize;
use url::Url;

use super::Problem;
use crate::intake::check_id;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CallerKind {
    Agent,
    Person,
    Worker,
}

impl CallerKind {
    /// Whoever has the agents' key can act for any user already, so workers may share it.
    pub fn may_share_key_with(self, other: Self) -> bool {
        (self == Self::Person) == (other == Self::Person)
    }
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
    /// The tenant of all its tokens, whatever they claim.
    pub tenant: Option<String>,
    /// The agent of all its tokens, whatever they claim.
    pub agent: Option<String>,
    /// What an MCP client is told to ask this issuer for.
    pub scopes: Vec<String>,
    pub features: Option<FeatureMap>,
}

/// Features for people whose tokens say only who they are.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct FeatureMap {
    emails: BTreeMap<String, Vec<String>>,
    domains: BTreeMap<String, Vec<String>>,
    groups: BTreeMap<String, Vec<String>>,
}

impl FeatureMap {
    pub fn granted_to(&self, email: Option<&str>, domain: Option<&str>, groups: &[&str]) -> Vec<&str> {
        // Only ASCII is folded: the Kelvin sign must not pass for a K.
        let is = |own: Option<&str>, name: &str| own.is_some_and(|own| own.eq_ignore_ascii_case(name));
        let entries = (self.emails.iter().filter(|(name, _)| is(email, name)))
            .chain(self.domains.iter().filter(|(name, _)| is(domain, name)))
            .chain(self.groups.iter().filter(|(name, _)| groups.contains(&name.as_str())));
        entries.flat_map(|(_, features)| features).map(String::as_str).collect()
    }

    fn check(&self, issuer: &str) -> Result<(), Problem> {
        let email = self.emails.keys().find(|email| !email.contains('@'));
        let domain = self.domains.keys().find(|domain| domain.contains(['@', '*']));
        let (key, wrong, fix) = match (email, domain) {
            (Some(email), _) => ("emails", email, r#"write a whole address, such as "name@example.com""#),
            (_, Some(domain)) => ("domains", domain, r#"write one domain alone, such as "example.com""#),
            _ => return Ok(()),
        };
        Err(Problem::new(&["issuers", issuer, "features", key, wrong], format!("{wrong:?} can never match"), fix))
    }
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
    pub email: String,
    pub email_verified: String,
    pub groups: String,
    /// Without it, the domain is that of the verified e-mail address.
    pub domain: Option<String>,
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
            email: "email".into(),
            email_verified: "email_verified".into(),
            groups: "groups".into(),
            domain: None,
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
    tenant: Option<String>,
    pub(super) agent: Option<String>,
    scopes: Option<Vec<String>>,
    features: Option<FeatureMap>,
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
        let Self { kind, issuer, audience, clients, claims, tenant, agent, scopes, features, .. } = self;
        let (whose, own): (_, &[_]) = match kind {
            CallerKind::Agent => ("an issuer of agents", &["agent", "scopes"]),
            CallerKind::Person => ("an issuer of people", &["features"]),
            CallerKind::Worker => ("an issuer of workers", &["agent"]),
        };
        let keys = [("features", features.is_some()), ("agent", agent.is_some()), ("scopes", scopes.is_some())];
        Problem::refuse_all_but(["issuers", name], whose, &keys, own)?;
        let scopes = scopes.unwrap_or_default();
        let is_scope =
            |scope: &String| !scope.is_empty() && scope.chars().all(|c| c.is_ascii_graphic() && !"\"\\".contains(c));
        if let Some(wrong) = scopes.iter().find(|scope| !is_scope(scope)) {
            let fix = r#"list each by itself, as in scopes = ["openid", "tools"]"#;
            return Err(Problem::new(&["issuers", name, "scopes", wrong], format!("{wrong:?} is not one scope"), fix));
        }
        features.as_ref().map(|features| features.check(name)).transpose()?;
        if let Some(Err(error)) = tenant.as_deref().map(|tenant| check_id("tenant", tenant)) {
            return Err(Problem::new(
                &["issuers", name, "tenant"],
                error.message,
                "name the tenant, or remove the key",
            ));
        }
        Ok(Issuer { kind, issuer, audience, clients, key, claims, tenant, agent, scopes, features })
    }
}

/// Finds issuers whose tokens a caller of a less trusted kind could obtain or forge.
pub(super) fn confusable(issuers: &BTreeMap<String, Issuer>) -> Vec<Problem> {
    use CallerKind::*;
    let of_kind = |kind| issuers.iter().filter(move |(_, issuer)| issuer.kind == kind);
    let mut problems = Vec::new();
    for (kind, lesser) in [(Person, Agent), (Person, Worker), (Worker, Agent)] {
        for ((name, own), (other_name, other)) in of_kind(kind).flat_map(|own| repeat(own).zip(of_kind(lesser))) {
            let (path, that) = (["issuers", name], format!("the {lesser} issuer {other_name:?}"));
            let clients_differ = !own.clients.is_empty()
                && !other.clients.is_empty()
                && !own.clients.iter().any(|client| other.clients.contains(client));
            // One identity provider may serve all kinds, since nobody else holds its keys.
            if own.key == other.key && !matches!(own.key, IssuerKey::JwksUrl(_)) && !kind.may_share_key_with(lesser) {
                let message = format!("this key also serves {that}, so an agent could forge approvals");
                problems.push(Problem::new(&path, message, "give people and agents different keys"));
            } else if own.issuer == other.issuer && own.audience == other.audience && !clients_differ {
                let fix = "give them different audiences, or clients with none in common";
                problems.push(Problem::new(&path, format!("a token could match both this issuer and {that}"), fix));
            }
        }
    }
    problems
}
