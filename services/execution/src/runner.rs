//! Carries approved actions to their end: one runner for first runs, batches and recovery.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use countersign_domain::action::{StoredAction, past_deadline};
use countersign_domain::config::ToolKind;
use countersign_domain::ending::Ending;
use countersign_providers::RunError;
use countersign_service::telemetry::continued;
use countersign_store::{Approved, Finished, Lease, Renewal, Start};
use countersign_types::{Code, Error, Receipt, Result, Step};
use serde_json::json;
use tokio::task::JoinHandle;
use tracing::Instrument;

use crate::{Execution, metrics};

/// Gives the last action that the run ended. None if it left the action to a runtime, or to another replica.
pub type Run = JoinHandle<Option<StoredAction>>;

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
    /// `started` is the proof of a start that was committed with the approval.
    pub fn spawn_run(&self, mut lease: Lease, mut started: Option<Approved>) -> Run {
        let this = self.clone();
        self.gate.tasks.spawn(async move {
            loop {
                let (action, standing) = (lease.action(), Standing::default());
                let span = tracing::info_span!("provider", action_id = %action.id(), tool = action.staged.tool_name);
                let run = this.run(&lease, started.take(), &standing);
                let finished = tokio::select! {
                    finished = run.instrument(continued(span, action.traceparent.as_deref())) => finished?,
                    never = this.keep_renewing(&lease, &standing) => match never {},
                };
                let Some(next) = finished.next else { return Some(finished.action) };
                lease = next;
            }
        })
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

    async fn run(&self, lease: &Lease, started: Option<Approved>, standing: &Standing) -> Option<Finished> {
        let action = lease.action();
        let receipt = if action.has_nothing_left() {
            Receipt::failed(Code::Declined.error("no record was approved by everyone"))
        } else if action.staged.runs_in_runtime {
            self.hand_to_runtime(lease).await?
        } else {
            self.write(lease, started, standing).await?
        };
        // The receipt may be the only trace of the write, so it waits here for a store that is down.
        loop {
            match self.finish(lease, receipt.clone()).await {
                Ok(finished) => return finished,
                Err(error) if error.code.is_transient() => tokio::time::sleep(Duration::from_millis(500)).await,
                Err(_) => return None,
            }
        }
    }

    /// None if the lease was lost, and the action is another's to end.
    pub async fn finish(&self, lease: &Lease, receipt: Receipt) -> Result<Option<Finished>> {
        let (store, action) = (&self.gate.store, lease.action());
        let stale = receipt.failed_records.iter().filter(|record| record.error.is(Code::StaleVersion)).count();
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
        metrics::stale_records(stale, "write");
        if let Some(note) = &ending.note {
            tracing::warn!(action_id = %action.id(), note);
            _ = store.note(&[action.id()], Step::EventDropped, None, note, None).await;
        }
        Ok(Some(finished))
    }

    /// Tries until the outcome is known or the deadline has passed. None if the lease was lost.
    async fn write(&self, lease: &Lease, mut started: Option<Approved>, standing: &Standing) -> Option<Receipt> {
        let action = lease.action();
        let was_tried_before = action.attempts > 0 && started.is_none();
        let mut doubt = was_tried_before.then(|| Code::Unavailable.error("the replica that ran it stopped answering"));
        let mut pause = Duration::from_millis(50);
        loop {
            if let Some(doubt) = doubt.as_ref().filter(|_| !action.keeps_receipts) {
                return Some(unknown(doubt));
            }
            let is_past_deadline = standing.is_past_deadline.load(Ordering::Relaxed);
            let tried = if is_past_deadline {
                Try::NotWritten(past_deadline())
            } else {
                self.try_write(lease, started.take()).await
            };
            match tried {
                Try::Done(receipt) => return Some(receipt),
                Try::LeaseLost => return None,
                Try::Doubt(error) => {
                    // Not the message: a provider's words may quote the input.
                    tracing::warn!(action_id = %action.id(), code = %error.code, "a write ended in doubt");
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

    async fn try_write(&self, lease: &Lease, started: Option<Approved>) -> Try {
        let action = lease.action();
        let tool = match self.providers.reopen(&action.staged).await {
            Ok(tool) => tool,
            Err(error) => return Try::NotWritten(error),
        };
        if action.keeps_receipts && !tool.contract.described.keeps_receipts {
            return Try::NotWritten(Code::SchemaDrift.error("the tool has stopped keeping receipts"));
        }
        let start = match started {
            Some(approved) => Ok(Start::Started(approved.into())),
            None => self.gate.store.start(lease, &tool.contract.schema).await,
        };
        match start {
            Ok(Start::Started(approved)) => match tool.execute(*approved).await {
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
