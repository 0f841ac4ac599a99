//! Claim, Renew and Report: an agent's runtime runs its own tool under the gate's lease.

use countersign_domain::action::{ProposalId, StoredAction};
use countersign_domain::caller::Caller;
use countersign_domain::intake::check_id;
use countersign_domain::message;
use countersign_store::{Approved, Renewal, Start, Store};
use countersign_types::json::parse_lossless;
use countersign_types::{Claim, Code, FailedRecord, Receipt, RecordVersion, Report, Result, Status};
use serde_json::Value;

use crate::Execution;

impl Execution {
    /// The calling agent's own action, on a tool that its runtime runs.
    pub async fn runtime_action(&self, caller: Caller, id: ProposalId, claim_id: &str) -> Result<StoredAction> {
        let action = self.visible(&Caller::Agent(caller.agent()?), id).await?.into_first();
        check_id("claimId", claim_id)?;
        if !action.staged.runs_in_runtime {
            return Err(Code::InvalidRequest.error("the gate runs this tool itself; wait for its outcome"));
        }
        Ok(action)
    }

    pub async fn grant(&self, action: StoredAction, claim_id: &str, versions: Vec<RecordVersion>) -> Result<Claim> {
        let is_own = action.status == Status::Executing && action.claim_id.as_deref() == Some(claim_id);
        let approved =
            if is_own || action.is_claimable() { self.try_claim(&action, claim_id, &versions).await? } else { None };
        let action = self.gate.views.action(self.gate.store.reload(&action).await?);
        Ok(Claim {
            granted: approved.is_some(),
            input: approved.as_ref().map(|approved| approved.input().clone()).unwrap_or_default(),
            idempotency_key: approved.map(|approved| approved.action_id().into()),
            lease_seconds: self.gate.config.timing.lease().as_secs().try_into().unwrap_or(u32::MAX),
            model_message: message::for_action(&action),
            pending_action: action,
        })
    }

    /// Fails the action if it can't run as it was shown.
    async fn try_claim(
        &self,
        action: &StoredAction,
        claim_id: &str,
        versions: &[RecordVersion],
    ) -> Result<Option<Approved>> {
        let (store, timing) = (&self.gate.store, &self.gate.config.timing);
        // A claim that is asked for again may already have written, which changes the versions.
        let stale = if action.claim_id.is_none() { stale_records(action, versions)? } else { Vec::new() };
        let refusal = match self.providers.reopen(&action.staged).await {
            Err(error) => Receipt::failed(error),
            Ok(_) if !stale.is_empty() => Receipt::all_failed(stale),
            Ok(tool) => match store.claim(action, claim_id, &tool.contract.schema, timing).await? {
                Start::Started(approved) => return Ok(Some(*approved)),
                Start::LeaseLost => return Ok(None),
                Start::Barred(error) => Receipt::failed(error),
            },
        };
        if let Some(lease) = store.take_offered(action, timing).await? {
            self.finish(&lease, refusal).await?;
        }
        Ok(None)
    }

    pub async fn extend_claim(&self, action: &StoredAction, claim_id: &str) -> Result<()> {
        match self.gate.store.renew_claim(action, claim_id, &self.gate.config.timing).await? {
            Renewal::Held => Ok(()),
            Renewal::PastDeadline => {
                Err(Code::DeadlineExceeded.error("the action's deadline has passed; report at once"))
            }
            Renewal::Lost => Err(Code::InvalidStatus.error("this claim doesn't hold the action")),
        }
    }

    pub async fn take_report(self, action: StoredAction, claim_id: String, report: Report) -> Result<StoredAction> {
        let never_held = || Code::InvalidStatus.error("this claim never held the action");
        let lease = Store::claimed_lease(&action, &claim_id, &self.gate.config.timing).ok_or_else(never_held)?;
        let receipt = match report {
            Report::Error(failure) => Receipt::failed(failure),
            Report::Output(output) => Receipt {
                output: parse_lossless(&output.0)
                    .unwrap_or_else(|_| Value::String(countersign_types::json::escape_nul(&output.0))),
                written: action
                    .staged
                    .records
                    .iter()
                    .map(|record| RecordVersion { record_id: record.record_id.clone(), version: None })
                    .collect(),
                ..Receipt::default()
            },
        };
        let Some(finished) = self.finish(&lease, receipt).await? else { return self.gate.store.reload(&action).await };
        if let Some(next) = finished.next {
            self.spawn_run(next, None);
        }
        Ok(finished.action)
    }
}

fn stale_records(action: &StoredAction, current: &[RecordVersion]) -> Result<Vec<FailedRecord>> {
    let mut stale = Vec::new();
    for shown in action.staged.versions() {
        let missing = || {
            Code::InvalidRequest
                .error(format_args!("the claim needs the current version of record {:?}", shown.record_id))
        };
        if *current.iter().find(|record| record.record_id == shown.record_id).ok_or_else(missing)? != shown {
            stale.push(FailedRecord::stale(shown.record_id));
        }
    }
    Ok(stale)
}
