use countersign_domain::caller::{Caller, MANAGE_SETTINGS, VIEW};
use countersign_domain::ids::{ActionId, BatchId, ClaimId, ProposalId, parse_id};
use countersign_domain::verdict::Selection;
use countersign_proto::v1::execution_service_server::ExecutionService;
use countersign_proto::{Wire, v1};
use countersign_service::Answer;
use countersign_types::{BatchOutcome, Code, Identity, JsonText, Outcome, Report, Result};
use tonic::Request;

use crate::Execution;
use crate::worker::acting_on;

fn action_id(id: &str) -> Result<ActionId> {
    parse_id(id).map(ActionId)
}

fn action(id: &str) -> Result<ProposalId> {
    action_id(id).map(ProposalId::Action)
}

fn batch(id: &str) -> Result<ProposalId> {
    parse_id(id).map(BatchId).map(ProposalId::Batch)
}

#[tonic::async_trait]
impl ExecutionService for Execution {
    async fn confirm(&self, request: Request<v1::ConfirmRequest>) -> Answer<v1::Outcome> {
        self.gate
            .answer(request, |caller, request| async move {
                let selection = request.only.map_or(Selection::Whole, |only| Selection::Records(only.record_ids));
                let proposal = self
                    .confirm(caller.person_with(VIEW)?, action(&request.action_id)?, selection, request.wait_seconds)
                    .await?;
                Ok(self.gate.views.outcome(proposal.into_first()).into_wire())
            })
            .await
    }

