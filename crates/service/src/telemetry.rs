//! Logs on standard error, and traces and metrics over OTLP where the standard variables ask for them.

use std::collections::HashMap;
use std::io::IsTerminal;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::codegen::http::HeaderMap;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{EnvFilter, FilterExt, LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

pub const TRACEPARENT: &str = "traceparent";

/// Flushes when dropped.
pub struct Telemetry(SdkTracerProvider, SdkMeterProvider);

impl Drop for Telemetry {
    fn drop(&mut self) {
        _ = self.0.shutdown();
        _ = self.1.shutdown();
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_exported(signal: &str) -> bool {
    let endpoint =
        variable("OTEL_EXPORTER_OTLP_ENDPOINT").or(variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")));
    let is = |name: &str, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    endpoint.is_some() && !is("OTEL_SDK_DISABLED", "true") && !is(&format!("OTEL_{signal}_EXPORTER"), "none")
}

pub fn init(service: &str) -> anyhow::Result<Telemetry> {
    // Without an instance id, replicas' counters would overwrite each other.
    let instance = opentelemetry::KeyValue::new("service.instance.id", uuid::Uuid::now_v7().to_string());
    let mut resource = Resource::builder().with_attribute(instance);
    if variable("OTEL_SERVICE_NAME").is_none() {
        resource = resource.with_service_name(format!("countersign-{service}"));
    }
    let resource = resource.build();

    // Spans get ids even with no exporter, so that every event has a traceparent.
    let mut tracers = SdkTracerProvider::builder().with_resource(resource.clone());
    if is_exported("TRACES") {
        tracers = tracers.with_batch_exporter(SpanExporter::builder().build()?);
    }
    let mut meters = SdkMeterProvider::builder().with_resource(resource);
    if is_exported("METRICS") {
        meters = meters.with_periodic_exporter(MetricExporter::builder().build()?);
    }
    let (tracers, meters) = (tracers.build(), meters.build());
    opentelemetry::global::set_meter_provider(meters.clone());

    let traces = tracing_opentelemetry::layer()
        .with_tracer(tracers.tracer("countersign"))
        .with_context_activation(false)
        .with_location(false)
        .with_threads(false)
        .with_tracked_inactivity(false);
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let logs = match std::io::stderr().is_terminal() {
        true => logs.boxed(),
        false => logs.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
    };
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    // Libraries log headers and messages when they are verbose, and rmcp at any level. No RUST_LOG brings those out.
    let allowed = Targets::new()
        .with_default(Level::WARN)
        .with_target("countersign", Level::TRACE)
        .with_target("rmcp", LevelFilter::OFF)
        .with_target("sqlx::postgres::notice", LevelFilter::OFF);

    let events_only = filter_fn(|metadata| metadata.is_event()).with_max_level_hint(Level::TRACE);
    let subscriber = tracing_subscriber::registry()
        .with(traces.with_filter(Targets::new().with_target("countersign", Level::INFO)))
        .with(logs.with_filter(events_only.and(allowed).and(wanted)));
    // With no bridge from `log`: through it, each `log_enabled!` of sqlx can swallow the next line.
    tracing::subscriber::set_global_default(subscriber)?;
    Ok(Telemetry(tracers, meters))
}

fn context_of(traceparent: &str) -> opentelemetry::Context {
    TraceContextPropagator::new().extract(&HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]))
}

/// Puts a span that has not begun into another process's trace.
pub fn continued(span: Span, traceparent: Option<&str>) -> Span {
    if let Some(traceparent) = traceparent {
        _ = span.set_parent(context_of(traceparent));
    }
    span
}

/// A span for one request, in the caller's trace if it sent one.
pub fn request_span(name: &str, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!("request", otel.name = name, otel.kind = "server");
    continued(span, headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()))
}

/// Notes that the current span follows from one in another trace.
pub fn link_to(traceparent: Option<&str>) {
    if let Some(traceparent) = traceparent {
        Span::current().add_link(context_of(traceparent).span().span_context().clone());
    }
}

/// The current span as a W3C `traceparent`.
pub fn traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}
