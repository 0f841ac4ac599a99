//! A tenant's and an organization's overrides, which can only tighten.

use countersign_domain::caller::Person;
use countersign_domain::intake::{check_id, note};
use countersign_domain::policy::effective;
use countersign_types::{AgentPolicy, Code, MutationPolicy, PolicyChange, PolicyOverride, Result};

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
        let code_declared = self.gate.config.agent(agent_id)?.mutation_policy;
        // Read first, so that it never vouches for a change that the answer lacks.
        let revision = self.gate.store.policy_revision(person, agent_id).await?;
        let (inherited, own_override) = self.inherited_and_own(person, agent_id).await?;
        let effective = effective(inherited, own_override.iter().map(|own| own.mutation_policy));
        Ok(AgentPolicy { agent_id: agent_id.into(), code_declared, effective, own_override, revision })
    }

    /// Sets the override, or removes it. With `seen`, only if that is still its revision.
    pub async fn change_policy(
        &self,
        person: &Person,
        agent_id: &str,
        seen: Option<u32>,
        policy: Option<MutationPolicy>,
        notes: Option<String>,
    ) -> Result<AgentPolicy> {
        let (inherited, _) = self.inherited_and_own(person, agent_id).await?;
        if let Some(policy) = policy.filter(|policy| *policy > inherited) {
            return Err(Code::EscalationNotAllowed
                .error(format_args!("an override can only tighten, and {policy} is looser than {inherited}")));
        }
        let notes = note("notes", notes)?;
        loop {
            let now = self.get_policy(person, agent_id).await?;
            if seen.is_some_and(|seen| seen != now.revision) {
                return Err(Code::StaleVersion.error("someone has changed this policy since it was read"));
            }
            if policy.is_none() && now.own_override.is_none() {
                return Ok(now);
            }
            if self.gate.store.change_override(person, agent_id, now.revision, policy, notes.as_deref()).await? {
                return self.get_policy(person, agent_id).await;
            }
        }
    }

    pub async fn policy_history(&self, person: &Person, agent_id: &str) -> Result<Vec<PolicyChange>> {
        // The history of an agent that has left the configuration is still worth reading.
        check_id("agentId", agent_id)?;
        self.gate.store.policy_history(person, agent_id).await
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
