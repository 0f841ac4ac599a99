//! Running a tool in the agent's own process, once it is approved.

use std::convert::Infallible;
use std::time::Duration;

use countersign_proto::{Wire, v1};
use countersign_types::{Action, Claim, Code, Failure, Outcome, RecordVersion, Report, Result};
use serde_json::Value;
use uuid::Uuid;

use crate::Client;
use crate::client::{answer, message, patiently, whole_seconds};
use crate::query::LONG_POLL;

impl Client {
    /// Waits for the decision and, if it is yes, runs `tool` once with the approved input and an idempotency key.
    ///
    /// `versions` gives the current version of each record that the action previewed with one.
    /// If another process claims the action first, this waits for that one's outcome instead.
    ///
    /// A tool with `skips_records` needs [`Client::run_claimed`], which says which records to write.
    pub async fn run_when_approved<F: Future<Output = Result<Value, Failure>>>(
        &self,
        action_id: Uuid,
        versions: impl FnOnce(&Action) -> Vec<RecordVersion>,
        tool: impl FnOnce(Value, String) -> F,
    ) -> Result<Outcome> {
        let whole = |claim: Claim| async move {
            if !claim.pending_action.failed_records.is_empty() {
                return Err(Code::InvalidRequest.failure("the runtime can't leave records out, so it wrote none"));
            }
            tool(claim.input, claim.idempotency_key.unwrap_or_default()).await
        };
        self.run_claimed(action_id, |action| std::future::ready(Ok(versions(&action))), whole).await
    }

    /// As [`Client::run_when_approved`], but `versions` may wait or fail, and `tool` gets the whole claim: the input,
    /// the records to write, and the action, which names the requester.
    pub async fn run_claimed<V, F>(
        &self,
        mut action_id: Uuid,
        versions: impl FnOnce(Action) -> V,
        tool: impl FnOnce(Claim) -> F,
    ) -> Result<Outcome>
    where
        V: Future<Output = Result<Vec<RecordVersion>>>,
        F: Future<Output = Result<Value, Failure>>,
    {
        let action = loop {
            let outcome = patiently(|| self.wait_until_claimable(action_id, LONG_POLL)).await?;
            action_id = outcome.pending_action.id;
            if outcome.pending_action.status.has_ended() {
                return Ok(outcome);
            }
            if outcome.pending_action.claimable {
                break outcome.pending_action;
            }
        };
        match self.claim_and_run(action_id, versions(action).await?, tool).await? {
            Some(outcome) => Ok(outcome),
            None => self.wait(action_id).await,
        }
    }

    /// None if the claim is not granted.
    pub(crate) async fn claim_and_run<F: Future<Output = Result<Value, Failure>>>(
        &self,
        action_id: Uuid,
        versions: Vec<RecordVersion>,
        tool: impl FnOnce(Claim) -> F,
    ) -> Result<Option<Outcome>> {
        let claim_id = Uuid::now_v7().to_string();
        let claim = patiently(|| self.claim(action_id, &claim_id, versions.clone())).await?;
        if !claim.granted {
            return Ok(None);
        }
        let renewing = self.keep_renewing(action_id, &claim_id, claim.lease_seconds);
        let report = tokio::select! {
            result = tool(claim) => result.map_or_else(Report::Error, |output| Report::Output(output.into())),
            never = renewing => match never {},
        };
        patiently(|| self.report(action_id, &claim_id, report.clone())).await.map(Some)
    }

    /// Never stops the tool: even after a lost lease, its result belongs in the history.
    async fn keep_renewing(&self, action_id: Uuid, claim_id: &str, lease_seconds: u32) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(lease_seconds.into()) / 3).await;
            if let Err(error) = self.renew(action_id, claim_id).await {
                tracing::warn!(%action_id, %error, "the claim was not renewed");
            }
        }
    }

    /// One wait for up to 16 actions that can be claimed: of these tools, or of any if none is named.
    pub async fn wait_for_claimable(
        &self,
        tool_names: &[impl AsRef<str>],
        except: &[Uuid],
        time: Duration,
    ) -> Result<Vec<Action>> {
        let request = v1::WaitForClaimableRequest {
            tool_names: tool_names.iter().map(|name| name.as_ref().into()).collect(),
            except_action_ids: except.to_vec().into_wire(),
            wait_seconds: Some(whole_seconds(time)),
        };
        Wire::from_wire(message(self.execution_service().wait_for_claimable(self.request(request)).await)?.actions)
    }

    pub async fn claim(&self, action_id: Uuid, claim_id: &str, versions: Vec<RecordVersion>) -> Result<Claim> {
        let request =
            v1::ClaimRequest { action_id: action_id.into(), claim_id: claim_id.into(), versions: versions.into_wire() };
        answer(self.execution_service().claim(self.request(request)).await)
    }

    pub async fn renew(&self, action_id: Uuid, claim_id: &str) -> Result<()> {
        let request = v1::RenewRequest { action_id: action_id.into(), claim_id: claim_id.into() };
        message(self.execution_service().renew(self.request(request)).await).map(drop)
    }

    pub async fn report(&self, action_id: Uuid, claim_id: &str, report: Report) -> Result<Outcome> {
        let result = match report {
            Report::Output(output) => v1::report_request::Result::OutputJson(output.0),
            Report::Error(failure) => v1::report_request::Result::Error(failure.into_wire()),
        };
        let request =
            v1::ReportRequest { action_id: action_id.into(), claim_id: claim_id.into(), result: Some(result) };
        answer(self.execution_service().report(self.request(request)).await)
    }
}
