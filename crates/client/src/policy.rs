//! What a person does with agents' policies.

use countersign_proto::{Wire, v1};
use countersign_types::{AgentPolicy, MutationPolicy, PolicyChange, Result};

use crate::Client;
use crate::client::{answer, message};

impl Client {
    pub async fn policies(&self) -> Result<Vec<AgentPolicy>> {
        let response = self.execution_service().list_policies(self.request(v1::ListPoliciesRequest {})).await;
        Wire::from_wire(message(response)?.policies)
    }

    pub async fn policy(&self, agent_id: &str) -> Result<AgentPolicy> {
        answer(
            self.execution_service().get_policy(self.request(v1::GetPolicyRequest { agent_id: agent_id.into() })).await,
        )
    }

    /// Tightens an agent's policy for the token's organization, or for its tenant if it has none.
    pub async fn set_policy(&self, agent_id: &str, policy: MutationPolicy, notes: Option<&str>) -> Result<AgentPolicy> {
        let request = v1::SetPolicyRequest {
            agent_id: agent_id.into(),
            mutation_policy: policy.into_wire(),
            notes: notes.map(Into::into),
        };
        answer(self.execution_service().set_policy(self.request(request)).await)
    }

    pub async fn clear_policy(&self, agent_id: &str) -> Result<AgentPolicy> {
        answer(
            self.execution_service()
                .clear_policy(self.request(v1::ClearPolicyRequest { agent_id: agent_id.into() }))
                .await,
        )
    }

    /// Sets the override, or with `None` removes it. It is refused as stale unless `revision` is still the policy's.
    pub async fn replace_policy(
        &self,
        agent_id: &str,
        revision: u32,
        policy: Option<MutationPolicy>,
        notes: Option<&str>,
    ) -> Result<AgentPolicy> {
        let request = v1::ReplacePolicyRequest {
            agent_id: agent_id.into(),
            revision,
            mutation_policy: policy.map(Wire::into_wire),
            notes: notes.map(Into::into),
        };
        answer(self.execution_service().replace_policy(self.request(request)).await)
    }

    /// Newest first.
    pub async fn policy_history(&self, agent_id: &str) -> Result<Vec<PolicyChange>> {
        let request = self.request(v1::PolicyHistoryRequest { agent_id: agent_id.into() });
        Wire::from_wire(message(self.execution_service().policy_history(request).await)?.entries)
    }
}
