use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long a shutdown waits for running work. What is left goes to another replica when its lease lapses.
pub(crate) const DRAIN: Duration = Duration::from_secs(25);

/// A port that speaks HTTP/1.1 and HTTP/2, and so gRPC, with or without TLS.
pub struct Listener {
    socket: TcpListener,
    tls: Option<RustlsConfig>,
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let socket = TcpListener::bind(address).await.with_context(|| format!("can't listen on {address}"))?;
        Ok(Self { socket, tls: None })
    }

    pub async fn with_tls(self, certificate: &Path, key: &Path) -> Result<Self> {
        let tls = RustlsConfig::from_pem_file(certificate, key).await.with_context(|| {
            format!("can't use {} and {} as a PEM certificate and its key", certificate.display(), key.display())
        })?;
        Ok(Self { tls: Some(tls), ..self })
    }

    /// Serves until `stopping`, and then until the requests under way are answered.
    pub async fn serve(self, service: &str, router: Router, stopping: &CancellationToken) -> Result<()> {
        tracing::info!(service, address = %self.socket.local_addr()?, tls = self.tls.is_some(), "listening");
        let handle = Handle::<SocketAddr>::new();
        let mut server = axum_server::Server::from_listener(self.socket).handle(handle.clone());
        // The gateway sends all its calls over one connection, long polls among them. `Admission` is the limit.
        // h2 closes a connection, with everyone's calls on it, when too many small requests are unread or were given up
        // unread. The first of those limits follows the window. Each now allows for a burst of about 16,000.
        let mut http2 = server.http_builder().http2();
        http2
            .max_concurrent_streams(None)
            .initial_connection_window_size(8 << 20)
            .max_pending_accept_reset_streams(16_384);
        let app = router.into_make_service();
        let serve = async {
            match self.tls {
                Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(app).await,
                None => server.acceptor(NoDelayAcceptor).serve(app).await,
            }
        };
        let stop = async {
            stopping.cancelled().await;
            handle.graceful_shutdown(Some(DRAIN));
            Ok(())
        };
        tokio::try_join!(serve, stop)?;
        Ok(())
    }
}
