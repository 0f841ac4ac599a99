//! Expires overdue actions of all tenants, and prunes old ones. It touches only the store, and any number may run.

mod backlog;
mod prune;

use std::sync::Arc;
use std::time::Duration;

use countersign_domain::caller::OPERATE;
use countersign_proto::v1;
use countersign_proto::v1::sweeper_service_server::{SERVICE_NAME, SweeperService, SweeperServiceServer};
use countersign_service::{Answer, Gate, Listener, PRUNE_INTERVAL};
use countersign_store::Store;
use countersign_types::{Code, Result};

use tonic::Request;
use tonic::service::Routes;

const INTERVAL: Duration = Duration::from_millis(500);
const MEASURE_INTERVAL: Duration = Duration::from_secs(5);
const BATCH: u32 = 1000;
const LARGEST_REQUEST: usize = 1 << 20;

/// Expires what is overdue, in transactions of bounded size, and says how many.
pub async fn sweep(store: &Store) -> Result<u64> {
    let mut total = 0;
    loop {
        let expired = store.expire_overdue(BATCH).await?;
        total += expired;
        if expired < BATCH.into() {
            return Ok(total);
        }
    }
}

pub async fn serve(gate: Gate, listener: Listener) -> anyhow::Result<()> {
    let sweeper = Sweeper { gate: Arc::new(gate) };
    let gate = sweeper.gate.clone();
    gate.tasks.spawn(sweeper.clone().keep_at_duties());
    let routes = Routes::new(SweeperServiceServer::new(sweeper));
    gate.relay_during(gate.serve(listener, SERVICE_NAME, &[SERVICE_NAME], routes, LARGEST_REQUEST)).await
}

#[derive(Clone)]
struct Sweeper {
    gate: Arc<Gate>,
}

impl Sweeper {
    async fn keep_at_duties(self) {
        let gate = &self.gate;
        tokio::join!(
            gate.repeat("expire", INTERVAL, || async { self.pass().await.map(drop) }),
            gate.repeat("prune", PRUNE_INTERVAL, || prune::prune(gate)),
            gate.repeat("measure", MEASURE_INTERVAL, || backlog::measure(&gate.store)),
        );
    }

    async fn pass(&self) -> Result<u64> {
        let expired = sweep(&self.gate.store).await?;
        if expired > 0 {
            tracing::info!(expired, "expired overdue actions");
            self.gate.bus.wake_relay();
        }
        Ok(expired)
    }
}

#[tonic::async_trait]
impl SweeperService for Sweeper {
    async fn sweep(&self, request: Request<v1::SweepRequest>) -> Answer<v1::SweepResponse> {
        let handle = async |caller: countersign_domain::caller::Caller, _| {
            // A pass spans all tenants, so no tenant's wildcard grants it.
            if !caller.person()?.features.0.iter().any(|grant| grant == OPERATE) {
                return Err(Code::Forbidden.error(format_args!("this needs the feature {OPERATE}, by name")));
            }
            Ok(v1::SweepResponse { expired: self.pass().await? })
        };
        self.gate.answer(request, handle).await
    }
}
