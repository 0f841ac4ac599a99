//! Takes decisions and runs what was approved. It alone can write a target, so it also recovers lapsed leases.

mod cancel;
mod claim;
mod confirm;
mod policy;
mod query;
mod recover;
mod rpc;
mod runner;
mod wait;

use std::sync::Arc;

use countersign_proto::v1::execution_service_server::{ExecutionServiceServer, SERVICE_NAME};
use countersign_providers::Providers;
use countersign_service::Gate;
use countersign_types::{Code, Result};
use tokio::net::TcpListener;
use tonic::service::Routes;
use tracing::Instrument;

#[derive(Clone)]
struct Execution {
    gate: Arc<Gate>,
    providers: Arc<Providers>,
}

pub async fn serve(gate: Gate, providers: Providers, listener: TcpListener) -> anyhow::Result<()> {
    let execution = Execution { gate: Arc::new(gate), providers: Arc::new(providers) };
    let gate = execution.gate.clone();
    gate.tasks.spawn(execution.clone().keep_recovering());
    let listening = gate.clone();
    gate.tasks.spawn(async move {
        if let Some(Err(error)) = listening.stopping.run_until_cancelled(listening.bus.listen()).await {
            tracing::warn!(%error, "waiters fall back on polling");
        }
    });
    // A runtime's report may be far over the limit on results, and must still end its action.
    let max_request = gate.config.limits.request_bytes.max(gate.config.limits.result_bytes.saturating_mul(8));
    let service = ExecutionServiceServer::new(execution).max_decoding_message_size(max_request);
    gate.serve_and_relay(listener, SERVICE_NAME, Routes::new(service)).await
}

impl Execution {
    /// Runs `work` to its end even if the caller leaves. tonic drops a handler mid-await, and a
    /// dropped query still commits, which would leave an approved action with nobody to run it.
    async fn detached<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.gate.tasks.spawn(work.in_current_span()).await.map_err(|error| Code::Internal.error(error))?
    }
}
