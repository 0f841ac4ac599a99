use std::time::Duration;

use countersign_proto::DESCRIPTORS;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;

use crate::{Gate, telemetry};

/// How long a shutdown waits for running writes. What is left goes to another replica when its lease lapses.
const DRAIN: Duration = Duration::from_secs(25);

/// Cancelled on SIGTERM or SIGINT.
pub fn stop_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stopping = CancellationToken::new();
    let guard = stopping.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        drop(guard);
    });
    Ok(stopping)
}

/// Adds reflection, in both of its versions, that lists these services.
pub fn with_reflection(routes: Routes, services: &[&str]) -> anyhow::Result<Routes> {
    let builder = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        services
            .iter()
            .chain(&["grpc.health.v1.Health"])
            .fold(builder, |builder, name| builder.with_service_name(*name))
    };
    Ok(routes.add_service(builder().build_v1()?).add_service(builder().build_v1alpha()?))
}

impl Gate {
    /// Serves until shutdown, then lets running work finish.
    pub async fn serve(&self, listener: TcpListener, service: &str, routes: Routes) -> anyhow::Result<()> {
        let (health, health_service) = tonic_health::server::health_reporter();
        let report = async |status| {
            health.set_service_status("", status).await;
            health.set_service_status(service, status).await;
        };
        report(ServingStatus::NotServing).await;
        let follow_store = self.repeat("health", Duration::from_secs(1), || async {
            let is_ready = self.store.is_migrated().await.unwrap_or(false);
            report(if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing }).await;
            Ok(())
        });

        tracing::info!(service, address = %listener.local_addr()?, "listening");
        let server = Server::builder()
            .trace_fn(|request| telemetry::request_span(request.uri().path(), request.headers()))
            .add_routes(with_reflection(routes, &[service])?.add_service(health_service))
            .serve_with_incoming_shutdown(
                TcpIncoming::from(listener).with_nodelay(Some(true)),
                self.stopping.cancelled(),
            );
        let drained = async {
            server.await?;
            self.tasks.close();
            self.tasks.wait().await;
            anyhow::Ok(())
        };
        let out_of_time = async {
            follow_store.await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            result = drained => result,
            () = out_of_time => Ok(()),
        }
    }

    /// As [`Gate::serve`], while relaying the outbox. The relay stops last, to carry the events of the drained work.
    pub async fn serve_and_relay(&self, listener: TcpListener, service: &str, routes: Routes) -> anyhow::Result<()> {
        let drained = CancellationToken::new();
        let serve = async {
            let _guard = drained.drop_guard_ref();
            self.serve(listener, service, routes).await
        };
        tokio::join!(serve, countersign_events::relay(&self.store, &self.bus, &drained)).0
    }
}
