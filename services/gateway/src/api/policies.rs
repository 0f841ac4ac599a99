use axum::Json;
use countersign_types::{AgentPolicy, MutationPolicy};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::ApiResult;
use super::extract::{Body, Name, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_policies)).routes(routes!(get_policy, set_policy, clear_policy))
}

#[derive(Serialize, ToSchema)]
struct Policies {
    policies: Vec<AgentPolicy>,
}

/// List every agent's policy.
#[utoipa::path(get, path = "/api/ai/agents", responses((status = 200, description = "The policies.", body = Policies)))]
async fn list_policies(services: Services) -> ApiResult<Json<Policies>> {
    Ok(Json(Policies { policies: services.execution.policies().await? }))
}

/// Get an agent's policy.
#[utoipa::path(get, path = "/api/ai/agents/{id}/mutation-policy", params(("id" = String, Path)), responses((status = 200, description = "The policy.", body = AgentPolicy)))]
async fn get_policy(services: Services, Name(agent_id): Name) -> ApiResult<Json<AgentPolicy>> {
    Ok(Json(services.execution.policy(&agent_id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OverrideBody {
    mutation_policy: MutationPolicy,
    notes: Option<String>,
}

/// Tighten an agent's policy for the caller's organization, or for the tenant if the token has none.
#[utoipa::path(post, path = "/api/ai/agents/{id}/mutation-policy", params(("id" = String, Path)), request_body = OverrideBody, responses((status = 200, description = "The policy now.", body = AgentPolicy)))]
async fn set_policy(
    services: Services,
    Name(agent_id): Name,
    Body(body): Body<OverrideBody>,
) -> ApiResult<Json<AgentPolicy>> {
    Ok(Json(services.execution.set_policy(&agent_id, body.mutation_policy, body.notes.as_deref()).await?))
}

/// Remove the override of the caller's own scope.
#[utoipa::path(delete, path = "/api/ai/agents/{id}/mutation-policy", params(("id" = String, Path)), responses((status = 200, description = "The policy now.", body = AgentPolicy)))]
async fn clear_policy(services: Services, Name(agent_id): Name) -> ApiResult<Json<AgentPolicy>> {
    Ok(Json(services.execution.clear_policy(&agent_id).await?))
}
