use axum::Json;
use countersign_types::{Requester, ToolInfo};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::actions::InputBody;
use super::extract::{Body, Name};
use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_tools)).routes(routes!(read)).routes(routes!(requester))
}

#[derive(Serialize, ToSchema)]
struct Tools {
    tools: Vec<ToolInfo>,
}

/// List the tools that the calling agent may use now.
#[utoipa::path(get, path = "/api/ai/tools", responses((status = 200, description = "The tools.", body = Tools)))]
async fn list_tools(services: Services) -> ApiResult<Json<Tools>> {
    Ok(Json(Tools { tools: services.prepare.list_tools().await? }))
}

#[derive(Serialize, ToSchema)]
struct ReadOutput {
    output: Value,
}

/// Run a tool of the `read` tier.
#[utoipa::path(post, path = "/api/ai/tools/{name}/read", params(("name" = String, Path)), request_body = InputBody, responses((status = 200, description = "What it read.", body = ReadOutput)))]
async fn read(services: Services, Name(name): Name, Body(body): Body<InputBody>) -> ApiResult<Json<ReadOutput>> {
    Ok(Json(ReadOutput { output: services.prepare.read(&name, body.input).await? }))
}

/// Get the agent and its user, as the gate reads the agent's token.
#[utoipa::path(get, path = "/api/ai/requester", responses((status = 200, description = "The requester.", body = Requester)))]
async fn requester(services: Services) -> ApiResult<Json<Requester>> {
    Ok(Json(services.prepare.requester().await?))
}
