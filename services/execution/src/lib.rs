//! Takes decisions and runs what was approved. It alone can write a target, so it also recovers lapsed leases.

mod cancel;
mod claim;
mod confirm;
mod finding;
mod finish;
mod gateway_rpc;
mod metrics;
mod policy;
mod prune;
mod query;
mod recover;
mod rpc;
mod runner;
mod selection;
mod slack;
mod wait;
mod worker;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use countersign_proto::internal::gateway_service_server::GatewayServiceServer;
use countersign_proto::v1::execution_service_server::{ExecutionServiceServer, SERVICE_NAME};
use countersign_providers::Providers;
use countersign_service::{Gate, Listener};
use countersign_sharing::Places;
use countersign_store::Store;
use tonic::service::Routes;

#[derive(Clone)]
struct Execution {
    gate: Arc<Gate>,
    providers: Arc<Providers>,
    /// A run outlives its request, so the limit on requests alone wouldn't bound the runs.
    runs: Places,
    run_store: Store,
    slack_secrets: Arc<HashMap<String, String>>,
}

/// `slack_secrets` has the signing secret of each notifier that has buttons.
pub async fn serve(
    gate: Gate,
    providers: Providers,
    slack_secrets: HashMap<String, String>,
    listener: Listener,
) -> anyhow::Result<()> {
    let runs = Places::new(4 * gate.config.limits.concurrent_requests as usize);
    let (run_store, slack_secrets) = (gate.store.for_runs(), slack_secrets.into());
    let execution = Execution { gate: gate.into(), providers: providers.into(), runs, run_store, slack_secrets };
    let gate = execution.gate.clone();
    gate.tasks.spawn(execution.clone().keep_recovering());
    gate.tasks.spawn(execution.clone().keep_pruning());
    gate.tasks.spawn(execution.clone().keep_polling());
    let listening = gate.clone();
    gate.tasks.spawn(async move {
        if let Some(Err(error)) = listening.stopping.run_until_cancelled(listening.bus.listen()).await {
            tracing::warn!(%error, "waiters fall back on polling");
        }
    });
    let max_request = gate.config.limits.report_bytes();
    let for_gateway =
        GatewayServiceServer::new(execution.clone()).max_decoding_message_size(gateway_rpc::LARGEST_REQUEST);
    let routes = Routes::new(ExecutionServiceServer::new(execution).max_decoding_message_size(max_request))
        .add_service(for_gateway);
    gate.relay_during(gate.serve(listener, SERVICE_NAME, &[SERVICE_NAME], routes, max_request)).await
}
