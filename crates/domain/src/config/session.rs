//! The settings that a Postgres provider makes for each transaction, so that policies and triggers see who acts.

use countersign_types::{Code, Result};
use serde_json::Value;

use super::{Problem, suggestion};
use crate::caller::Requester;
use crate::ids::ActionId;

const PLACEHOLDERS: [&str; 5] = ["tenant", "organization", "user", "approver", "action"];

/// The gate depends on these, or sets them itself.
const RESERVED: [&str; 7] = [
    "client_encoding",
    "session_authorization",
    "standard_conforming_strings",
    "statement_timeout",
    "transaction_deferrable",
    "transaction_isolation",
    "transaction_read_only",
];

pub struct Actor<'a> {
    pub requester: &'a Requester,
    /// The action, and the person whose approval let it run.
    pub write: Option<(ActionId, &'a str)>,
}

/// Names and templates. The role is last, since it may lack the right to set the others.
#[derive(Debug, Clone, Default)]
pub struct SessionSettings(Vec<(String, String)>);

impl SessionSettings {
    pub(super) fn check(provider: &str, table: toml::Table) -> Result<Self, Problem> {
        let mut settings = Vec::new();
        flatten("", table, &mut settings);
        settings.sort_by_key(|(name, _)| name == "role");
        let checked = settings.into_iter().map(|(name, value)| {
            let problem =
                |message, fix: String| Problem::new(&["providers", provider, "settings", &name], message, fix);
            let template = match value {
                toml::Value::String(text) => text,
                toml::Value::Array(_) => {
                    return Err(problem(format!("{name} is a list"), "write it as one string".into()));
                }
                scalar => scalar.to_string(),
            };
            if RESERVED.contains(&name.as_str()) {
                return Err(problem(format!("the gate sets {name} itself"), "remove it".into()));
            }
            if let Some(wrong) = placeholders(&template).find(|word| !PLACEHOLDERS.contains(word)) {
                let fix = suggestion(wrong, PLACEHOLDERS)
                    .unwrap_or_else(|| format!("use one of: {}", PLACEHOLDERS.join(", ")));
                return Err(problem(format!("{{{wrong}}} is no placeholder"), fix));
            }
            if name == "search_path" && is_personal(&template) {
                let message = "a tool's table can't depend on the caller".into();
                return Err(problem(message, "declare a provider for each schema".into()));
            }
            Ok((name.clone(), template))
        });
        checked.collect::<Result<_, _>>().map(Self)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    pub fn role_depends_on_caller(&self) -> bool {
        self.0.iter().any(|(name, template)| name == "role" && is_personal(template))
    }

    /// Without an actor, the settings that would name one are left out.
    pub fn values(&self, actor: Option<&Actor<'_>>) -> Result<Vec<(&str, String)>> {
        let known = self.0.iter().filter(|(_, template)| actor.is_some() || !is_personal(template));
        let values = known.map(|(name, template)| {
            let value = actor.map_or_else(|| template.clone(), |actor| actor.fill(template));
            // Postgres takes these to mean the URL's own role, which may bypass every policy.
            if name == "role" && ["", "none"].contains(&value.as_str()) {
                return Err(Code::Forbidden.error("the token names no database role"));
            }
            Ok((name.as_str(), value))
        });
        values.collect()
    }
}

impl Actor<'_> {
    fn value(&self, placeholder: &str) -> String {
        match (placeholder, self.write) {
            ("tenant", _) => self.requester.tenant_id.clone(),
            ("organization", _) => self.requester.organization_id.clone().unwrap_or_default(),
            ("user", _) => self.requester.user_id.clone(),
            ("approver", Some((_, approver))) => approver.into(),
            ("action", Some((action, _))) => action.to_string(),
            _ => String::new(),
        }
    }

    /// In a JSON template, such as PostgREST's `request.jwt.claims`, a value stays inside its string.
    fn fill(&self, template: &str) -> String {
        let is_json = serde_json::from_str::<Value>(template).is_ok();
        let mut pieces = template.split('{');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |filled, piece| match placeholder(piece) {
            Some((word, rest)) if is_json => {
                let quoted = Value::from(self.value(word)).to_string();
                format!("{filled}{}{rest}", &quoted[1..quoted.len() - 1])
            }
            Some((word, rest)) => format!("{filled}{}{rest}", self.value(word)),
            None => format!("{filled}{{{piece}"),
        })
    }
}

/// The word and the rest, if what follows a `{` is a word and a `}`.
fn placeholder(piece: &str) -> Option<(&str, &str)> {
    piece
        .split_once('}')
        .filter(|(word, _)| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c == '_'))
}

fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|piece| Some(placeholder(piece)?.0))
}

fn is_personal(template: &str) -> bool {
    placeholders(template).next().is_some()
}

/// TOML reads `app.tenant_id` without quotes as a table within a table.
fn flatten(prefix: &str, table: toml::Table, settings: &mut Vec<(String, toml::Value)>) {
    for (name, value) in table {
        let name = format!("{prefix}{}", name.to_lowercase());
        match value {
            toml::Value::Table(inner) => flatten(&format!("{name}."), inner, settings),
            value => settings.push((name, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callers_name_stays_inside_its_place() {
        let table = r#"role = "{tenant}"
                       app.who = "{user}/{approver}"
                       claims = '{"sub": "{user}"}'"#;
        let settings = SessionSettings::check("db", table.parse().unwrap()).unwrap();
        let mut requester = Requester {
            tenant_id: "acme".into(),
            organization_id: None,
            user_id: r#"{tenant}","#.into(),
            agent_id: "a".into(),
        };
        let values = settings.values(Some(&Actor { requester: &requester, write: None })).unwrap();
        let expected = [("app.who", r#"{tenant}",/"#), ("claims", r#"{"sub": "{tenant}\","}"#), ("role", "acme")];
        assert_eq!(values, expected.map(|(name, value)| (name, value.to_owned())));

        requester.tenant_id = "none".into();
        assert!(settings.values(Some(&Actor { requester: &requester, write: None })).is_err());
    }
}
