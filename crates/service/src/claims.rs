//! From a token's claims to a caller.

use std::collections::BTreeMap;

use countersign_domain::caller::{Agent, Bearer, Caller, EVERY_TENANT, Features, Person, Requester, Worker};
use countersign_domain::config::{CallerKind, ClaimPaths, Issuer};
use countersign_domain::intake::check_id;
use countersign_types::{Code, Error, Result};
use serde_json::Value;

pub fn rejected(why: impl std::fmt::Display) -> Error {
    Code::Unauthenticated.error(format_args!("the token was not accepted: {why}"))
}

pub fn claim<'a>(claims: &'a Value, path: &str) -> &'a Value {
    if path.starts_with('/') { claims.pointer(path).unwrap_or(&Value::Null) } else { &claims[path] }
}

/// Nothing is verified, so it may decide whose turn it is, and never what is allowed.
pub fn claimed_tenant(issuers: &BTreeMap<String, Issuer>, token: &str) -> Option<String> {
    let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(token).ok()?.claims;
    let mut named = issuers.values().filter(|issuer| claims["iss"] == issuer.issuer);
    named.find_map(|issuer| Some(bearer(issuer, &claims).ok()?.tenant_id().to_owned()))
}

pub fn bearer(issuer: &Issuer, claims: &Value) -> Result<Bearer> {
    let optional = |path: &str| {
        let text = match claim(claims, path) {
            Value::Null => return Ok(None),
            Value::String(text) if text.is_empty() => return Ok(None),
            Value::String(text) => text.clone(),
            Value::Number(number) if !number.is_f64() => number.to_string(),
            _ => return Err(rejected(format_args!("the claim {path} is not text"))),
        };
        check_id(path, &text).map_err(|error| rejected(error.message))?;
        Ok(Some(text))
    };
    let required = |path: &str| optional(path)?.ok_or_else(|| rejected(format_args!("it has no claim {path}")));

    let paths = &issuer.claims;
    let no_tenant = || Code::TenantScopeMissing.error(format_args!("the token has no claim {}", paths.tenant));
    let tenant = || issuer.tenant.clone().map_or_else(|| optional(&paths.tenant)?.ok_or_else(no_tenant), Ok);
    let agent = || issuer.agent.clone().map_or_else(|| required(&paths.agent), Ok);
    let (organization_id, features) = (optional(&paths.organization)?, features(issuer, claims));
    Ok(match issuer.kind {
        CallerKind::Person => {
            let person = Person { user_id: required(&paths.user)?, tenant_id: tenant()?, organization_id, features };
            Bearer::Caller(Caller::Person(admit(issuer, claims, person)?))
        }
        CallerKind::Agent => {
            let requester = Requester {
                user_id: required(&paths.user)?,
                tenant_id: tenant()?,
                organization_id,
                agent_id: agent()?,
            };
            Bearer::Caller(Caller::Agent(Agent { requester, features }))
        }
        CallerKind::Worker => {
            let tenant_id = Some(tenant()?).filter(|tenant| tenant != EVERY_TENANT);
            Bearer::Worker(Worker { tenant_id, organization_id, agent_id: agent()? })
        }
    })
}

/// With those of the issuer's own map.
fn features(issuer: &Issuer, claims: &Value) -> Features {
    let paths = &issuer.claims;
    let mut grants = match claim(claims, &paths.features) {
        Value::String(scope) => scope.split_whitespace().collect(),
        other => texts(other),
    };
    if let Some(map) = &issuer.features {
        let email = verified_email(paths, claims);
        let domain = match &paths.domain {
            Some(path) => claim(claims, path).as_str(),
            None => email.and_then(|email| email.rsplit_once('@')).map(|(_, domain)| domain),
        };
        grants.extend(map.granted_to(email, domain, &texts(claim(claims, &paths.groups))));
    }
    Features(grants.into_iter().filter(|grant| check_id("feature", grant).is_ok()).map(Into::into).collect())
}

/// Some providers send a list of one as that one.
fn texts(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect()
}

fn verified_email<'a>(paths: &ClaimPaths, claims: &'a Value) -> Option<&'a str> {
    let verified = claim(claims, &paths.email_verified);
    // Cognito sends the flag as text.
    claim(claims, &paths.email).as_str().filter(|_| verified == true || verified == "true")
}

/// A provider that knows nothing of the gate signs in anyone who has an account there.
fn admit(issuer: &Issuer, claims: &Value, person: Person) -> Result<Person> {
    if issuer.tenant.is_none() && issuer.features.is_none() {
        return Ok(person);
    }
    if issuer.claims.user == issuer.claims.email && verified_email(&issuer.claims, claims).is_none() {
        return Err(Code::Forbidden.error("the account's e-mail address is not verified"));
    }
    if person.features.0.is_empty() {
        return Err(Code::Forbidden.error(format_args!("the account {:?} has been given no features", person.user_id)));
    }
    Ok(person)
}
