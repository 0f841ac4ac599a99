//! Carries approved actions to their end: one runner for first runs, batches and recovery.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use countersign_domain::action::past_deadline;
use countersign_domain::config::ToolKind;
use countersign_domain::ending::Ending;
use countersign_providers::RunError;
use countersign_store::{Finished, Lease, Renewal, Start};
use countersign_types::{Code, Error, Receipt, Result, Step};
use serde_json::json;
use tracing::Instrument;

use crate::Execution;

/// How one try at an action's write went.
enum Try {
    Done(Receipt),
    /// The provider was not called, or certainly wrote nothing.
    NotWritten(Error),
    Doubt(Error),
    LeaseLost,
}

/// What the renewals have learned, for a run that is waiting to try again.
#[derive(Default)]
struct Standing {
    is_past_deadline: AtomicBool,
    is_lost: AtomicBool,
}

impl Execution {
    pub fn spawn_run(&self, lease: Lease) {
        let this = self.clone();
        let run = async move {
            let mut next = Some(lease);
            while let Some(lease) = next {
                let standing = Standing::default();
                next = tokio::select! {
                    next = this.run(&lease, &standing) => next,
                    never = this.keep_renewing(&lease, &standing) => match never {},
                };
            }
        };
        self.gate.tasks.spawn(run.in_current_span());
    }

    /// Never cuts the run short: after a lost lease, a call in flight still has a result for the history.
    async fn keep_renewing(&self, lease: &Lease, standing: &Standing) -> Infallible {
        loop {
            tokio::time::sleep(self.gate.config.timing.lease() / 4).await;
            match self.gate.store.renew(lease).await {
                Ok(Renewal::PastDeadline) => standing.is_past_deadline.store(true, Ordering::Relaxed),
                Ok(Renewal::Lost) => standing.is_lost.store(true, Ordering::Relaxed),
                Ok(Renewal::Held) | Err(_) => {}
            }
        }
    }

    /// The lease on the batch's next call, if this one ended well.
    async fn run(&self, lease: &Lease, standing: &Standing) -> Option<Lease> {
        let action = lease.action();
        let receipt = if !action.failed_records.is_empty() && action.failed_records.len() == action.staged.records.len()
        {
            Receipt::failed(Code::Declined.error("no record was approved by everyone"))
        } else if action.staged.runs_in_runtime {
            self.hand_to_runtime(lease).await?
        } else {
            self.write(lease, standing).await?
        };
        // The receipt may be the only trace of the write, so it waits here for a store that is down.
        loop {
            match self.finish(lease, receipt.clone()).await {
                Ok(finished) => return finished?.next,
                Err(error) if error.code.is_transient() => tokio::time::sleep(Duration::from_millis(500)).await,
                Err(_) => return None,
            }
        }
    }

    /// None if the lease was lost, and the action is another's to end.
    pub async fn finish(&self, lease: &Lease, receipt: Receipt) -> Result<Option<Finished>> {
        let (store, action) = (&self.gate.store, lease.action());
        let ending = Ending::new(receipt, &action.failed_records, self.gate.config.limits.result_bytes);
        let Some(finished) = store.finish(lease, &ending).await? else {
            let stored = store.reload(action).await?;
            // A repeated report, or a commit whose answer was lost, is no news.
            if stored.execution_result.as_ref() != Some(&ending.result) {
                store
                    .note(
                        &[action.id()],
                        Step::LateResult,
                        None,
                        "it came after the lease was lost",
                        Some(json!(ending.result)),
                    )
                    .await?;
            }
            return Ok(None);
        };
        self.gate.bus.ended(&action.staged);
        if let Some(note) = &ending.note {
            tracing::warn!(action_id = %action.id(), note);
            _ = store.note(&[action.id()], Step::EventDropped, None, note, None).await;
        }
        Ok(Some(finished))
    }

