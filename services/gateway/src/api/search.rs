use axum::Json;
use axum::extract::RawQuery;
use countersign_types::{Code, Result, Search, SearchPage};
use url::form_urlencoded;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(search))
}

/// The search in a query, apart from the route's `own` parameters. An empty one, as a form sends it, asks for nothing.
pub fn search_in(RawQuery(query): RawQuery, own: &[&str]) -> Result<Search> {
    let pairs = form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes());
    let asked = pairs.filter(|(name, value)| !value.is_empty() && !own.contains(&&**name));
    let uri = format!("/?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(asked).finish());
    let uri = uri.parse().map_err(|error| Code::InvalidRequest.error(error))?;
    Ok(axum::extract::Query::try_from_uri(&uri).map_err(|error| Code::InvalidRequest.error(error))?.0)
}

/// Search the actions that the caller may see.
#[utoipa::path(get, path = "/api/ai/search", params(Search), responses((status = 200, description = "A page.", body = SearchPage)))]
async fn search(services: Services, query: RawQuery) -> ApiResult<Json<SearchPage>> {
    Ok(Json(services.execution.search(search_in(query, &[])?).await?))
}