    async fn confirm_batch(&self, request: Request<v1::ConfirmBatchRequest>) -> Answer<v1::BatchOutcome> {
        self.gate
            .answer(request, |caller, request| async move {
                let selection = Selection::Calls(request.approved_call_ids);
                let proposal = self
                    .confirm(caller.person_with(VIEW)?, batch(&request.batch_id)?, selection, request.wait_seconds)
                    .await?;
                Ok(self.gate.views.batch_outcome(proposal).into_wire())
            })
            .await
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Answer<v1::Outcome> {
        self.gate
            .answer(request, |caller, request| async move {
                let proposal = self.cancel(&caller, action(&request.action_id)?, request.reason).await?;
                Ok(Outcome { ok: true, ..self.gate.views.outcome(proposal.into_first()) }.into_wire())
            })
            .await
    }

    async fn cancel_batch(&self, request: Request<v1::CancelBatchRequest>) -> Answer<v1::BatchOutcome> {
        self.gate
            .answer(request, |caller, request| async move {
                let proposal = self.cancel(&caller, batch(&request.batch_id)?, request.reason).await?;
                Ok(BatchOutcome { ok: true, ..self.gate.views.batch_outcome(proposal) }.into_wire())
            })
            .await
    }

    async fn change_selection(&self, request: Request<v1::ChangeSelectionRequest>) -> Answer<v1::Action> {
        self.gate
            .answer(request, |caller, request| async move {
                let (person, id) = (caller.person_with(VIEW)?, action(&request.action_id)?);
                let proposal = self.change_selection(&person, id, &request.leave_out, &request.put_back).await?;
                Ok(self.gate.views.action(proposal.into_first()).into_wire())
            })
            .await
    }

    async fn change_batch_selection(&self, request: Request<v1::ChangeBatchSelectionRequest>) -> Answer<v1::Batch> {
        self.gate
            .answer(request, |caller, request| async move {
                let (person, id) = (caller.person_with(VIEW)?, batch(&request.batch_id)?);
                let proposal = self.change_selection(&person, id, &request.leave_out, &request.put_back).await?;
                Ok(self.gate.views.batch(proposal).into_wire())
            })
            .await
    }

    async fn record_finding(&self, request: Request<v1::RecordFindingRequest>) -> Answer<v1::HistoryResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                let (person, id) = (caller.person_with(VIEW)?, action(&request.action_id)?);
                let written = request.written.ok_or_else(|| Code::InvalidRequest.error("a finding needs written"))?;
                let entries = self.record_finding(&person, id, written, request.note).await?;
                Ok(v1::HistoryResponse { entries: entries.into_wire() })
            })
            .await
    }

    async fn wait_for_claimable(&self, request: Request<v1::WaitForClaimableRequest>) -> Answer<v1::ListResponse> {
        self.gate
            .answer_bearer(request, |bearer, request| async move {
                let except: Vec<_> = Wire::from_wire(request.except_action_ids)?;
                let found = self.wait_for_claimable(bearer, &request.tool_names, &except, request.wait_seconds).await?;
                let actions = found.into_iter().map(|action| self.gate.views.action(action).into_wire()).collect();
                Ok(v1::ListResponse { actions, next_page_token: None })
            })
            .await
    }

    async fn claim(&self, request: Request<v1::ClaimRequest>) -> Answer<v1::ClaimResponse> {
        self.gate
            .answer_bearer(request, |bearer, request| async move {
                let stored = self.runtime_action(bearer, action_id(&request.action_id)?).await?;
                let claim = ClaimId::new(request.claim_id)?;
                Ok(self.claim(stored, &claim, Wire::from_wire(request.versions)?).await?.into_wire())
            })
            .await
    }

    async fn renew(&self, request: Request<v1::RenewRequest>) -> Answer<v1::RenewResponse> {
        self.gate
            .answer_bearer(request, |bearer, request| async move {
                let stored = self.runtime_action(bearer, action_id(&request.action_id)?).await?;
                let claim = ClaimId::new(request.claim_id)?;
                self.renew(&stored, &claim).await.map(|()| v1::RenewResponse {})
            })
            .await
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Answer<v1::Outcome> {
        self.gate
            .answer_bearer(request, |bearer, request| async move {
                let stored = self.runtime_action(bearer, action_id(&request.action_id)?).await?;
                let claim = ClaimId::new(request.claim_id)?;
                let report = match request.result {
                    Some(v1::report_request::Result::OutputJson(text)) => Report::Output(JsonText(text)),
                    Some(v1::report_request::Result::Error(failure)) => Report::Error(Wire::from_wire(failure)?),
                    None => return Err(Code::InvalidRequest.error("a report needs an output or an error")),
                };
                let ended = self.report(stored, &claim, report).await?;
                Ok(self.gate.views.outcome(ended).into_wire())
            })
            .await
    }

    async fn get(&self, request: Request<v1::GetRequest>) -> Answer<v1::Action> {
        self.gate
            .answer_bearer(request, |bearer, request| async move {
                let caller = acting_on(&self.gate.store, bearer, action_id(&request.action_id)?).await?;
                let proposal = self.visible(&caller.reader()?, action(&request.action_id)?).await?;
                Ok(self.gate.views.action(proposal.into_first()).into_wire())
            })
            .await
    }

    async fn get_batch(&self, request: Request<v1::GetBatchRequest>) -> Answer<v1::Batch> {
        self.gate
            .answer(request, |caller, request| async move {
                Ok(self.gate.views.batch(self.visible(&caller.reader()?, batch(&request.batch_id)?).await?).into_wire())
            })
            .await
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Answer<v1::ListResponse> {
        self.gate
            .answer(request, |caller, request| async {
                Ok(self.list(&caller.reader()?, Wire::from_wire(request)?).await?.into_wire())
            })
            .await
    }

    async fn find_call(&self, request: Request<v1::FindCallRequest>) -> Answer<v1::ListResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                let found = self.find_call(&caller.reader()?, &request.conversation_id, &request.call_id).await?;
                Ok(v1::ListResponse { actions: found.into_wire(), next_page_token: None })
            })
            .await
    }

    async fn list_domain_events(
        &self,
        request: Request<v1::ListDomainEventsRequest>,
    ) -> Answer<v1::ListDomainEventsResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                // A provider's payloads are for subscribers and pages, and may hold what no model should read.
                let person = Caller::Person(caller.person()?).reader()?;
                let proposal = self.visible(&person, action(&request.action_id)?).await?;
                Ok(self.gate.store.domain_events(proposal.first().id()).await?.into_wire())
            })
            .await
    }

    async fn search(&self, request: Request<v1::SearchRequest>) -> Answer<v1::SearchResponse> {
        self.gate
            .answer(request, |caller, request| async {
                Ok(self.search(&caller.reader()?, Wire::from_wire(request)?).await?.into_wire())
            })
            .await
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Answer<v1::HistoryResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                let id = self.visible(&caller.reader()?, action(&request.action_id)?).await?.first().id();
                Ok(v1::HistoryResponse { entries: self.gate.store.history(id).await?.into_wire() })
            })
            .await
    }

    async fn wait(&self, request: Request<v1::WaitRequest>) -> Answer<v1::Outcome> {
        self.gate
            .answer_bearer(request, |bearer, request| async move {
                let caller = acting_on(&self.gate.store, bearer, action_id(&request.action_id)?).await?;
                let proposal = self
                    .wait(&caller.reader()?, action(&request.action_id)?, request.wait_seconds, request.until_claimable)
                    .await?;
                Ok(self.gate.views.outcome(proposal.into_first()).into_wire())
            })
            .await
    }

    async fn wait_batch(&self, request: Request<v1::WaitBatchRequest>) -> Answer<v1::BatchOutcome> {
        self.gate
            .answer(request, |caller, request| async move {
                let proposal =
                    self.wait(&caller.reader()?, batch(&request.batch_id)?, request.wait_seconds, false).await?;
                Ok(self.gate.views.batch_outcome(proposal).into_wire())
            })
            .await
    }

    async fn wait_for_changes(
        &self,
        request: Request<v1::WaitForChangesRequest>,
    ) -> Answer<v1::WaitForChangesResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                Ok(self
                    .wait_for_changes(&caller.reader()?.person()?, request.cursor, request.wait_seconds)
                    .await?
                    .into_wire())
            })
            .await
    }

    async fn who_am_i(&self, request: Request<v1::WhoAmIRequest>) -> Answer<v1::WhoAmIResponse> {
        self.gate
            .answer(request, |caller, _| async {
                let person = caller.person()?;
                let identity = Identity {
                    user_id: person.user_id,
                    tenant_id: person.tenant_id,
                    organization_id: person.organization_id,
                    features: person.features.0,
                    now: self.gate.store.now().await?,
                };
                Ok(identity.into_wire())
            })
            .await
    }

    async fn list_policies(&self, request: Request<v1::ListPoliciesRequest>) -> Answer<v1::ListPoliciesResponse> {
        self.gate
            .answer(request, |caller, _| async {
                Ok(v1::ListPoliciesResponse {
                    policies: self.list_policies(&caller.policy_reader()?).await?.into_wire(),
                })
            })
            .await
    }

    async fn get_policy(&self, request: Request<v1::GetPolicyRequest>) -> Answer<v1::AgentPolicy> {
        self.gate
            .answer(request, |caller, request| async move {
                Ok(self.get_policy(&caller.policy_reader()?, &request.agent_id).await?.into_wire())
            })
            .await
    }

    async fn set_policy(&self, request: Request<v1::SetPolicyRequest>) -> Answer<v1::AgentPolicy> {
        self.gate
            .answer(request, |caller, request| async move {
                let person = caller.person_with(MANAGE_SETTINGS)?;
                let policy =
                    Wire::from_wire(request.mutation_policy).map_err(|error| error.context("mutation_policy"))?;
                Ok(self.change_policy(&person, &request.agent_id, None, Some(policy), request.notes).await?.into_wire())
            })
            .await
    }

    async fn clear_policy(&self, request: Request<v1::ClearPolicyRequest>) -> Answer<v1::AgentPolicy> {
        self.gate
            .answer(request, |caller, request| async move {
                let person = caller.person_with(MANAGE_SETTINGS)?;
                Ok(self.change_policy(&person, &request.agent_id, None, None, None).await?.into_wire())
            })
            .await
    }

    async fn replace_policy(&self, request: Request<v1::ReplacePolicyRequest>) -> Answer<v1::AgentPolicy> {
        self.gate
            .answer(request, |caller, request| async move {
                let person = caller.person_with(MANAGE_SETTINGS)?;
                let policy = request.mutation_policy.map(Wire::from_wire).transpose();
                let policy = policy.map_err(|error| error.context("mutation_policy"))?;
                let seen = Some(request.revision);
                Ok(self.change_policy(&person, &request.agent_id, seen, policy, request.notes).await?.into_wire())
            })
            .await
    }

    async fn policy_history(&self, request: Request<v1::PolicyHistoryRequest>) -> Answer<v1::PolicyHistoryResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                let entries = self.policy_history(&caller.policy_reader()?, &request.agent_id).await?;
                Ok(v1::PolicyHistoryResponse { entries: entries.into_wire() })
            })
            .await
    }
}
