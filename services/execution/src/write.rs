//! Tries a provider's write until its outcome is known, or can't be.

use std::time::Duration;

use countersign_domain::action::past_deadline;
use countersign_domain::phase::outcome_unknown;
use countersign_providers::{OpenTool, RunError};
use countersign_store::{Approved, Lease, Renewal, Start};
use countersign_types::{Code, Error, Receipt};
use tokio::sync::watch;

use crate::Execution;

/// A write whose start is committed, with its tool as it was just checked.
pub struct Begun<'a> {
    pub approved: Approved,
    pub tool: OpenTool<'a>,
}

/// How one try went.
enum Try {
    Done(Receipt),
    /// The provider was not called, or certainly wrote nothing.
    NotWritten(Error),
    Doubt(Error),
    LeaseLost,
}

fn unknown(cause: &Error) -> Option<Receipt> {
    Some(Receipt::failed(outcome_unknown(&cause.message)))
}

impl Execution {
    /// `is_in_doubt` says that an earlier try may have written. None if the lease was lost.
    pub async fn write(
        &self,
        lease: &Lease,
        mut begun: Option<Begun<'_>>,
        mut is_in_doubt: bool,
        standing: &watch::Sender<Renewal>,
    ) -> Option<Receipt> {
        let (action, mut pause) = (lease.action(), Duration::from_millis(50));
        loop {
            let is_past_deadline = *standing.borrow() == Renewal::PastDeadline;
            let tried = if is_past_deadline {
                Try::NotWritten(past_deadline())
            } else {
                self.try_write(lease, begun.take(), is_in_doubt).await
            };
            match tried {
                Try::Done(receipt) => return Some(receipt),
                Try::LeaseLost => return None,
                Try::Doubt(error) => {
                    // Not the message: a provider's words may quote the input.
                    tracing::warn!(action_id = %action.id(), code = %error.code, "a write ended in doubt");
                    if !action.keeps_receipts {
                        return unknown(&error);
                    }
                    is_in_doubt = true;
                }
                Try::NotWritten(error) if error.code.is_transient() => {}
                Try::NotWritten(error) if !is_in_doubt => return Some(Receipt::failed(error)),
                // An earlier attempt may have written, or may yet. Only its receipt, or a tombstone, can tell.
                Try::NotWritten(error) => match self.providers.settle(&action.staged, error.clone().into()).await {
                    // The tool now points elsewhere, so a missing receipt may only mean that this is the wrong place to look.
                    Ok(receipt) if receipt.error.as_ref().is_some_and(|failure| failure.is(Code::SchemaDrift)) => {
                        return unknown(&error);
                    }
                    Ok(receipt) => return Some(receipt),
                    Err(error) if is_past_deadline => return unknown(&error),
                    Err(_) => {}
                },
            }
            if *standing.borrow() == Renewal::Lost || self.gate.stopping.is_cancelled() {
                return None;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    async fn try_write(&self, lease: &Lease, begun: Option<Begun<'_>>, is_retry: bool) -> Try {
        let Begun { approved, tool } = match begun {
            Some(begun) => begun,
            None => match self.begin(lease, is_retry).await {
                Ok(Some(begun)) => begun,
                Ok(None) => return Try::LeaseLost,
                Err(error) => return Try::NotWritten(error),
            },
        };
        match tool.execute(approved).await {
            Ok(receipt) => Try::Done(receipt),
            Err(RunError::Refused(error)) => Try::NotWritten(error),
            Err(RunError::Doubt(error)) => Try::Doubt(error),
        }
    }

    /// None if the lease was lost.
    async fn begin(&self, lease: &Lease, is_retry: bool) -> Result<Option<Begun<'_>>, Error> {
        let tool = self.providers.reopen(&lease.action().staged).await?;
        if lease.action().keeps_receipts && !tool.contract.described.keeps_receipts {
            return Err(Code::SchemaDrift.error("the tool has stopped keeping receipts"));
        }
        match self.run_store.start(lease, &tool.contract.schema, is_retry).await? {
            Start::Started(approved) => Ok(Some(Begun { approved: *approved, tool })),
            Start::Barred(error) => Err(error),
            Start::LeaseLost => Ok(None),
        }
    }
}
