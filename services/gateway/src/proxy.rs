//! Passes gRPC calls on by their service's name, without decoding them.

use axum::Router;
use axum::extract::Request;
use axum::routing::post;
use countersign_proto::v1::{execution_service_server, prepare_service_server, sweeper_service_server};
use countersign_proto::{lazy_channel, to_status};
use countersign_service::is_serving;
use countersign_types::{Code, Result};
use tonic::body::Body;
use tonic::transport::Channel;
use tower::ServiceExt;

use crate::Settings;

pub const SERVICE_NAMES: [&str; 3] = [
    prepare_service_server::SERVICE_NAME,
    execution_service_server::SERVICE_NAME,
    sweeper_service_server::SERVICE_NAME,
];

pub struct Upstreams {
    prepare: Channel,
    pub execution: Channel,
    sweeper: Channel,
}

impl Upstreams {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            prepare: lazy_channel(&settings.prepare_url)?,
            execution: lazy_channel(&settings.execution_url)?,
            sweeper: lazy_channel(&settings.sweeper_url)?,
        })
    }

    /// Either one is enough to be of use. Both follow Postgres, and so the gateway does too.
    pub async fn are_ready(&self) -> bool {
        let (prepare, execution) = tokio::join!(is_serving(self.prepare.clone()), is_serving(self.execution.clone()));
        prepare.unwrap_or(false) || execution.unwrap_or(false)
    }

    pub fn routes(&self) -> Router {
        let channels = [&self.prepare, &self.execution, &self.sweeper].map(Channel::clone);
        SERVICE_NAMES.into_iter().zip(channels).fold(Router::new(), |router, (name, channel)| {
            let forward = async move |request: Request| {
                channel.oneshot(request.map(Body::new)).await.unwrap_or_else(|error| {
                    tracing::warn!(service = name, %error, "a service is unreachable");
                    to_status(Code::Unavailable.error(format_args!("{name} is unreachable"))).into_http()
                })
            };
            router.route(&format!("/{name}/{{method}}"), post(forward))
        })
    }
}
