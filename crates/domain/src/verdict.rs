//! What one person's confirm does to each call of a proposal.

use std::collections::HashSet;

use countersign_types::{Approval, Code, FailedRecord, Result, Status, WriteGate};

use crate::action::{Proposal, StoredAction, may_become};
use crate::approval::Approvers;
use crate::caller::Person;
use crate::ids::ActionId;
use crate::left_out::all_or_none;

/// What the person says yes to.
#[derive(Debug, Clone)]
pub enum Selection {
    /// All that nobody has left out.
    Whole,
    /// Every record and call, for a person who can't choose among them.
    Everything,
    Records(Vec<String>),
    Calls(Vec<String>),
}

/// One action's next state.
#[derive(Debug)]
pub struct CallVerdict {
    pub id: ActionId,
    pub status: Status,
    pub approvals: Vec<Approval>,
    pub failed_records: Vec<FailedRecord>,
    pub keeps_receipts: bool,
    is_declined: bool,
}

/// Exists only for a person who may approve, and a proposal that is pending.
#[derive(Debug)]
pub struct Verdict<'a> {
    proposal: &'a Proposal,
    person: &'a Person,
    calls: Vec<CallVerdict>,
    is_final: bool,
}

impl<'a> Verdict<'a> {
    pub fn new(
        proposal: &'a Proposal,
        approvers: &Approvers<'_>,
        person: &'a Person,
        selection: &Selection,
    ) -> Result<Self> {
        approvers.check_may_approve(person)?;
        if let Some(action) = proposal.actions().iter().find(|action| !may_become(action.status(), Status::Executing)) {
            return Err(action.invalid_status());
        }
        selection.check(proposal)?;

        let features = approvers.rule.as_ref().map(|rule| rule.features.clone()).unwrap_or_default();
        let with_new_approval = |action: &StoredAction| {
            let mut approvals = action.approvals.clone();
            approvals.push(Approval {
                user_id: person.user_id.clone(),
                at: proposal.read_at,
                features: features.clone(),
                call_declined: selection.declines_call(action),
                declined_record_ids: selection.declined_records(action),
            });
            approvals
        };
        let is_final = approvers.are_enough(&with_new_approval(proposal.first()));
        let calls =
            proposal.actions().iter().map(|action| CallVerdict::new(action, with_new_approval(action), is_final));
        Ok(Self { proposal, person, calls: calls.collect(), is_final })
    }

    /// The person has said the very same before, and others have yet to approve.
    pub fn adds_nothing(&self) -> bool {
        let repeats = |call: &CallVerdict| {
            call.approvals
                .split_last()
                .is_some_and(|(new, earlier)| earlier.iter().any(|old| *old == Approval { at: old.at, ..new.clone() }))
        };
        !self.is_final && self.calls.iter().all(repeats)
    }

    /// The calls that nobody has declined, which are the ones to recheck.
    pub fn approved_calls(&mut self) -> Vec<(&'a StoredAction, &mut CallVerdict)> {
        self.proposal.actions().iter().zip(&mut self.calls).filter(|(_, call)| !call.is_declined).collect()
    }

    pub fn first_to_run(&self) -> Option<ActionId> {
        self.calls.iter().find(|call| call.status == Status::Executing).map(|call| call.id)
    }

    /// Whether the first call's start can be committed with the approval. With receipts, a crash in between costs nothing.
    pub fn starts_at_once(&self) -> bool {
        let first = self.proposal.actions().iter().zip(&self.calls).find(|(_, call)| call.status == Status::Executing);
        first.is_some_and(|(action, call)| {
            call.keeps_receipts && call.failed_records.is_empty() && action.staged.bindings.is_empty()
        })
    }

    pub fn proposal(&self) -> &Proposal {
        self.proposal
    }

    pub fn person(&self) -> &Person {
        self.person
    }

    pub fn calls(&self) -> &[CallVerdict] {
        &self.calls
    }
}

impl CallVerdict {
    /// Only what all approved runs.
    fn new(action: &StoredAction, approvals: Vec<Approval>, is_final: bool) -> Self {
        let is_declined = approvals.iter().any(|approval| approval.call_declined);
        let status = match (is_final, is_declined) {
            (false, _) => Status::Pending,
            (true, false) => Status::Executing,
            (true, true) => Status::Cancelled,
        };
        let mut call =
            Self { id: action.id(), status, approvals, failed_records: Vec::new(), keeps_receipts: false, is_declined };
        let declined = call.declined();
        let left_out = action.staged.records.iter().filter(|record| declined.contains(&record.record_id));
        let why = Code::Declined.error("an approver left this record out");
        call.leave_out(left_out.map(|record| FailedRecord::new(&record.record_id, why.clone())));
        call
    }

