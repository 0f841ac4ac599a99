//! Claim, Renew and Report: an agent's runtime runs its own tool under the gate's lease.

use std::collections::HashMap;

use countersign_domain::action::{Proposal, StoredAction};
use countersign_domain::caller::{Bearer, Caller};
use countersign_domain::ids::{ActionId, ClaimId, ProposalId};
use countersign_domain::message;
use countersign_domain::phase::{NextStep, next_step};
use countersign_store::{Approved, Guarded, Renewal, Start, Store};
use countersign_types::json::{escape_nul, parse_lossless};
use countersign_types::{Claim, Code, FailedRecord, Receipt, RecordVersion, Report, Result};
use serde_json::Value;
use tracing::Instrument;

use crate::Execution;
use crate::worker::acting_on;

impl Execution {
    /// The calling agent's own action, on a tool that its runtime runs.
    pub async fn runtime_action(&self, bearer: Bearer, id: ActionId) -> Result<Proposal> {
        let agent = acting_on(&self.run_store, bearer, id).await?.agent()?;
        let proposal = self.visible_in(&self.run_store, &Caller::Agent(agent), ProposalId::Action(id)).await?;
        if !proposal.first().staged.runs_in_runtime {
            return Err(Code::InvalidRequest.error("the gate runs this tool itself; wait for its outcome"));
        }
        Ok(proposal)
    }

    pub async fn claim(&self, proposal: Proposal, claim: &ClaimId, versions: Vec<RecordVersion>) -> Result<Claim> {
        let action = proposal.first();
        let approved = match next_step(action, proposal.read_at) {
            NextStep::AwaitClaim => self.try_claim(action, claim, stale_records(action, &versions)?).await?,
            // A claim that is asked for again may already have written, which changes the versions.
            NextStep::AwaitReport(holder) if holder == claim => self.try_claim(action, claim, Vec::new()).await?,
            _ => None,
        };
        let action = self.run_store.reload(action).await?;
        let to_write = action.written_records().into_iter().filter(|_| approved.is_some());
        let record_ids = to_write.map(|record| record.record_id.clone()).collect();
        let action = self.gate.views.action(action);
        Ok(Claim {
            record_ids,
            granted: approved.is_some(),
            input: approved.as_ref().map(|approved| approved.input().clone()).unwrap_or_default(),
            idempotency_key: approved.map(|approved| approved.action_id().to_string()),
            lease_seconds: self.gate.config.timing.lease().as_secs().try_into().unwrap_or(u32::MAX),
            model_message: message::for_action(&action),
            pending_action: action,
        })
    }

    /// Fails the action if it can't run as it was shown.
    async fn try_claim(
        &self,
        action: &StoredAction,
        claim: &ClaimId,
        stale: Vec<FailedRecord>,
    ) -> Result<Option<Approved>> {
        let (store, timing) = (&self.run_store, &self.gate.config.timing);
        let mut narrowed = action.clone();
        narrowed.failed_records.extend_from_slice(&stale);
        let can_run = stale.is_empty() || (action.staged.skips_stale_records() && !narrowed.has_nothing_left());
        let refusal = match self.providers.reopen(&action.staged).await {
            Err(error) => Receipt::failed(error),
            Ok(_) if !can_run => Receipt::all_failed(stale),
            Ok(tool) => match store.claim(&narrowed, claim, &tool.contract.schema, timing).await? {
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

    pub async fn renew(&self, proposal: &Proposal, claim: &ClaimId) -> Result<()> {
        match self.run_store.renew_claim(proposal.first(), claim, &self.gate.config.timing).await? {
            Renewal::Held => Ok(()),
            Renewal::PastDeadline => {
                Err(Code::DeadlineExceeded.error("the action's deadline has passed; report at once"))
            }
            Renewal::Lost => Err(Code::InvalidStatus.error("this claim doesn't hold the action")),
        }
    }

    pub async fn report(&self, proposal: Proposal, claim: &ClaimId, report: Report) -> Result<StoredAction> {
        let action = proposal.first();
        let never_held = || Code::InvalidStatus.error("this claim never held the action");
        let lease = Store::claimed_lease(action, claim, &self.gate.config.timing).ok_or_else(never_held)?;
        let receipt = match report {
            Report::Error(failure) => Receipt::failed(failure),
            Report::Output(output) => Receipt {
                output: parse_lossless(&output.0).unwrap_or_else(|_| Value::String(escape_nul(&output.0))),
                written: action
                    .written_records()
                    .iter()
                    .map(|record| RecordVersion { record_id: record.record_id.clone(), version: None })
                    .collect(),
                ..Receipt::default()
            },
        };
        // tonic drops a handler whose caller has left, and a dropped query still commits. The next call would have no run.
        let this = self.clone();
        let ended = self.gate.tasks.spawn(
            async move {
                Ok(match this.finish(&lease, receipt).await? {
                    Guarded::Applied(finished) => {
                        finished.next.into_iter().for_each(|next| this.spawn_run(next));
                        finished.action
                    }
                    Guarded::Refused(stored) => *stored,
                })
            }
            .in_current_span(),
        );
        ended.await.map_err(|error| Code::Internal.error(error))?
    }
}

fn stale_records(action: &StoredAction, current: &[RecordVersion]) -> Result<Vec<FailedRecord>> {
    let current: HashMap<_, _> = current.iter().rev().map(|record| (&record.record_id, &record.version)).collect();
    let mut stale = Vec::new();
    for shown in action.written_records().into_iter().filter(|record| record.record_version.is_some()) {
        let missing = || {
            Code::InvalidRequest
                .error(format_args!("the claim needs the current version of record {:?}", shown.record_id))
        };
        if **current.get(&shown.record_id).ok_or_else(missing)? != shown.record_version {
            stale.push(FailedRecord::stale(&shown.record_id));
        }
    }
    Ok(stale)
}
