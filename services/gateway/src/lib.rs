//! The gate's one address: gRPC, the HTTP API and the inbox.
//!
//! It holds no database credentials and checks no tokens. Every request goes on to a service with its caller's token.

mod api;
mod pages;
mod proxy;
mod security;
mod session;
mod sign_in;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use countersign_client::Client;
use countersign_domain::config::Config;
pub use sign_in::write_link;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use url::Url;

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
    stopping: CancellationToken,
}

type Shared = Arc<Gateway>;

pub async fn serve(
    config: Arc<Config>,
    settings: Settings,
    listener: TcpListener,
    stopping: CancellationToken,
) -> anyhow::Result<()> {
    let grpc = proxy::routes(&settings)?;
    let (prepare, execution) = (Client::new(&settings.prepare_url, "")?, Client::new(&settings.execution_url, "")?);
    let gateway = Arc::new(Gateway { config, settings, prepare, execution, stopping: stopping.clone() });
    let http = api::routes().merge(sign_in::routes()).merge(pages::routes());
    // Merged last, so that an unknown path gets the API's answer and not gRPC's.
    let app = grpc.reset_fallback().merge(security::harden(http, &gateway).with_state(gateway));

    tracing::info!(service = "gateway", address = %listener.local_addr()?, "listening");
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let server = axum::serve(listener, app).with_graceful_shutdown(stopping.clone().cancelled_owned());
    let out_of_time = async {
        stopping.cancelled().await;
        tokio::time::sleep(Duration::from_secs(25)).await;
    };
    tokio::select! {
        result = server => Ok(result?),
        () = out_of_time => Ok(()),
    }
}