    fn declined(&self) -> HashSet<String> {
        self.approvals.iter().flat_map(|approval| approval.declined_record_ids.iter().cloned()).collect()
    }

    /// Nothing counts as failed until the action runs: a stale record may yet change back.
    fn leave_out(&mut self, records: impl Iterator<Item = FailedRecord>) {
        if self.status == Status::Executing {
            self.failed_records.extend(records);
        }
    }

    /// Takes in what the recheck found. It refuses if no record is left, or if the stale ones can't be skipped: by the provider, in a plan, or in a SQL change.
    pub fn rechecked(&mut self, action: &StoredAction, mut stale_ids: Vec<String>, keeps_receipts: bool) -> Result<()> {
        self.keeps_receipts = keeps_receipts;
        let declined = self.declined();
        stale_ids.retain(|id| !declined.contains(id));
        let approved = action.staged.records.len() - declined.len();
        if let Some(first) = stale_ids.first()
            && (stale_ids.len() == approved || !action.staged.skips_stale_records())
        {
            return Err(Code::StaleVersion.error(match stale_ids.len() {
                1 => format!("record {first} changed since the preview"),
                count => format!("{count} records changed since the preview"),
            }));
        }
        self.leave_out(stale_ids.into_iter().map(FailedRecord::stale));
        Ok(())
    }
}

impl Selection {
    fn check(&self, proposal: &Proposal) -> Result<()> {
        let invalid = |problem: String| Err(Code::InvalidRequest.error(problem));
        let staged = &proposal.first().staged;
        match self {
            Self::Whole => match proposal.first().left_out.record_ids.len() {
                count if count == 0 || (staged.skips_records && count < staged.records.len()) => Ok(()),
                count => Err(Code::ConfirmationRequired.error(format_args!(
                    "a person left out {count} of the {} records, and the action can't run without them; put them back, or cancel",
                    staged.records.len()
                ))),
            },
            Self::Everything if proposal.has_left_out() => {
                Err(Code::ConfirmationRequired.error("someone has left part of this out, so decide it on its card"))
            }
            Self::Everything => Ok(()),
            Self::Records(ids) => {
                let known: HashSet<_> = staged.records.iter().map(|record| &record.record_id).collect();
                match ids.iter().find(|id| !known.contains(id)) {
                    Some(id) => invalid(format!("recordIds names {id:?}, which is not a record of this action")),
                    None if ids.is_empty() => invalid("recordIds is empty; to approve nothing, cancel".into()),
                    None if staged.skips_records || self.declined_records(proposal.first()).is_empty() => Ok(()),
                    None => Err(all_or_none()),
                }
            }
            Self::Calls(ids) => match ids.iter().find(|id| proposal.call(id).is_none()) {
                Some(id) => invalid(format!("approvedCallIds names {id:?}, which is not a call of this batch")),
                None if ids.is_empty() && staged.write_gate == WriteGate::PerWrite => {
                    invalid("approvedCallIds is empty; to approve nothing, cancel".into())
                }
                None => Ok(()),
            },
        }
    }

    /// The records or calls that it names although they are unticked.
    pub fn puts_back(&self, proposal: &Proposal) -> HashSet<&String> {
        match self {
            Self::Whole | Self::Everything => HashSet::new(),
            Self::Records(ids) => ids.iter().filter(|id| proposal.first().left_out.record_ids.contains(*id)).collect(),
            Self::Calls(ids) => {
                ids.iter().filter(|id| proposal.call(id).is_some_and(|call| call.left_out.is_call)).collect()
            }
        }
    }

    /// A confirm addressed to a single action names it.
    pub fn names(&self, action: &StoredAction) -> bool {
        match self {
            Self::Calls(ids) => action.staged.call_id.as_ref().is_some_and(|id| ids.contains(id)),
            Self::Whole | Self::Everything | Self::Records(_) => true,
        }
    }

    /// All of a plan runs, so leaving a call unnamed declines it only in a batch.
    fn declines_call(&self, action: &StoredAction) -> bool {
        action.staged.write_gate == WriteGate::PerWrite && !self.names(action)
    }

    fn declined_records(&self, action: &StoredAction) -> Vec<String> {
        let shown = action.staged.records.iter().map(|record| &record.record_id);
        match self {
            Self::Whole => shown.filter(|id| action.left_out.record_ids.contains(*id)).cloned().collect(),
            Self::Records(ids) => {
                let chosen: HashSet<_> = ids.iter().collect();
                shown.filter(|id| !chosen.contains(id)).cloned().collect()
            }
            Self::Everything | Self::Calls(_) => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests;
