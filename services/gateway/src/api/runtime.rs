use axum::Json;
use axum::http::StatusCode;
use countersign_domain::intake::strictly;
use countersign_proto::Wire;
use countersign_types::json::parse_lossless;
use countersign_types::{ActionPage, Claim, Code, Failure, JsonText, Outcome, RecordVersion, Report};
use serde::{Deserialize, Deserializer};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::actions::{Awaited, outcome};
use super::extract::{Body, Id, Patience, Query};
use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(wait_for_claimable))
        .routes(routes!(claim))
        .routes(routes!(renew))
        .routes(routes!(report))
}

/// A misspelt filter must not bring a worker every tool.
#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Tools' names, with commas between. Without it: all.
    tools: Option<String>,
    /// The ids of up to 200 actions that the caller knows of already, with commas between.
    except: Option<String>,
    /// How long to wait at most; 25 by default, and never more than 60.
    wait_seconds: Option<u32>,
}

fn listed(text: Option<&str>) -> impl Iterator<Item = &str> {
    text.unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Wait for approved actions that the caller can claim. A worker gets those of all its agent's users.
#[utoipa::path(get, path = "/api/ai/claimable", params(Wanted), responses((status = 200, description = "Up to 16, the nearest to the end of its offer first; perhaps none.", body = ActionPage)))]
async fn wait_for_claimable(services: Services, Query(wanted): Query<Wanted>) -> ApiResult<Json<ActionPage>> {
    let tools: Vec<_> = listed(wanted.tools.as_deref()).collect();
    let except =
        listed(wanted.except.as_deref()).map(|id| Wire::from_wire(id.to_owned())).collect::<Result<Vec<_>, _>>()?;
    let patience = Patience { wait_seconds: wanted.wait_seconds };
    let actions = services.execution.wait_for_claimable(&tools, &except, patience.time()).await?;
    Ok(Json(ActionPage { actions, next_page_token: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ClaimBody {
    /// Made up by the runtime, once for each attempt to run the tool.
    claim_id: String,
    /// The current version of each record that was previewed with one.
    #[serde(default)]
    versions: Vec<RecordVersion>,
}

/// Ask to run an approved tool in the agent's own runtime.
#[utoipa::path(post, path = "/api/ai/actions/{id}/claim", params(("id" = Uuid, Path)), request_body = ClaimBody, responses((status = 200, description = "Run the tool only if `granted`.", body = Claim)))]
async fn claim(services: Services, Id(id): Id, Body(body): Body<ClaimBody>) -> ApiResult<Json<Claim>> {
    Ok(Json(services.execution.claim(id, &body.claim_id, body.versions).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RenewBody {
    claim_id: String,
}

/// Keep a claim while the tool runs.
#[utoipa::path(post, path = "/api/ai/actions/{id}/renew", params(("id" = Uuid, Path)), request_body = RenewBody, responses((status = 204, description = "The claim holds.")))]
async fn renew(services: Services, Id(id): Id, Body(body): Body<RenewBody>) -> ApiResult<StatusCode> {
    services.execution.renew(id, &body.claim_id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Has exactly one of `output` and `error`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ReportBody {
    claim_id: String,
    #[serde(default, deserialize_with = "even_null")]
    #[schema(value_type = Value)]
    output: Option<JsonText>,
    /// Use the code `outcome_unknown` if the tool may have written.
    #[schema(value_type = Option<Failure>)]
    error: Option<JsonText>,
}

/// Null is what many tools answer, and counts as an output.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<JsonText>, D::Error> {
    JsonText::deserialize(deserializer).map(Some)
}

/// Say how a claimed tool went. Sending this again is safe.
#[utoipa::path(post, path = "/api/ai/actions/{id}/report", params(("id" = Uuid, Path)), request_body = ReportBody, responses(Awaited))]
async fn report(
    services: Services,
    Id(id): Id,
    Body(body): Body<ReportBody>,
) -> ApiResult<(StatusCode, Json<Outcome>)> {
    let report = match (body.output, body.error) {
        (Some(output), None) => Report::Output(output),
        (None, Some(error)) => {
            // The tool has run, so text that can't be stored is escaped and not refused.
            let failure = strictly(parse_lossless(&error.0)?);
            Report::Error(failure.map_err(|cause| Code::InvalidRequest.error(format_args!("error: {cause}")))?)
        }
        _ => return Err(Code::InvalidRequest.error("a report needs either an output or an error").into()),
    };
    Ok(outcome(services.execution.report(id, &body.claim_id, report).await?))
}
