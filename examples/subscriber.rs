//! Keeps a count of ended actions for each tenant and status. Each event counts once, however often it is delivered.
//!
//! Needs `COUNTERSIGN_NATS_URL`, and a database of its own in `SUBSCRIBER_DATABASE_URL`.
//! With `OTEL_EXPORTER_OTLP_ENDPOINT`, its work shows in the trace of the confirm.

use std::collections::HashMap;
use std::env;

use anyhow::Context;
use async_nats::{ConnectOptions, ServerAddr};
use countersign_client::{Delivery, Subscriber, SubscriberError};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Tracer, TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use sqlx::PgPool;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    #[allow(deprecated, reason = "ring builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut tracers = SdkTracerProvider::builder();
    if env::var("OTEL_EXPORTER_OTLP_ENDPOINT").is_ok_and(|url| !url.is_empty()) {
        tracers = tracers.with_batch_exporter(SpanExporter::builder().build()?);
    }
    let tracer = tracers.build().tracer("subscriber");

    let urls = env::var("COUNTERSIGN_NATS_URL").context("COUNTERSIGN_NATS_URL")?;
    let servers = urls.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>()?;
    let login = servers.iter().find_map(|server| server.username().zip(server.password()));
    let options = match (env::var("COUNTERSIGN_NATS_CREDS"), login) {
        (Ok(file), _) => ConnectOptions::with_credentials_file(file).await?,
        (_, Some((user, password))) => ConnectOptions::with_user_and_password(user.into(), password.into()),
        _ => ConnectOptions::new(),
    };
    let nats = options.connect(servers).await?;
    let pool = PgPool::connect(&env::var("SUBSCRIBER_DATABASE_URL").context("SUBSCRIBER_DATABASE_URL")?).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS action_counts (tenant_id text, status text, count bigint NOT NULL, PRIMARY KEY (tenant_id, status))")
        .execute(&pool)
        .await?;

    let mut subscriber = Subscriber::new(nats, pool, "action-counts").await?;
    loop {
        let handled = async {
            let delivery = subscriber.next().await?;
            let headers = HashMap::<_, _>::from_iter(
                delivery.traceparent().map(|parent| ("traceparent".to_owned(), parent.to_owned())),
            );
            let _span = tracer.start_with_context("count", &TraceContextPropagator::new().extract(&headers));
            count(delivery).await
        };
        // The event comes again, so a server that is restarting only delays it.
        if let Err(error) = handled.await {
            eprintln!("{error}");
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }
}

async fn count(mut delivery: Delivery) -> Result<(), SubscriberError> {
    let event = delivery.event.clone();
    sqlx::query("INSERT INTO action_counts VALUES ($1, $2, 1) ON CONFLICT (tenant_id, status) DO UPDATE SET count = action_counts.count + 1")
            .bind(&event.tenant_id)
            .bind(event.status.to_string())
            .execute(&mut *delivery.transaction)
            .await?;
    delivery.commit().await?;
    println!("counted {} for action {}", event.subject(), event.pending_action_id);
    Ok(())
}
