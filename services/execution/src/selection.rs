//! Ticks that are changed before a decision. They are stored, so that they outlive the page and reach other approvers.

use countersign_domain::action::{Proposal, StoredAction, expired};
use countersign_domain::approval::Approvers;
use countersign_domain::caller::Person;
use countersign_domain::ids::ProposalId;
use countersign_domain::left_out::check_names;
use countersign_types::{Result, Status};

use crate::Execution;

impl Execution {
    /// The names are those of an action's records, or of a batch's calls.
    pub async fn change_selection(
        &self,
        person: &Person,
        id: ProposalId,
        leave_out: &[String],
        put_back: &[String],
    ) -> Result<Proposal> {
        let store = &self.gate.store;
        let changed = |action: &StoredAction| match (id, &action.staged.call_id) {
            (ProposalId::Batch(_), Some(call)) => action
                .with_call_changed(leave_out.contains(call) || (action.left_out.is_call && !put_back.contains(call))),
            _ => action.with_records_changed(leave_out, put_back),
        };
        // It goes round again only when someone else's change came first.
        loop {
            let proposal = store.load(&person.tenant_id, id).await?;
            Approvers::of(&proposal, &self.gate.config).check_involved(person)?;
            let proposal = proposal.decided_by(id)?;
            if proposal.any(Status::Expired) || (proposal.is_pending() && proposal.is_overdue()) {
                return Err(expired());
            }
            if let Some(action) = proposal.actions().iter().find(|action| action.status() != Status::Pending) {
                return Err(action.invalid_status());
            }
            if let ProposalId::Batch(_) = id {
                check_names(leave_out, put_back, "a call of this batch", |call| proposal.call(call).is_some())?;
            }
            let mut is_stored = true;
            for action in proposal.actions() {
                is_stored &= store.leave_out(action, changed(action)?, person).await?;
            }
            if is_stored {
                self.gate.bus.changed(&proposal.first().staged);
                return store.load(&person.tenant_id, id).await;
            }
        }
    }
}
