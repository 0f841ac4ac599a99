use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{self, Next};
use countersign_proto::{DESCRIPTORS, to_status};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tracing::Instrument;

use crate::listener::DRAIN;
use crate::{Admission, Gate, Listener, Purpose, health, telemetry};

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

fn purpose_of(path: &str) -> Purpose {
    match path.rsplit('/').next() {
        Some("Claim" | "Renew" | "Report") => Purpose::Finish,
        Some("Wait" | "WaitBatch" | "WaitForChanges" | "WaitForClaimable") => Purpose::WorkOrWait,
        _ => Purpose::Work,
    }
}

impl Gate {
    /// Serves until shutdown, then lets running work finish. `services` are those that health and reflection list.
    pub async fn serve(
        &self,
        listener: Listener,
        name: &str,
        services: &[&str],
        routes: Routes,
        largest_request: usize,
    ) -> anyhow::Result<()> {
        let is_ready = || async { self.store.is_migrated().await.unwrap_or(false) };
        let (health, follow_store) = health(services, &self.stopping, is_ready).await;
        let admission = Arc::new(Admission::new(&self.config.limits, largest_request));
        let admit = middleware::from_fn(move |request: Request, next: Next| {
            let (admission, path) = (admission.clone(), request.uri().path());
            let (span, purpose) = (telemetry::request_span(path, request.headers()), purpose_of(path));
            let answer = async move {
                let answer = admission.run(purpose, request, next).await;
                answer.map_or_else(|error| to_status(error).into_http(), |(response, _place)| response)
            };
            answer.instrument(span)
        });
        // Health is added after the limits, so that a busy process doesn't pass for a dead one.
        let routes = with_reflection(routes.into_axum_router().layer(admit).into(), services)?.add_service(health);

        let drained = async {
            listener.serve(name, routes.prepare().into_axum_router(), &self.stopping).await?;
            self.tasks.close();
            self.tasks.wait().await;
            Ok(())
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

    /// Relays the outbox while `serve` runs. The relay stops last, to carry the events of the drained work.
    pub async fn relay_during<T>(&self, serve: impl Future<Output = T>) -> T {
        let drained = CancellationToken::new();
        let serve = async {
            let _guard = drained.drop_guard_ref();
            serve.await
        };
        tokio::join!(serve, countersign_events::relay(&self.store, &self.bus, &self.config, &drained)).0
    }
}
