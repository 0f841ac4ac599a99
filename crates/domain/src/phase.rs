//! Where an action stands, and what comes next. Confirms, claims and recovery all decide by this file.

use countersign_types::{Code, Error, Status};
use serde::Deserialize;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::action::StoredAction;
use crate::ids::{ActionId, ClaimId};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Columns")]
pub enum Phase {
    Pending,
    /// Approved, and its provider has not been called.
    Queued,
    /// Its provider has been called at least once.
    Running,
    /// Its runtime may claim it.
    Offered,
    Claimed(ClaimId),
    /// Its runtime never came or went silent, and the gate has taken it back.
    Withdrawn(Option<ClaimId>),
    /// The claim stays known, so that a report which comes late, or twice, still gets its answer.
    Ended(Status, Option<ClaimId>),
}

#[derive(Deserialize)]
struct Columns {
    id: ActionId,
    status: Status,
    attempts: i32,
    offered: bool,
    claim_id: Option<ClaimId>,
    lease_token: Option<Uuid>,
}

/// The lease token of a claim. It is derived, so that any replica can act for the claim, and no other token equals it.
pub fn claim_token(action: ActionId) -> Uuid {
    action.0
}

impl From<Columns> for Phase {
    fn from(Columns { id, status, attempts, offered, claim_id, lease_token }: Columns) -> Self {
        match (status, claim_id) {
            (Status::Pending, _) => Self::Pending,
            (_, claim) if status.has_ended() => Self::Ended(status, claim),
            (_, Some(claim)) if lease_token == Some(claim_token(id)) => Self::Claimed(claim),
            (_, None) if offered && lease_token.is_none() => Self::Offered,
            (_, claim) if offered => Self::Withdrawn(claim),
            _ if attempts > 0 => Self::Running,
            _ => Self::Queued,
        }
    }
}

impl Phase {
    pub fn status(&self) -> Status {
        match self {
            Self::Pending => Status::Pending,
            Self::Queued | Self::Running | Self::Offered | Self::Claimed(_) | Self::Withdrawn(_) => Status::Executing,
            Self::Ended(status, _) => *status,
        }
    }

    /// The claim that holds the action, or once did.
    pub fn claim(&self) -> Option<&ClaimId> {
        match self {
            Self::Claimed(claim) => Some(claim),
            Self::Withdrawn(claim) | Self::Ended(_, claim) => claim.as_ref(),
            Self::Pending | Self::Queued | Self::Running | Self::Offered => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum NextStep<'a> {
    AwaitDecision,
    Expire,
    Write,
    /// An earlier attempt may have written. Its receipt will tell.
    WriteAgain,
    Offer,
    AwaitClaim,
    AwaitReport(&'a ClaimId),
    Fail(Error),
    Nothing,
}

/// `now` is by the store's clock.
pub fn next_step(action: &StoredAction, now: OffsetDateTime) -> NextStep<'_> {
    match &action.phase {
        Phase::Pending if action.expires_at <= now => NextStep::Expire,
        Phase::Pending => NextStep::AwaitDecision,
        Phase::Queued if action.has_nothing_left() => {
            NextStep::Fail(Code::Declined.error("no record was approved by everyone"))
        }
        Phase::Queued if action.staged.runs_in_runtime => NextStep::Offer,
        Phase::Queued => NextStep::Write,
        Phase::Running if action.keeps_receipts => NextStep::WriteAgain,
        Phase::Running => NextStep::Fail(outcome_unknown("the replica that ran it stopped answering")),
        Phase::Offered => NextStep::AwaitClaim,
        Phase::Claimed(claim) => NextStep::AwaitReport(claim),
        Phase::Withdrawn(None) => {
            NextStep::Fail(Code::NeverClaimed.error("the agent's runtime did not claim the action in time"))
        }
        Phase::Withdrawn(Some(_)) => NextStep::Fail(outcome_unknown("the runtime claimed it and stopped answering")),
        Phase::Ended(..) => NextStep::Nothing,
    }
}

pub fn outcome_unknown(cause: &str) -> Error {
    Code::OutcomeUnknown.error(format_args!("it is not known whether the write happened: {cause}"))
}

#[cfg(test)]
mod tests {
    use countersign_types::FailedRecord;

    use super::*;
    use crate::samples;

    /// Every combination of the columns that bear on the next step, and whether its write was begun.
    fn every_row() -> impl Iterator<Item = (StoredAction, bool)> {
        use Status::*;
        let rows = [Pending, Executing, Confirmed, Failed, Cancelled, Expired]
            .map(|status| (0..192).map(move |bits| (status, bits)));
        rows.into_iter().flatten().map(|(status, bits)| {
            let (bit, mut action) = (|n: u32| bits >> n & 1 == 1, samples::action(&["1"]));
            let claim_id = (bit(0) && bit(1)).then(|| ClaimId::new("claim".into()).unwrap());
            let lease_token = [None, Some(claim_token(action.id())), Some(Uuid::max())][bits >> 6];
            let attempts = i32::from(claim_id.is_some() || (!bit(0) && bit(2)));
            action.phase = Columns { id: action.id(), status, attempts, offered: bit(0), claim_id, lease_token }.into();
            (action.keeps_receipts, action.staged.runs_in_runtime) = (bit(3), bit(4));
            action.failed_records.extend(bit(5).then(|| FailedRecord::stale("1")));
            assert_eq!(action.status(), status);
            (action, attempts > 0)
        })
    }

    #[test]
    fn only_an_approved_action_is_written_and_only_a_receipt_lets_that_be_tried_twice() {
        for (action, was_begun) in every_row() {
            let is_executing = action.status() == Status::Executing;
            match next_step(&action, action.created_at) {
                NextStep::Write => {
                    assert!(is_executing && !was_begun && !action.staged.runs_in_runtime && !action.has_nothing_left())
                }
                NextStep::WriteAgain => assert!(is_executing && was_begun && action.keeps_receipts),
                NextStep::Offer | NextStep::AwaitClaim => assert!(is_executing && !was_begun),
                NextStep::AwaitReport(_) => assert!(is_executing && was_begun),
                NextStep::Fail(error) => assert!(is_executing && was_begun == (error.code == Code::OutcomeUnknown)),
                NextStep::AwaitDecision | NextStep::Expire => assert_eq!(action.status(), Status::Pending),
                NextStep::Nothing => assert!(action.status().has_ended()),
            }
        }
    }

    #[test]
    fn time_runs_out_only_for_a_pending_action() {
        for (action, _) in every_row() {
            let (early, late) = (next_step(&action, action.created_at), next_step(&action, action.expires_at));
            match action.phase {
                Phase::Pending => assert_eq!((early, late), (NextStep::AwaitDecision, NextStep::Expire)),
                _ => assert_eq!(early, late),
            }
        }
    }
}
