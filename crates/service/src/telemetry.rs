//! Logs on standard error, and traces over OTLP where the standard variables ask for them.

use std::collections::HashMap;
use std::io::IsTerminal;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::codegen::http::HeaderMap;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{EnvFilter, Targets};
use tracing_subscriber::prelude::*;

const TRACEPARENT: &str = "traceparent";

/// Flushes spans when dropped.
pub struct Telemetry(SdkTracerProvider);

impl Drop for Telemetry {
    fn drop(&mut self) {
        _ = self.0.shutdown();
    }
}

pub fn init(service: &str) -> anyhow::Result<Telemetry> {
    let is_set = |name| std::env::var_os(name).is_some();
    let mut resource = Resource::builder();
    if !is_set("OTEL_SERVICE_NAME") {
        resource = resource.with_service_name(format!("countersign-{service}"));
    }
    // Spans get ids even with no exporter, so that every event has a traceparent.
    let mut provider = SdkTracerProvider::builder().with_resource(resource.build());
    if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        provider = provider.with_batch_exporter(opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?);
    }
    let provider = provider.build();

    let traces = tracing_opentelemetry::layer().with_tracer(provider.tracer("countersign"));
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal());
    let log_filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,countersign=info"));
    tracing_subscriber::registry()
        .with(traces.with_filter(Targets::new().with_target("countersign", Level::INFO)))
        .with(logs.with_filter(log_filter))
        .try_init()?;
    Ok(Telemetry(provider))
}

/// A span for one request, in the caller's trace if it sent one.
pub fn request_span(name: &str, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!("request", otel.name = name, otel.kind = "server");
    if let Some(parent) = headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()) {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), parent.to_owned())]);
        _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    span
}

/// The current span as a W3C `traceparent`.
pub fn traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}
