//! Passes gRPC calls on by their service's name, without decoding them.

use axum::Router;
use axum::extract::Request;
use axum::routing::post;
use countersign_proto::v1::{execution_service_server, prepare_service_server, sweeper_service_server};
use countersign_proto::{lazy_channel, to_status};
use countersign_types::Code;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;

use crate::Settings;

pub fn routes(settings: &Settings) -> anyhow::Result<Router> {
    let services = [
        (prepare_service_server::SERVICE_NAME, &settings.prepare_url),
        (execution_service_server::SERVICE_NAME, &settings.execution_url),
        (sweeper_service_server::SERVICE_NAME, &settings.sweeper_url),
    ];
    let (_, health) = tonic_health::server::health_reporter();
    let mut router =
        countersign_service::with_reflection(Routes::new(health), &services.map(|(name, _)| name))?.into_axum_router();
    for (name, url) in services {
        let channel = lazy_channel(url)?;
        let forward = move |request: Request| async move {
            channel.oneshot(request.map(Body::new)).await.unwrap_or_else(|error| {
                tracing::warn!(service = name, %error, "a service is unreachable");
                to_status(Code::Unavailable.error(format_args!("{name} is unreachable"))).into_http()
            })
        };
        router = router.route(&format!("/{name}/{{method}}"), post(forward));
    }
    Ok(router)
}
