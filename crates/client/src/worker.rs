//! Running approved tools after the process that staged them is gone.

use std::pin::pin;
use std::time::Duration;

use countersign_types::{Action, Claim, Failure, RecordVersion, Result};
use futures::future::{Fuse, FusedFuture};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;

use crate::Client;
use crate::query::LONG_POLL;

/// No more are taken on while this many are running, or resting after an error.
const MAX_BUSY: usize = 64;
const REST: Duration = Duration::from_secs(1);

impl Client {
    /// Runs each approved action of these tools as [`Client::run_claimed`] does, several at a time. With a worker's token,
    /// those are the actions of all the agent's users.
    ///
    /// It outlasts outages of the gate. It returns after `stop`, or when its token is refused, once the tools that it
    /// began have finished.
    pub async fn run_worker<V, F>(
        &self,
        tool_names: &[impl AsRef<str>],
        versions: impl Fn(Action) -> V,
        tool: impl Fn(Claim) -> F,
        stop: impl Future<Output = ()>,
    ) -> Result<()>
    where
        V: Future<Output = Result<Vec<RecordVersion>>>,
        F: Future<Output = Result<Value, Failure>>,
    {
        let (versions, tool) = (&versions, &tool);
        let run = |action: Action| async move {
            let action_id = action.id;
            let attempt = async { self.claim_and_run(action_id, versions(action).await?, tool).await };
            if let Err(error) = attempt.await {
                tracing::warn!(%action_id, %error, "an approved action was left unfinished");
                tokio::time::sleep(REST).await;
            }
            action_id
        };
        let ask = |except: Vec<_>| async move {
            match self.wait_for_claimable(tool_names, &except, LONG_POLL).await {
                Err(error) if error.code.is_transient() => tokio::time::sleep(REST).map(|()| Ok(Vec::new())).await,
                answer => answer,
            }
        };
        let (mut busy, mut running) = (Vec::new(), FuturesUnordered::new());
        let (mut stop, mut asking) = (pin!(stop), pin!(Fuse::terminated()));
        let result = loop {
            if asking.is_terminated() && busy.len() < MAX_BUSY {
                asking.set(ask(busy.clone()).fuse());
            }
            tokio::select! {
                () = &mut stop => break Ok(()),
                Some(done) = running.next() => {
                    busy.retain(|id| *id != done);
                    // It may be claimable still, and the wait under way leaves it out.
                    asking.set(Fuse::terminated());
                }
                answer = &mut asking => match answer {
                    Ok(actions) => for action in actions {
                        busy.push(action.id);
                        running.push(run(action));
                    },
                    Err(error) => break Err(error),
                },
            }
        };
        running.count().await;
        result
    }
}
