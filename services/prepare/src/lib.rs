//! Reads targets and stages writes. It holds no credential that could write a target.

mod calls;
mod input;
mod lineage;
mod read;
mod repeat;
mod restage;
mod rpc;
mod stage;
mod submission;

use std::sync::Arc;
use std::time::Duration;

use countersign_proto::v1::prepare_service_server::{PrepareServiceServer, SERVICE_NAME};
use countersign_providers::Providers;
use countersign_service::{Gate, Listener};
use input::InputChecks;
use tonic::service::Routes;

struct Prepare {
    gate: Gate,
    providers: Providers,
    inputs: InputChecks,
    /// For tools without `ttl_seconds`.
    default_ttl: Duration,
}

pub async fn serve(gate: Gate, providers: Providers, default_ttl: Duration, listener: Listener) -> anyhow::Result<()> {
    let max_request = gate.config.limits.request_bytes;
    let prepare = Arc::new(Prepare { gate, providers, inputs: InputChecks::new(), default_ttl });
    let service = PrepareServiceServer::from_arc(prepare.clone()).max_decoding_message_size(max_request);
    prepare.gate.serve(listener, SERVICE_NAME, &[SERVICE_NAME], Routes::new(service), max_request).await
}
