//! The HTTP API: a route for each public RPC, and the OpenAPI document that is made from them.

mod actions;
mod batches;
mod csv;
mod error;
mod export;
mod extract;
mod live;
mod policies;
mod runtime;
mod search;
mod services;
mod tools;

use axum::routing::get;
use axum::{Json, Router};
pub use error::{ApiError, ApiResult, no_such_route};
pub use extract::{Name, Query, RawBody};
pub use services::{PERSON_HEADER, Services};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::Shared;

#[derive(OpenApi)]
#[openapi(
    info(title = "Countersign", description = "An approval gate for AI agents' writes."),
    security(("token" = [])),
    components(schemas(error::ErrorBody, countersign_types::Prepared, countersign_types::Status, export::Format))
)]
struct Document;

pub fn routes() -> Router<Shared> {
    let parts = [
        actions::routes(),
        batches::routes(),
        runtime::routes(),
        tools::routes(),
        policies::routes(),
        live::routes(),
        search::routes(),
        export::routes(),
    ];
    let (router, mut document) = parts
        .into_iter()
        .fold(OpenApiRouter::with_openapi(Document::openapi()), OpenApiRouter::merge)
        .split_for_parts();

    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let refusal = ResponseBuilder::new()
        .description("A refusal.")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorBody"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
    router
        .route("/openapi.json", get(Json(document)))
        .method_not_allowed_fallback(error::wrong_method)
        .fallback(async || no_such_route())
}
