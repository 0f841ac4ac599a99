//! What a person does with actions and policies.

use std::time::Duration;

use countersign_proto::{Wire, v1};
use countersign_types::{AgentPolicy, BatchOutcome, JsonText, MutationPolicy, Outcome, Prepared, Result};
use uuid::Uuid;

use crate::Client;
use crate::client::{answer, message, whole_seconds};

/// How to confirm, for [`Client::confirm_with`].
#[derive(Debug, Clone, Default)]
pub struct Confirm {
    /// Approves these records only; the rest fail as `declined`.
    pub record_ids: Option<Vec<String>>,
    /// Waits no longer than this for the run.
    pub wait: Option<Duration>,
}

impl Client {
    /// Approves an action and waits a while for its run. Sending it again is safe.
    pub async fn confirm(&self, action_id: Uuid) -> Result<Outcome> {
        self.confirm_with(action_id, Confirm::default()).await
    }

    pub async fn confirm_with(&self, action_id: Uuid, how: Confirm) -> Result<Outcome> {
        let request = v1::ConfirmRequest {
            action_id: action_id.into(),
            only: how.record_ids.map(|record_ids| v1::RecordSelection { record_ids }),
            wait_seconds: how.wait.map(whole_seconds),
        };
        answer(self.execution_service().confirm(self.request(request)).await)
    }

    /// In a batch, runs the named calls and cancels the others. In a plan, runs all if each `danger` call is named.
    pub async fn confirm_batch(&self, batch_id: Uuid, approved_call_ids: &[impl AsRef<str>]) -> Result<BatchOutcome> {
        let approved_call_ids = approved_call_ids.iter().map(|id| id.as_ref().to_owned()).collect();
        let request = v1::ConfirmBatchRequest { batch_id: batch_id.into(), approved_call_ids, wait_seconds: None };
        answer(self.execution_service().confirm_batch(self.request(request)).await)
    }

    /// An agent may cancel its own actions too.
    pub async fn cancel(&self, action_id: Uuid, reason: Option<&str>) -> Result<Outcome> {
        let request = v1::CancelRequest { action_id: action_id.into(), reason: reason.map(Into::into) };
        answer(self.execution_service().cancel(self.request(request)).await)
    }

    pub async fn cancel_batch(&self, batch_id: Uuid, reason: Option<&str>) -> Result<BatchOutcome> {
        let request = v1::CancelBatchRequest { batch_id: batch_id.into(), reason: reason.map(Into::into) };
        answer(self.execution_service().cancel_batch(self.request(request)).await)
    }

    /// Stages the action again with other input. The new action needs its own confirm.
    pub async fn revise(&self, action_id: Uuid, input: impl Into<JsonText>) -> Result<Prepared> {
        let request = v1::ReviseRequest { action_id: action_id.into(), input_json: input.into().0 };
        answer(self.prepare_service().revise(self.request(request)).await)
    }

    /// Stages what went stale again, with a fresh diff.
    pub async fn refresh(&self, action_id: Uuid) -> Result<Prepared> {
        answer(self.prepare_service().refresh(self.request(v1::RefreshRequest { action_id: action_id.into() })).await)
    }

    /// Stages the inverse of a confirmed table update.
    pub async fn undo(&self, action_id: Uuid) -> Result<Prepared> {
        answer(self.prepare_service().undo(self.request(v1::UndoRequest { action_id: action_id.into() })).await)
    }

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
}
