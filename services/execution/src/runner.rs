//! Carries approved actions to their end: one runner for first runs, batches and recovery.

use std::convert::Infallible;
use std::time::Duration;

use countersign_domain::action::{StoredAction, past_deadline};
use countersign_domain::config::ToolKind;
use countersign_domain::phase::{NextStep, next_step};
use countersign_service::telemetry::continued;
use countersign_store::{Finished, Guarded, Lease, Renewal};
use countersign_types::{Code, Receipt};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use crate::Execution;
use crate::write::Begun;

impl Execution {
    pub fn spawn_run(&self, lease: Lease) {
        let this = self.clone();
        self.gate.tasks.spawn(async move { this.run(lease, None).await });
    }

    /// Gives the last action that it ended. None if it left the action to a runtime, or to another replica.
    pub async fn run(&self, mut lease: Lease, mut begun: Option<Begun<'_>>) -> Option<StoredAction> {
        loop {
            let (action, standing) = (lease.action(), watch::Sender::new(Renewal::Held));
            let span = tracing::info_span!("provider", action_id = %action.id(), tool = action.staged.tool_name);
            let run = self.run_one(&lease, begun.take(), &standing);
            let finished = tokio::select! {
                finished = run.instrument(continued(span, action.traceparent.as_deref())) => finished?,
                never = self.keep_renewing(&lease, &standing) => match never {},
            };
            let Some(next) = finished.next else { return Some(finished.action) };
            lease = next;
        }
    }

    /// Never cuts the run short: after a lost lease, a call in flight still has a result for the history.
    async fn keep_renewing(&self, lease: &Lease, standing: &watch::Sender<Renewal>) -> Infallible {
        let period = self.gate.config.timing.lease() / 4;
        // One that hangs on a dead connection must not hold up the next, so answers may come out of order.
        let (mut next, mut under_way) = (Instant::now() + period, FuturesUnordered::new());
        loop {
            tokio::select! {
                () = sleep_until(next) => {
                    next = Instant::now() + period;
                    under_way.push(self.run_store.renew(lease));
                }
                Some(answer) = under_way.next() => {
                    standing.send_modify(|known| *known = answer.unwrap_or(Renewal::Held).max(*known));
                }
            }
        }
    }

    async fn run_one(
        &self,
        lease: &Lease,
        begun: Option<Begun<'_>>,
        standing: &watch::Sender<Renewal>,
    ) -> Option<Finished> {
        let action = lease.action();
        // Time bears only on an action that is pending.
        let receipt = match next_step(action, action.created_at) {
            NextStep::Write => self.write(lease, begun, false, standing).await?,
            NextStep::WriteAgain => self.write(lease, None, true, standing).await?,
            NextStep::Offer => self.offer(lease).await?,
            NextStep::Fail(error) => Receipt::failed(error),
            NextStep::AwaitDecision
            | NextStep::Expire
            | NextStep::AwaitClaim
            | NextStep::AwaitReport(_)
            | NextStep::Nothing => return None,
        };
        // The receipt may be the only trace of the write, so it waits here for a store that is down.
        loop {
            match self.finish(lease, receipt.clone()).await {
                Ok(Guarded::Applied(finished)) => return Some(finished),
                Err(error) if error.code.is_transient() => tokio::time::sleep(Duration::from_millis(250)).await,
                Ok(Guarded::Refused(_)) | Err(_) => return None,
            }
        }
    }

    /// Leaves the action to its runtime, or gives the reason why it can't.
    async fn offer(&self, lease: &Lease) -> Option<Receipt> {
        let action = lease.action();
        let Some(ToolKind::Runtime(tool)) = self.gate.config.tools.get(&action.staged.tool_name).map(|tool| &tool.kind)
        else {
            return Some(Receipt::failed(Code::SchemaDrift.error("the tool no longer runs in the runtime")));
        };
        // If the store fails here, the lease lapses and recovery offers it again.
        if self.run_store.offer(lease, tool.claim_ttl).await.ok()? {
            self.gate.bus.offered(&action.staged);
            return None;
        }
        (self.run_store.renew(lease).await.ok()? == Renewal::PastDeadline).then(|| Receipt::failed(past_deadline()))
    }
}
