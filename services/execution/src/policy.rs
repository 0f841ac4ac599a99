//! A tenant's and an organization's overrides, which can only tighten.

use countersign_domain::caller::Person;
use countersign_domain::intake::note;
use countersign_domain::policy::effective;
use countersign_types::{AgentPolicy, Code, MutationPolicy, PolicyOverride, Result};

use crate::Execution;

impl Execution {
    pub async fn list_policies(&self, person: &Person) -> Result<Vec<AgentPolicy>> {
        let mut policies = Vec::new();
        for agent_id in self.gate.config.agents.keys() {
            policies.push(self.get_policy(person, agent_id).await?);
        }
        Ok(policies)
    }

    pub async fn get_policy(&self, person: &Person, agent_id: &str) -> Result<AgentPolicy> {
        let (inherited, own_override) = self.inherited_and_own(person, agent_id).await?;
        Ok(AgentPolicy {
            agent_id: agent_id.into(),
            code_declared: self.gate.config.agent(agent_id)?.mutation_policy,
            effective: effective(inherited, own_override.iter().map(|own| own.mutation_policy)),
            own_override,
        })
    }

    pub async fn set_policy(
        &self,
        person: &Person,
        agent_id: &str,
        policy: MutationPolicy,
        notes: Option<String>,
    ) -> Result<AgentPolicy> {
        let (inherited, _) = self.inherited_and_own(person, agent_id).await?;
        if policy > inherited {
            return Err(Code::EscalationNotAllowed
                .error(format_args!("an override can only tighten, and {policy} is looser than {inherited}")));
        }
        self.gate.store.set_override(person, agent_id, policy, note("notes", notes)?.as_deref()).await?;
        self.get_policy(person, agent_id).await
    }

    pub async fn clear_policy(&self, person: &Person, agent_id: &str) -> Result<AgentPolicy> {
        self.gate.config.agent(agent_id)?;
        self.gate.store.clear_override(person, agent_id).await?;
        self.get_policy(person, agent_id).await
    }

    /// The policy that comes from above the person's own scope, and that scope's override.
    async fn inherited_and_own(
        &self,
        person: &Person,
        agent_id: &str,
    ) -> Result<(MutationPolicy, Option<PolicyOverride>)> {
        let declared = self.gate.config.agent(agent_id)?.mutation_policy;
        let overrides =
            self.gate.store.overrides(&person.tenant_id, person.organization_id.as_deref(), agent_id).await?;
        let (mut own, above): (Vec<_>, Vec<_>) =
            overrides.into_iter().partition(|stored| stored.organization_id == person.organization_id);
        Ok((effective(declared, above.iter().map(|stored| stored.mutation_policy)), own.pop()))
    }
}
