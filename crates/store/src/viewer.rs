use countersign_domain::approval::RuledCall;
use countersign_domain::caller::{AUDIT, Caller, Person};
use countersign_domain::config::Config;

/// Which actions a caller may see, in the terms that the queries filter by.
pub struct Viewer<'a> {
    pub(crate) tenant_id: &'a str,
    pub(crate) organization_id: Option<&'a str>,
    pub(crate) user_id: &'a str,
    /// An agent sees only what it staged itself.
    pub(crate) agent_id: Option<&'a str>,
    pub(crate) approval_features: Vec<&'a str>,
    /// The calls whose present approval rule the person meets.
    pub(crate) ruled_calls: Vec<RuledCall<'a>>,
    pub(crate) is_auditor: bool,
}

impl<'a> Viewer<'a> {
    pub fn new(caller: &'a Caller, config: &'a Config) -> Self {
        match caller {
            Caller::Person(person) => Self::person(person, config),
            Caller::Agent(agent) => Self {
                tenant_id: &agent.requester.tenant_id,
                organization_id: agent.requester.organization_id.as_deref(),
                user_id: &agent.requester.user_id,
                agent_id: Some(&agent.requester.agent_id),
                approval_features: Vec::new(),
                ruled_calls: Vec::new(),
                is_auditor: false,
            },
        }
    }

    pub(crate) fn person(person: &'a Person, config: &'a Config) -> Self {
        // Wildcards only expand over the configuration's features; exact grants also cover a rule since removed.
        let held = config.approval_features().filter(|feature| person.features.has(feature));
        let ruled = config.ruled_calls().into_iter();
        let met = ruled.filter(|(_, rule)| person.features.first_missing(&rule.features).is_none());
        Self {
            ruled_calls: met.map(|(call, _)| call).collect(),
            tenant_id: &person.tenant_id,
            organization_id: person.organization_id.as_deref(),
            user_id: &person.user_id,
            agent_id: None,
            approval_features: held.chain(person.features.0.iter().map(String::as_str)).collect(),
            is_auditor: person.features.has(AUDIT),
        }
    }

    /// A person without an organization sees those of all, and an agent without one those of none.
    pub(crate) fn sees_no_organization(&self) -> bool {
        self.agent_id.is_some() && self.organization_id.is_none()
    }
}
