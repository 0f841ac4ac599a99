//! What every HTTP answer carries, and which other sites may ask.

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderName, HeaderValue, Method, header};
use tower_http::cors::CorsLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::api::PERSON_HEADER;
use crate::{Gateway, Shared};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub fn harden(router: Router<Shared>, gateway: &Gateway) -> Router<Shared> {
    let allowed =
        gateway.config.http.allowed_origins.iter().filter_map(|url| url.origin().ascii_serialization().parse().ok());
    // Credentials are not allowed: another site's page brings its own token, and can't ride on the inbox's cookie.
    let cors = CorsLayer::new()
        .allow_origin(allowed.collect::<Vec<HeaderValue>>())
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers([
            header::AUTHORIZATION,
            header::CONTENT_TYPE,
            HeaderName::from_static(PERSON_HEADER),
            HeaderName::from_static("last-event-id"),
            HeaderName::from_static("traceparent"),
        ]);
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let router = router.layer(DefaultBodyLimit::max(gateway.config.limits.request_bytes)).layer(cors);
    headers.into_iter().fold(router, |router, (name, value)| {
        router.layer(SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value)))
    })
}
