use axum::Json;
use countersign_types::{AgentPolicy, MutationPolicy, PolicyChange};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Name, Query};
use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_policies))
        .routes(routes!(get_policy, set_policy, clear_policy))
        .routes(routes!(policy_history))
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
    /// The `revision` that was read. Any other is refused as `stale_version`.
    if_revision: Option<u32>,
}

/// Tighten an agent's policy for the caller's organization, or for the tenant if the token has none.
#[utoipa::path(post, path = "/api/ai/agents/{id}/mutation-policy", params(("id" = String, Path)), request_body = OverrideBody, responses((status = 200, description = "The policy now.", body = AgentPolicy)))]
async fn set_policy(
    services: Services,
    Name(agent_id): Name,
    Body(body): Body<OverrideBody>,
) -> ApiResult<Json<AgentPolicy>> {
    let (policy, notes) = (body.mutation_policy, body.notes.as_deref());
    Ok(Json(match body.if_revision {
        Some(revision) => services.execution.replace_policy(&agent_id, revision, Some(policy), notes).await?,
        None => services.execution.set_policy(&agent_id, policy, notes).await?,
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Seen {
    /// The `revision` that was read. Any other is refused as `stale_version`.
    if_revision: Option<u32>,
}

/// Remove the override of the caller's own scope.
#[utoipa::path(delete, path = "/api/ai/agents/{id}/mutation-policy", params(("id" = String, Path), Seen), responses((status = 200, description = "The policy now.", body = AgentPolicy)))]
async fn clear_policy(
    services: Services,
    Name(agent_id): Name,
    Query(seen): Query<Seen>,
) -> ApiResult<Json<AgentPolicy>> {
    Ok(Json(match seen.if_revision {
        Some(revision) => services.execution.replace_policy(&agent_id, revision, None, None).await?,
        None => services.execution.clear_policy(&agent_id).await?,
    }))
}

#[derive(Serialize, ToSchema)]
struct PolicyHistory {
    entries: Vec<PolicyChange>,
}

/// List the latest 1,000 changes to an agent's overrides, newest first.
#[utoipa::path(get, path = "/api/ai/agents/{id}/mutation-policy/history", params(("id" = String, Path)), responses((status = 200, description = "The changes.", body = PolicyHistory)))]
async fn policy_history(services: Services, Name(agent_id): Name) -> ApiResult<Json<PolicyHistory>> {
    Ok(Json(PolicyHistory { entries: services.execution.policy_history(&agent_id).await? }))
}
