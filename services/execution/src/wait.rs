//! Long polls. A notice wakes them, and the store has the last word.

use std::time::Duration;

use countersign_domain::action::{Proposal, ProposalId, not_found};
use countersign_domain::caller::{Caller, Person};
use countersign_events::{Notice, Notices};
use countersign_types::{Changes, Result};
use tokio::time::{Instant, timeout_at};

use crate::Execution;

fn deadline(wait_seconds: Option<u32>) -> Instant {
    Instant::now() + Duration::from_secs(wait_seconds.unwrap_or(25).min(60).into())
}

impl Execution {
    /// Waits for the proposal's end, and goes on to its successor if it was superseded.
    pub async fn follow(
        &self,
        caller: &Caller,
        mut id: ProposalId,
        wait_seconds: Option<u32>,
        until_claimable: bool,
    ) -> Result<Proposal> {
        let deadline = deadline(wait_seconds);
        let is_over =
            |proposal: &Proposal| proposal.has_ended() || (until_claimable && proposal.first().is_claimable());
        loop {
            let notices = self.gate.bus.subscribe();
            let proposal = self.visible(caller, id).await?;
            let proposal = self.wait_until(notices, id, proposal, deadline, is_over).await?;
            let first = proposal.first();
            let Some(successor) = first.superseded_by else { return Ok(proposal) };
            id = match (id, first.staged.batch_id) {
                (ProposalId::Batch(_), _) => ProposalId::Batch(successor),
                (ProposalId::Action(_), None) => ProposalId::Action(successor),
                (ProposalId::Action(_), Some(_)) => {
                    let batch = self.visible(caller, ProposalId::Batch(successor)).await?;
                    let twin = batch
                        .actions()
                        .iter()
                        .find(|action| action.staged.batch_position == first.staged.batch_position);
                    ProposalId::Action(twin.ok_or_else(not_found)?.id())
                }
            };
        }
    }

    /// `notices` must date from before `proposal` was read.
    pub async fn wait_until(
        &self,
        mut notices: Notices,
        id: ProposalId,
        mut proposal: Proposal,
        deadline: Instant,
        is_over: impl Fn(&Proposal) -> bool,
    ) -> Result<Proposal> {
        while !is_over(&proposal) && self.wake(&mut notices, deadline, |notice| notice.concerns(id)).await {
            proposal = self.gate.store.load(&proposal.requester().tenant_id, id).await?;
        }
        Ok(proposal)
    }

    pub async fn changes(&self, person: &Person, cursor: Option<String>, wait_seconds: Option<u32>) -> Result<Changes> {
        let (store, config) = (&self.gate.store, &self.gate.config);
        let (deadline, mut notices) = (deadline(wait_seconds), self.gate.bus.subscribe());
        let mut changes = store.changes(person, config, cursor.as_deref()).await?;
        while cursor.is_some()
            && changes.action_ids.is_empty()
            && !changes.reset
            && self.wake(&mut notices, deadline, |notice| notice.tenant_id == person.tenant_id).await
        {
            // In a busy tenant this turns a query for each notice into a few a second.
            tokio::time::sleep(Duration::from_millis(100)).await;
            changes = store.changes(person, config, Some(&changes.cursor)).await?;
        }
        Ok(changes)
    }

    /// False when the time is up, or the service is stopping.
    async fn wake(&self, notices: &mut Notices, deadline: Instant, matters: impl Fn(&Notice) -> bool) -> bool {
        Instant::now() < deadline
            && matches!(
                self.gate.stopping.run_until_cancelled(timeout_at(deadline, notices.next(matters))).await,
                Some(Ok(()))
            )
    }
}