    /// Tries until the outcome is known or the deadline has passed. None if the lease was lost.
    async fn write(&self, lease: &Lease, standing: &Standing) -> Option<Receipt> {
        let action = lease.action();
        let mut doubt =
            (action.attempts > 0).then(|| Code::Unavailable.error("the replica that ran it stopped answering"));
        let mut pause = Duration::from_millis(50);
        loop {
            if let Some(doubt) = doubt.as_ref().filter(|_| !action.keeps_receipts) {
                return Some(unknown(doubt));
            }
            let is_past_deadline = standing.is_past_deadline.load(Ordering::Relaxed);
            let tried = if is_past_deadline { Try::NotWritten(past_deadline()) } else { self.try_write(lease).await };
            match tried {
                Try::Done(receipt) => return Some(receipt),
                Try::LeaseLost => return None,
                Try::Doubt(error) => {
                    tracing::warn!(action_id = %action.id(), %error, "a write ended in doubt");
                    doubt = Some(error);
                }
                Try::NotWritten(error) if error.code.is_transient() => {}
                Try::NotWritten(error) if doubt.is_none() => return Some(Receipt::failed(error)),
                // An earlier attempt may have written, or may yet. Only its receipt, or a tombstone, can tell.
                Try::NotWritten(error) => match self.providers.settle(&action.staged, error.clone().into()).await {
                    // The tool now points elsewhere, so a missing receipt may only mean that this is the wrong place to look.
                    Ok(receipt) if receipt.error.as_ref().is_some_and(|failure| failure.is(Code::SchemaDrift)) => {
                        return Some(unknown(&error));
                    }
                    Ok(receipt) => return Some(receipt),
                    Err(error) if is_past_deadline => return Some(unknown(&error)),
                    Err(_) => {}
                },
            }
            if standing.is_lost.load(Ordering::Relaxed) || self.gate.stopping.is_cancelled() {
                return None;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    async fn try_write(&self, lease: &Lease) -> Try {
        let action = lease.action();
        let tool = match self.providers.reopen(&action.staged).await {
            Ok(tool) => tool,
            Err(error) => return Try::NotWritten(error),
        };
        if action.keeps_receipts && !tool.contract.described.keeps_receipts {
            return Try::NotWritten(Code::SchemaDrift.error("the tool has stopped keeping receipts"));
        }
        match self.gate.store.start(lease, &tool.contract.schema).await {
            Ok(Start::Started(approved)) => match tool.execute(approved).await {
                Ok(receipt) => Try::Done(receipt),
                Err(RunError::Refused(error)) => Try::NotWritten(error),
                Err(RunError::Doubt(error)) => Try::Doubt(error),
            },
            Ok(Start::Barred(error)) | Err(error) => Try::NotWritten(error),
            Ok(Start::LeaseLost) => Try::LeaseLost,
        }
    }

    /// Offers the action to its runtime. If it was offered before, this is recovery, and the runtime has failed to show.
    async fn hand_to_runtime(&self, lease: &Lease) -> Option<Receipt> {
        let action = lease.action();
        if action.claim_id.is_some() {
            return Some(unknown(&Code::Unavailable.error("the runtime claimed it and stopped answering")));
        }
        if action.offered {
            return Some(Receipt::failed(
                Code::NeverClaimed.error("the agent's runtime did not claim the action in time"),
            ));
        }
        let Some(ToolKind::Runtime(tool)) = self.gate.config.tools.get(&action.staged.tool_name).map(|tool| &tool.kind)
        else {
            return Some(Receipt::failed(Code::SchemaDrift.error("the tool no longer runs in the runtime")));
        };
        // If the store fails here, the lease lapses and recovery offers it again.
        if self.gate.store.offer(lease, tool.claim_ttl).await.ok()? {
            self.gate.bus.changed(&action.staged);
            return None;
        }
        (self.gate.store.renew(lease).await.ok()? == Renewal::PastDeadline).then(|| Receipt::failed(past_deadline()))
    }
}

fn unknown(cause: &Error) -> Receipt {
    Receipt::failed(
        Code::OutcomeUnknown.error(format_args!("it is not known whether the write happened: {}", cause.message)),
    )
}
