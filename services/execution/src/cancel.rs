use countersign_domain::action::{Proposal, expired};
use countersign_domain::approval::Approvers;
use countersign_domain::caller::{Caller, VIEW};
use countersign_domain::ids::ProposalId;
use countersign_domain::intake::note;
use countersign_service::telemetry::traceparent;
use countersign_types::{Code, Result, Status};

use crate::{Execution, metrics};

impl Execution {
    /// Cancels; a second time, it answers the same and changes nothing.
    pub async fn cancel(&self, caller: &Caller, id: ProposalId, reason: Option<String>) -> Result<Proposal> {
        let person = if let Caller::Person(person) = caller { Some(person) } else { None };
        person.map(|person| person.require(VIEW)).transpose()?;
        let proposal = self.visible(caller, id).await?;
        person.map(|person| Approvers::of(&proposal, &self.gate.config).check_involved(person)).transpose()?;
        let mut proposal = proposal.decided_by(id)?;
        let reason = note("reason", reason)?;

        if proposal.any(Status::Pending) {
            self.gate.store.cancel(&proposal, person, reason.as_deref(), traceparent()).await?;
            proposal = self.gate.store.load(caller.tenant_id(), id).await?;
            proposal.actions().iter().for_each(|action| self.gate.bus.ended(&action.staged));
            if person.is_some() && proposal.first().status() == Status::Cancelled {
                metrics::decided(&proposal, "cancelled");
            }
        }
        if proposal.was_approved() {
            Err(Code::InvalidStatus.error("it has been approved, and can no longer be cancelled"))
        } else if proposal.any(Status::Expired) {
            Err(expired())
        } else if proposal.first().superseded_by.is_some() {
            // Its successor is still live, so "cancelled" would be a false comfort.
            Err(proposal.first().invalid_status())
        } else {
            Ok(proposal)
        }
    }
}
