//! Long polls. A notice or the shared poll wakes them, and the store has the last word.

use std::time::Duration;

use countersign_domain::action::{Proposal, not_found};
use countersign_domain::caller::{Caller, Person};
use countersign_domain::ids::{ActionId, BatchId, ProposalId};
use countersign_domain::phase::Phase;
use countersign_events::{Topic, Watch};
use countersign_service::begin_waiting;
use countersign_types::{Changes, Result};
use tokio::time::{Instant, timeout_at};

use crate::Execution;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub fn deadline(wait_seconds: Option<u32>) -> Instant {
    Instant::now() + Duration::from_secs(wait_seconds.unwrap_or(25).min(60).into())
}

impl Execution {
    pub async fn keep_polling(self) {
        self.gate.repeat("poll", POLL_INTERVAL, || self.gate.bus.waiters.poll(&self.gate.store)).await;
    }

    /// Waits for the proposal's end, and goes on to its successor if it was superseded, or staged again by a
    /// person after it had expired.
    pub async fn wait(
        &self,
        caller: &Caller,
        mut id: ProposalId,
        wait_seconds: Option<u32>,
        until_claimable: bool,
    ) -> Result<Proposal> {
        let deadline = deadline(wait_seconds);
        let is_over =
            |proposal: &Proposal| proposal.has_ended() || (until_claimable && proposal.first().phase == Phase::Offered);
        loop {
            let mut watch = self.gate.bus.waiters.watch(match id {
                ProposalId::Action(id) if until_claimable => Topic::Offer(id),
                _ => Topic::End(id),
            });
            let proposal = self.visible(caller, id).await?;
            let proposal = self.wait_until(&mut watch, id, proposal, deadline, is_over).await?;
            let first = proposal.first();
            if let (ProposalId::Action(_), Some(later)) = (id, first.revived_as()) {
                id = ProposalId::Action(later);
                continue;
            }
            let Some(successor) = first.superseded_by else { return Ok(proposal) };
            id = match (id, first.staged.batch_id) {
                (ProposalId::Batch(_), _) => ProposalId::Batch(BatchId(successor)),
                (ProposalId::Action(_), None) => ProposalId::Action(ActionId(successor)),
                (ProposalId::Action(_), Some(_)) => {
                    let batch = self.visible(caller, ProposalId::Batch(BatchId(successor))).await?;
                    ProposalId::Action(batch.call_at(first.staged.batch_position).ok_or_else(not_found)?.id())
                }
            };
        }
    }

    /// `watch` must date from before `proposal` was read.
    pub async fn wait_until(
        &self,
        watch: &mut Watch,
        id: ProposalId,
        mut proposal: Proposal,
        deadline: Instant,
        is_over: impl Fn(&Proposal) -> bool,
    ) -> Result<Proposal> {
        let mut has_time = Instant::now() < deadline;
        // It is read once more when the time is up, since nothing need wake a waiter for an approval.
        while has_time && !is_over(&proposal) {
            has_time = self.is_woken(watch, deadline).await?;
            proposal = self.gate.store.load(&proposal.requester().tenant_id, id).await?;
        }
        Ok(proposal)
    }

    pub async fn wait_for_changes(
        &self,
        person: &Person,
        cursor: Option<String>,
        wait_seconds: Option<u32>,
    ) -> Result<Changes> {
        let (store, config) = (&self.gate.store, &self.gate.config);
        let deadline = deadline(wait_seconds);
        let mut watch = self.gate.bus.waiters.watch(Topic::Tenant(person.tenant_id.clone()));
        let mut changes = store.changes(person, config, cursor.as_deref()).await?;
        while cursor.is_some()
            && changes.action_ids.is_empty()
            && !changes.reset
            && self.is_woken(&mut watch, deadline).await?
        {
            // In a busy tenant this turns a query for each notice into a few a second.
            tokio::time::sleep(Duration::from_millis(100)).await;
            changes = store.changes(person, config, Some(&changes.cursor)).await?;
        }
        Ok(changes)
    }

    /// False when the time is up, or the service is stopping.
    pub async fn is_woken(&self, watch: &mut Watch, deadline: Instant) -> Result<bool> {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        begin_waiting()?;
        Ok(matches!(self.gate.stopping.run_until_cancelled(timeout_at(deadline, watch.woken())).await, Some(Ok(()))))
    }
}
