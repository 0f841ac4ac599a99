//! What each service starts with: tokens, telemetry, health and shutdown.

mod admission;
mod auth;
mod body_budget;
mod claims;
mod health;
mod issuer_keys;
mod listener;
mod server;
pub mod telemetry;

use std::sync::Arc;
use std::time::Duration;

pub use admission::{Admission, Purpose, begin_waiting, charge_to, overloaded, tenant_share};
pub use auth::Authenticator;
pub use claims::claimed_tenant;
use countersign_domain::caller::{Bearer, Caller};
use countersign_domain::config::Config;
use countersign_domain::view::Views;
use countersign_events::Bus;
use countersign_proto::{bearer_token, to_status};
use countersign_store::{Store, for_tenant};
use countersign_types::Result;
pub use health::{health, is_serving};
pub use listener::Listener;
pub use server::{stop_signal, with_reflection};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::{Request, Response, Status};

pub const PRUNE_INTERVAL: Duration = Duration::from_mins(10);

pub type Answer<T> = Result<Response<T>, Status>;

/// What every service but the gateway has.
pub struct Gate {
    pub config: Arc<Config>,
    pub store: Store,
    pub bus: Bus,
    pub auth: Authenticator,
    pub views: Views,
    /// Work that a shutdown waits for.
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl Gate {
    /// Answers an RPC. No handler is reached without a verified caller, out of whose tenant's shares it works.
    pub async fn answer<In, Out, F>(&self, request: Request<In>, handle: impl FnOnce(Caller, In) -> F) -> Answer<Out>
    where
        F: Future<Output = Result<Out>>,
    {
        self.answer_bearer(request, |bearer, message| async { handle(bearer.caller()?, message).await }).await
    }

    /// For the few RPCs that a worker may call too.
    pub async fn answer_bearer<In, Out, F: Future<Output = Result<Out>>>(
        &self,
        request: Request<In>,
        handle: impl FnOnce(Bearer, In) -> F,
    ) -> Answer<Out> {
        let (metadata, _, message) = request.into_parts();
        let answer = async {
            let bearer = self.auth.bearer(bearer_token(&metadata)?).await?;
            let tenant_id = bearer.tenant_id().to_owned();
            charge_to(&tenant_id)?;
            for_tenant(&tenant_id, handle(bearer, message)).await
        };
        answer.await.map(Response::new).map_err(to_status)
    }

    /// Removes batch after batch, until one is empty or the service stops.
    pub async fn prune<F: Future<Output = Result<u64>>>(&self, what: &str, batch: impl Fn() -> F) -> Result<()> {
        let mut removed = 0;
        while !self.stopping.is_cancelled()
            && let count @ 1.. = batch().await?
        {
            removed += count;
        }
        if removed > 0 {
            tracing::info!(what, removed, "pruned");
        }
        Ok(())
    }

    /// Runs a background duty at intervals until shutdown. A pass that fails is tried again at the next.
    pub async fn repeat<F: Future<Output = Result<()>>>(&self, duty: &str, interval: Duration, pass: impl Fn() -> F) {
        while !self.stopping.is_cancelled() {
            if let Err(error) = pass().await {
                tracing::warn!(duty, %error, "a pass failed");
            }
            self.stopping.run_until_cancelled(tokio::time::sleep(interval)).await;
        }
    }
}
