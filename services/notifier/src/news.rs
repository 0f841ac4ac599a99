//! One thing to tell about a proposal, in no channel's form yet.

use countersign_domain::action::Proposal;
use countersign_domain::approval::Approvers;
use countersign_domain::config::{Config, Show};
use countersign_domain::ids::ProposalId;
use countersign_domain::keys::digest;
use countersign_service::Gate;
use countersign_types::{Action, Status};
use serde_json::json;
use time::OffsetDateTime;

use crate::progress::{Occasion, Standing};

pub struct News<'a> {
    notifier: &'a str,
    pub config: &'a Config,
    pub shows_diff: bool,
    pub occasion: Occasion,
    pub standing: Standing,
    pub proposal_id: ProposalId,
    pub title: Option<String>,
    /// Never empty.
    pub actions: Vec<Action>,
    pub has_left_out: bool,
}

pub fn standing(proposal: &Proposal, config: &Config) -> Standing {
    let first = proposal.first();
    Standing {
        is_pending: proposal.is_pending(),
        has_ended: proposal.has_ended(),
        needs_runtime: proposal.actions().iter().any(|action| action.staged.runs_in_runtime && action.was_approved()),
        approvals: Approvers::of(proposal, config).tally(&first.approvals),
        created_at: first.created_at,
        expires_at: first.expires_at,
        now: proposal.read_at,
    }
}

impl<'a> News<'a> {
    pub fn new(
        notifier: &'a str,
        show: Show,
        occasion: Occasion,
        standing: Standing,
        proposal: Proposal,
        Gate { config, views, .. }: &'a Gate,
    ) -> Self {
        let (proposal_id, has_left_out, batch) = (proposal.id(), proposal.has_left_out(), views.batch(proposal));
        let shows_diff = show == Show::Diff;
        let title = batch.title.filter(|_| shows_diff);
        Self {
            notifier,
            config,
            shows_diff,
            occasion,
            standing,
            proposal_id,
            title,
            actions: batch.actions,
            has_left_out,
        }
    }

    /// Requester, rule, expiry and link are the same for all the actions.
    pub fn first(&self) -> &Action {
        &self.actions[0]
    }

    /// The same on every attempt.
    pub fn id(&self) -> String {
        self.id_of(self.occasion)
    }

    pub fn id_of(&self, occasion: Occasion) -> String {
        format!("msg_{:.32}", digest(json!([self.notifier, self.proposal_id.uuid(), occasion])))
    }

    /// The one that speaks for all the calls.
    pub fn status(&self) -> Status {
        use Status::*;
        let has = |status: &Status| self.actions.iter().any(|action| action.status == *status);
        [Pending, Executing, Failed, Confirmed, Expired].into_iter().find(has).unwrap_or(Cancelled)
    }

    /// Why it was cancelled. A call that was only left out of a batch has a reason too.
    pub fn reason(&self) -> Option<&String> {
        self.first().cancel_reason.as_ref().filter(|_| self.shows_diff && self.status() == Status::Cancelled)
    }

    pub fn approvals_needed(&self) -> u32 {
        self.first().approval_rule.as_ref().map_or(1, |rule| rule.count)
    }

    pub fn happened_at(&self) -> OffsetDateTime {
        let at = match self.occasion {
            Occasion::Staged => Some(self.standing.created_at),
            Occasion::Endorsed(_) | Occasion::Approved => self.first().approvals.last().map(|approval| approval.at),
            Occasion::Expiring => None,
            Occasion::Ended => self.actions.iter().filter_map(|action| action.resolved_at).max(),
        };
        at.unwrap_or(self.standing.now)
    }
}
