//! Who is calling, as a verified token says.

use countersign_types::{Code, Result};
use serde::{Deserialize, Serialize};

pub const VIEW: &str = "ai_assistant.view";
pub const AUDIT: &str = "ai_assistant.audit";
pub const MANAGE_SETTINGS: &str = "ai_assistant.settings.manage";
pub const OPERATE: &str = "countersign.operate";
/// As the tenant of a worker or a notifier.
pub const EVERY_TENANT: &str = "*";

/// A token's grants. One may end in `.*`, or be `*`.
#[derive(Debug, Clone, Default)]
pub struct Features(pub Vec<String>);

impl Features {
    pub fn has(&self, feature: &str) -> bool {
        self.0.iter().any(|grant| match grant.strip_suffix('*') {
            Some(prefix) if prefix.is_empty() || prefix.ends_with('.') => feature.starts_with(prefix),
            _ => grant == feature,
        })
    }

    pub fn first_missing<'a>(&self, required: &'a [String]) -> Option<&'a str> {
        required.iter().map(String::as_str).find(|feature| !self.has(feature))
    }
}

/// An agent and the user for whom it acts. Actions belong to this whole tuple.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester {
    pub tenant_id: String,
    pub organization_id: Option<String>,
    #[serde(rename = "created_by_user_id")]
    pub user_id: String,
    pub agent_id: String,
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub requester: Requester,
    pub features: Features,
}

#[derive(Debug, Clone)]
pub struct Person {
    pub tenant_id: String,
    /// Confines the person to one organization. Without it, their scope is the tenant.
    pub organization_id: Option<String>,
    pub user_id: String,
    pub features: Features,
}

impl Person {
    pub fn require(&self, feature: &str) -> Result<()> {
        if self.features.has(feature) {
            return Ok(());
        }
        Err(Code::Forbidden.error(format_args!("this needs the feature {feature}")))
    }

    /// The person as that agent's user.
    pub fn through(&self, agent_id: &str) -> Requester {
        let Self { tenant_id, organization_id, user_id, .. } = self.clone();
        Requester { tenant_id, organization_id, user_id, agent_id: agent_id.into() }
    }

    pub fn has_in_scope(&self, requester: &Requester) -> bool {
        self.tenant_id == requester.tenant_id
            && (self.organization_id.is_none() || self.organization_id == requester.organization_id)
    }
}

/// A process that finishes an agent's approved runtime actions, whichever user they are for.
#[derive(Debug, Clone)]
pub struct Worker {
    pub agent_id: String,
    /// None for all.
    pub tenant_id: Option<String>,
    /// None for all.
    pub organization_id: Option<String>,
}

/// Whoever holds a token. A worker is no [`Caller`], so only a handler that asks for one can meet it.
#[derive(Debug, Clone)]
pub enum Bearer {
    Caller(Caller),
    Worker(Worker),
}

impl Bearer {
    pub fn caller(self) -> Result<Caller> {
        match self {
            Self::Caller(caller) => Ok(caller),
            Self::Worker(_) => Err(Code::Forbidden.error("a worker's token can only run actions that are approved")),
        }
    }

    /// Whose share of a busy service its requests come out of.
    pub fn tenant_id(&self) -> &str {
        match self {
            Self::Caller(caller) => caller.tenant_id(),
            Self::Worker(worker) => worker.tenant_id.as_deref().unwrap_or(EVERY_TENANT),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Caller {
    Agent(Agent),
    Person(Person),
}

impl Caller {
    pub fn agent(self) -> Result<Agent> {
        match self {
            Self::Agent(agent) => Ok(agent),
            Self::Person(_) => Err(Code::Forbidden.error("this needs an agent's token")),
        }
    }

    pub fn person(self) -> Result<Person> {
        match self {
            Self::Person(person) => Ok(person),
            Self::Agent(_) => Err(Code::Forbidden.error("this needs a person's token")),
        }
    }

    pub fn person_with(self, feature: &str) -> Result<Person> {
        let person = self.person()?;
        person.require(feature)?;
        Ok(person)
    }

    /// Anyone who may look at actions at all.
    pub fn reader(self) -> Result<Self> {
        if let Self::Person(person) = &self
            && !person.features.has(AUDIT)
        {
            person.require(VIEW)?;
        }
        Ok(self)
    }

    pub fn policy_reader(self) -> Result<Person> {
        let person = self.person()?;
        if !person.features.has(MANAGE_SETTINGS) && !person.features.has(AUDIT) {
            person.require(VIEW)?;
        }
        Ok(person)
    }

    pub fn tenant_id(&self) -> &str {
        match self {
            Self::Agent(agent) => &agent.requester.tenant_id,
            Self::Person(person) => &person.tenant_id,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_whole_segments_only() {
        let has = |grant: &str, feature| Features(vec![grant.into()]).has(feature);
        assert!(has("*", "catalog.edit"));
        assert!(has("catalog.*", "catalog.prices.edit"));
        assert!(has("catalog.edit", "catalog.edit"));
        assert!(!has("catalog.*", "catalogue.edit"));
        assert!(!has("cat*", "catalog.edit"));
        assert!(!has("catalog", "catalog.edit"));
    }
}
