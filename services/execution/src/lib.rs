//! Takes decisions and runs what was approved. It alone can write a target, so it also recovers lapsed leases.

// A confirm's future nests down to an MCP handshake, which is too deep for the default in a release build.
#![recursion_limit = "256"]

mod cancel;
mod claim;
mod confirm;
mod metrics;
mod policy;
mod prune;
mod query;
mod recover;
mod rpc;
mod runner;
mod wait;

use std::sync::Arc;

use countersign_proto::v1::execution_service_server::{ExecutionServiceServer, SERVICE_NAME};
use countersign_providers::Providers;
use countersign_service::{Gate, Listener};
use countersign_types::{Code, Result};

use tonic::service::Routes;
use tracing::Instrument;

#[derive(Clone)]
struct Execution {
    gate: Arc<Gate>,
    providers: Arc<Providers>,
}

pub async fn serve(gate: Gate, providers: Providers, listener: Listener) -> anyhow::Result<()> {
    let execution = Execution { gate: Arc::new(gate), providers: Arc::new(providers) };
    let gate = execution.gate.clone();
    gate.tasks.spawn(execution.clone().keep_recovering());
    gate.tasks.spawn(execution.clone().keep_pruning());
    let listening = gate.clone();
    gate.tasks.spawn(async move {
        if let Some(Err(error)) = listening.stopping.run_until_cancelled(listening.bus.listen()).await {
            tracing::warn!(%error, "waiters fall back on polling");
        }
    });
    let max_request = gate.config.limits.report_bytes();
    let service = ExecutionServiceServer::new(execution).max_decoding_message_size(max_request);
    gate.relay_during(gate.serve(listener, SERVICE_NAME, Routes::new(service), max_request)).await
}

impl Execution {
    /// Runs `work` to its end even if the caller leaves. tonic drops a handler mid-await, and a
    /// dropped query still commits, which would leave an approved action with nobody to run it.
    async fn detached<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.gate.tasks.spawn(work.in_current_span()).await.map_err(|error| Code::Internal.error(error))?
    }
}
