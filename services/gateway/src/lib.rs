//! The gate's one address: gRPC, the HTTP API, MCP and the inbox.
//!
//! It holds no database credentials and checks no tokens. Every request goes on to a service with its caller's token.

mod api;
mod cookies;
mod mcp;
mod pages;
mod proxy;
mod security;
mod session;
mod sign_in;
mod slack;
mod streamed;
mod trace;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use countersign_client::Client;
use countersign_domain::config::Config;
use countersign_proto::internal::gateway_service_client::GatewayServiceClient;
use countersign_service::{Admission, Listener, Purpose, health, with_reflection};
use futures::FutureExt;
pub use mcp::{DEFAULT_WAIT_SECONDS, serve_stdio};
pub use sign_in::write_link;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Channel;
use url::Url;

const READER_TIME: Duration = Duration::from_secs(60);

pub struct Settings {
    pub prepare_url: String,
    pub execution_url: String,
    pub sweeper_url: String,
    /// Where browsers reach the gateway.
    pub public_url: Url,
    pub sign_in_secret: Option<String>,
    /// The folder of one-time sign-in links, which only `countersign dev` has.
    pub links_dir: Option<PathBuf>,
}

struct Gateway {
    config: Arc<Config>,
    settings: Settings,
    prepare: Client,
    execution: Client,
    /// The execution service, for sessions and for Slack.
    internal: GatewayServiceClient<Channel>,
    admission: Admission,
    stopping: CancellationToken,
}

type Shared = Arc<Gateway>;

pub async fn serve(
    config: Arc<Config>,
    settings: Settings,
    listener: Listener,
    stopping: CancellationToken,
) -> anyhow::Result<()> {
    let (upstreams, names) = (proxy::Upstreams::new(&settings)?, proxy::SERVICE_NAMES);
    let (health, follow_services) = health(&names, &stopping, || upstreams.are_ready()).await;
    let about = with_reflection(Routes::new(health), &names)?.into_axum_router().reset_fallback();

    let admission = Admission::new(&config.limits, config.limits.request_bytes);
    let (prepare, execution) = (Client::new(&settings.prepare_url, "")?, Client::new(&settings.execution_url, "")?);
    let internal = GatewayServiceClient::new(upstreams.execution.clone());
    let gateway =
        Arc::new(Gateway { config, settings, prepare, execution, internal, admission, stopping: stopping.clone() });
    let calls =
        api::routes().merge(mcp::http::routes()).merge(slack::routes()).layer(middleware::from_fn(trace::traced));
    let http = calls.merge(sign_in::routes()).layer(middleware::from_fn_with_state(gateway.clone(), admit));
    let http = security::harden(http.merge(pages::routes()), &gateway).with_state(gateway);
    // HTTP is merged last, so that an unknown path gets the API's answer and not gRPC's.
    let app = upstreams.routes().route_layer(middleware::from_fn(trace::traced)).merge(about).merge(http);
    tokio::try_join!(listener.serve("gateway", app, &stopping), follow_services.map(Ok)).map(drop)
}

/// For the identity provider and Slack. It follows no redirect, which could lead to an address inside the network.
fn outside_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(10)).build()
}

/// For HTTP, whose bodies the gateway holds. gRPC only streams through, and meets the services' own limits.
async fn admit(State(gateway): State<Shared>, request: Request, next: Next) -> api::ApiResult<Response> {
    let until_claimable = request.uri().query().is_some_and(|query| query.contains("untilClaimable=true"));
    let purpose = match request.uri().path().rsplit('/').next() {
        Some("claim" | "renew" | "report") => Purpose::Finish,
        Some("confirm" | "claimable") => Purpose::WorkOrWait,
        Some("wait") if until_claimable => Purpose::WorkOrWait,
        Some("wait" | "changes" | "mcp") => Purpose::Wait,
        _ if request.uri().path() == "/api/ai/events" => Purpose::Wait,
        _ => Purpose::Work,
    };
    let (response, place) = gateway.admission.run(purpose, request, next).await?;
    let is_whole = response.body().size_hint().exact().is_some();
    Ok(if is_whole { response } else { response.map(|body| streamed::holding(place, READER_TIME, body)) })
}
