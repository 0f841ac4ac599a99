use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic_health::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, health_check_response};

const PATIENCE: Duration = Duration::from_secs(3);

/// The gRPC health service, and the task that keeps it in step with `is_ready` until `stopping`.
pub async fn health<Check: Fn() -> F, F: Future<Output = bool>>(
    services: &[&str],
    stopping: &CancellationToken,
    is_ready: Check,
) -> (HealthServer<impl Health + use<Check, F>>, impl Future<Output = ()>) {
    let (reporter, server) = tonic_health::server::health_reporter();
    let report = async move |status| {
        for service in services.iter().chain(&[""]) {
            reporter.set_service_status(service, status).await;
        }
    };
    report(ServingStatus::NotServing).await;
    let follow = async move {
        while !stopping.is_cancelled() {
            let (status, pause) = match tokio::time::timeout(PATIENCE, is_ready()).await {
                Ok(true) => (ServingStatus::Serving, Duration::from_secs(1)),
                _ => (ServingStatus::NotServing, Duration::from_millis(100)),
            };
            report(status).await;
            stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        report(ServingStatus::NotServing).await;
    };
    (server, follow)
}

/// Asks another process.
pub async fn is_serving(channel: Channel) -> Result<bool, tonic::Status> {
    let mut request = tonic::Request::new(HealthCheckRequest::default());
    request.set_timeout(PATIENCE);
    Ok(HealthClient::new(channel).check(request).await?.get_ref().status()
        == health_check_response::ServingStatus::Serving)
}
