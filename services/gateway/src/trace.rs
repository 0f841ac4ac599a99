use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::Response;
use countersign_service::telemetry::{TRACEPARENT, request_span, traceparent};
use tracing::Instrument;

/// Gives the request a span, and makes that the parent of what the services do for it.
pub async fn traced(mut request: Request, next: Next) -> Response {
    // An HTTP path holds ids, which don't belong in a span's name. A gRPC path is its method's name.
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let name =
        if route.ends_with("{method}") { request.uri().path().into() } else { format!("{} {route}", request.method()) };
    let span = request_span(&name, request.headers());
    if let Some(Ok(header)) = span.in_scope(traceparent).map(TryFrom::try_from) {
        request.headers_mut().insert(TRACEPARENT, header);
    }
    next.run(request).instrument(span).await
}
