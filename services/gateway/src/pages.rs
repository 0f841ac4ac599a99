//! The inbox and the cards, which are plain files built into the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;

use crate::Shared;
use crate::api::no_such_route;

#[derive(Embed)]
#[folder = "web"]
struct Files;

pub fn routes() -> Router<Shared> {
    let inbox = ["/", "/past", "/policies", "/actions/{id}", "/batches/{id}"];
    let router =
        inbox.into_iter().fold(Router::new(), |router, path| router.route(path, get(async || file("index.html"))));
    router.route("/ui/{*path}", get(async |Path(path): Path<String>| file(&path)))
}

fn file(path: &str) -> Response {
    match Files::get(path) {
        Some(file) => ([(header::CONTENT_TYPE, format!("{}; charset=utf-8", file.metadata.mimetype()))], file.data)
            .into_response(),
        None => no_such_route().into_response(),
    }
}
