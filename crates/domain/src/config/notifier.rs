use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::Problem;
use crate::action::Proposal;
use crate::caller::{EVERY_TENANT, Features, Person};

/// Somewhere that people are told about actions.
#[derive(Debug)]
pub struct Notifier {
    pub destination: Destination,
    /// None for all.
    pub tenant: Option<String>,
    agents: Option<Vec<String>>,
    tools: Option<Vec<String>>,
    pub show: Show,
    /// Zero for no reminder.
    pub remind_before: Duration,
}

#[derive(Debug)]
pub enum Destination {
    Webhook { url_env: String, secret_env: String },
    Email { url_env: String, from: String, to: Vec<String> },
    Slack { token_env: String, channel: String, api_url: Url, buttons: Option<SlackButtons> },
}

#[derive(Debug)]
pub struct SlackButtons {
    pub signing_secret_env: String,
    /// By their ids in Slack.
    pub people: BTreeMap<String, Person>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Show {
    /// No value, key or label, and nobody's free text.
    #[default]
    Summary,
    Diff,
}

impl Notifier {
    pub fn covers(&self, proposal: &Proposal) -> bool {
        let lists = |names: &Option<Vec<String>>, name| names.as_ref().is_none_or(|names| names.contains(name));
        let requester = proposal.requester();
        self.tenant.as_ref().is_none_or(|tenant| *tenant == requester.tenant_id)
            && lists(&self.agents, &requester.agent_id)
            && proposal.actions().iter().any(|action| lists(&self.tools, &action.staged.tool_name))
    }

    pub fn buttons(&self) -> Option<&SlackButtons> {
        if let Destination::Slack { buttons, .. } = &self.destination { buttons.as_ref() } else { None }
    }

    /// The variables that it takes to send.
    pub fn variables(&self) -> Vec<&String> {
        match &self.destination {
            Destination::Webhook { url_env, secret_env } => vec![url_env, secret_env],
            Destination::Email { url_env, .. } => vec![url_env],
            Destination::Slack { token_env, .. } => vec![token_env],
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Webhook,
    Email,
    Slack,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NotifierEntry {
    kind: Kind,
    tenant: Option<String>,
    pub(super) agents: Option<Vec<String>>,
    pub(super) tools: Option<Vec<String>>,
    #[serde(default)]
    show: Show,
    remind_before_seconds: Option<u32>,
    url_env: Option<String>,
    secret_env: Option<String>,
    from: Option<String>,
    to: Option<Vec<String>>,
    token_env: Option<String>,
    channel: Option<String>,
    api_url: Option<Url>,
    signing_secret_env: Option<String>,
    people: Option<BTreeMap<String, PersonEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PersonEntry {
    user: String,
    features: Vec<String>,
    tenant: Option<String>,
    organization: Option<String>,
}

impl NotifierEntry {
    pub(super) fn check(self, name: &str) -> Result<Notifier, Problem> {
        let section = ["notifiers", name];
        let variable = |key, value| Problem::require_variable(section, key, value);
        let needs = |key, example| {
            Problem::new(&section, format!("this notifier needs {key}"), format!("write {key} = {example}"))
        };
        let text = |key, value: Option<String>, example| {
            value.filter(|text| !text.trim().is_empty()).ok_or_else(|| needs(key, example))
        };
        let tenant = text("tenant", self.tenant, r#""acme", or "*" for all tenants"#)?;
        let tenant = Some(tenant).filter(|tenant| tenant != EVERY_TENANT);
        for (key, names) in [("agents", &self.agents), ("tools", &self.tools)] {
            if names.as_ref().is_some_and(Vec::is_empty) {
                let message = format!("with no {key}, nothing would be sent");
                return Err(Problem::new(&["notifiers", name, key], message, "name some, or remove the key"));
            }
        }

        let keys = [
            ("url_env", self.url_env.is_some()),
            ("secret_env", self.secret_env.is_some()),
            ("from", self.from.is_some()),
            ("to", self.to.is_some()),
            ("token_env", self.token_env.is_some()),
            ("channel", self.channel.is_some()),
            ("api_url", self.api_url.is_some()),
            ("signing_secret_env", self.signing_secret_env.is_some()),
            ("people", self.people.is_some()),
        ];
        let destination = match self.kind {
            Kind::Webhook => {
                Problem::refuse_all_but(section, "a webhook", &keys, &["url_env", "secret_env"])?;
                Destination::Webhook {
                    url_env: variable("url_env", self.url_env)?,
                    secret_env: variable("secret_env", self.secret_env)?,
                }
            }
            Kind::Email => {
                Problem::refuse_all_but(section, "e-mail", &keys, &["url_env", "from", "to"])?;
                Destination::Email {
                    url_env: variable("url_env", self.url_env)?,
                    from: text("from", self.from, r#""gate@example.com""#)?,
                    to: self
                        .to
                        .filter(|to| !to.is_empty())
                        .ok_or_else(|| needs("to", r#"["approvers@example.com"]"#))?,
                }
            }
            Kind::Slack => {
                let own = ["token_env", "channel", "api_url", "signing_secret_env", "people"];
                Problem::refuse_all_but(section, "Slack", &keys, &own)?;
                let buttons = match self.people.filter(|people| !people.is_empty()) {
                    None if self.signing_secret_env.is_some() => {
                        let fix = format!("add [notifiers.{name}.people.<member id>], or remove the key");
                        let path = ["notifiers", name, "signing_secret_env"];
                        return Err(Problem::new(&path, "without people, nobody could use the buttons", fix));
                    }
                    None => None,
                    Some(_) if self.show != Show::Diff => {
                        let fix = r#"write show = "diff", or remove the people"#;
                        return Err(Problem::new(&section, "buttons appear only beside the diff", fix));
                    }
                    Some(people) => Some(SlackButtons {
                        signing_secret_env: variable("signing_secret_env", self.signing_secret_env)?,
                        people: (people.into_iter().map(|(id, entry)| entry.check(name, id, tenant.as_deref())))
                            .collect::<Result<_, _>>()?,
                    }),
                };
                let api_url = self.api_url.or_else(|| "https://slack.com/api".parse().ok());
                Destination::Slack {
                    token_env: variable("token_env", self.token_env)?,
                    channel: text("channel", self.channel, r#""C0123456789""#)?,
                    api_url: api_url.ok_or_else(|| needs("api_url", "the address of Slack's API"))?,
                    buttons,
                }
            }
        };
        let remind_before = Duration::from_secs(self.remind_before_seconds.unwrap_or(300).into());
        Ok(Notifier { destination, tenant, agents: self.agents, tools: self.tools, show: self.show, remind_before })
    }
}

impl PersonEntry {
    fn check(self, notifier: &str, slack_id: String, of_notifier: Option<&str>) -> Result<(String, Person), Problem> {
        let problem = |message, fix| Problem::new(&["notifiers", notifier, "people", &slack_id], message, fix);
        if !slack_id.starts_with(['U', 'W']) || !slack_id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
        {
            return Err(problem(
                "this is not a Slack member id",
                "copy the id, such as U012AB3CD, from the person's profile",
            ));
        }
        let tenant_id = match (self.tenant, of_notifier) {
            (Some(own), Some(other)) if own != other => {
                return Err(problem("this person's tenant is not the notifier's", "remove the person's tenant"));
            }
            (Some(own), _) => own,
            (None, Some(of_notifier)) => of_notifier.into(),
            (None, None) => return Err(problem("this person needs a tenant", r#"write tenant = "acme""#)),
        };
        let features = Features(self.features);
        Ok((slack_id, Person { tenant_id, organization_id: self.organization, user_id: self.user, features }))
    }
}
