use axum::Json;
use axum::http::StatusCode;
use countersign_types::{Batch, BatchOutcome, BatchRequest, PreparedBatch};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::actions::{CancelBody, SelectionBody, ended_status, staged_status};
use super::extract::{Body, Id, Patience, Query, seconds};
use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(prepare_batch))
        .routes(routes!(get_batch))
        .routes(routes!(wait_batch))
        .routes(routes!(confirm_batch))
        .routes(routes!(cancel_batch))
        .routes(routes!(change_batch_selection))
}

fn outcome(outcome: BatchOutcome) -> (StatusCode, Json<BatchOutcome>) {
    (ended_status(outcome.batch.actions.iter()), Json(outcome))
}

#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes answers in the OpenAPI document")]
enum Awaited {
    /// Every call has ended.
    #[response(status = 200)]
    Ended(BatchOutcome),
    /// Some call is still pending or executing.
    #[response(status = 202)]
    Underway(BatchOutcome),
}

/// Stage one model turn's calls, or a plan: all of them or none.
#[utoipa::path(post, path = "/api/ai/batches", request_body = BatchRequest, responses(
    (status = 201, description = "A new batch.", body = PreparedBatch),
    (status = 200, description = "The calls repeat an earlier batch.", body = PreparedBatch),
))]
async fn prepare_batch(
    services: Services,
    Body(request): Body<BatchRequest>,
) -> ApiResult<(StatusCode, Json<PreparedBatch>)> {
    let prepared = services.prepare.prepare_batch(request).await?;
    Ok((staged_status(prepared.collapsed), Json(prepared)))
}

/// Get a batch.
#[utoipa::path(get, path = "/api/ai/batches/{id}", params(("id" = Uuid, Path)), responses((status = 200, description = "The batch.", body = Batch)))]
async fn get_batch(services: Services, Id(id): Id) -> ApiResult<Json<Batch>> {
    Ok(Json(services.execution.get_batch(id).await?))
}

/// Wait for every call of a batch to end.
#[utoipa::path(get, path = "/api/ai/batches/{id}/wait", params(("id" = Uuid, Path), Patience), responses(Awaited))]
async fn wait_batch(
    services: Services,
    Id(id): Id,
    Query(patience): Query<Patience>,
) -> ApiResult<(StatusCode, Json<BatchOutcome>)> {
    Ok(outcome(services.execution.wait_batch_at_most(id, patience.time()).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ConfirmBatchBody {
    /// In a batch, the calls to run: the others are cancelled. In a plan, all run, and this must name each call that is approved by name.
    approved_call_ids: Vec<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ConfirmQuery {
    /// As for an action's confirm.
    wait_seconds: Option<u32>,
}

/// Decide a batch or a plan. Sending this again is safe.
#[utoipa::path(post, path = "/api/ai/batches/{id}/confirm", params(("id" = Uuid, Path), ConfirmQuery), request_body = ConfirmBatchBody, responses(Awaited))]
async fn confirm_batch(
    services: Services,
    Id(id): Id,
    Query(query): Query<ConfirmQuery>,
    Body(body): Body<ConfirmBatchBody>,
) -> ApiResult<(StatusCode, Json<BatchOutcome>)> {
    Ok(outcome(
        services.execution.confirm_batch_with(id, &body.approved_call_ids, query.wait_seconds.map(seconds)).await?,
    ))
}

/// Cancel every call of a pending batch.
#[utoipa::path(post, path = "/api/ai/batches/{id}/cancel", params(("id" = Uuid, Path)), request_body = Option<CancelBody>, responses((status = 200, description = "It is cancelled.", body = BatchOutcome)))]
async fn cancel_batch(services: Services, Id(id): Id, Body(body): Body<CancelBody>) -> ApiResult<Json<BatchOutcome>> {
    Ok(Json(services.execution.cancel_batch(id, body.reason.as_deref()).await?))
}

/// Untick or tick calls for everyone who decides the batch. It approves nothing.
#[utoipa::path(post, path = "/api/ai/batches/{id}/selection", params(("id" = Uuid, Path)), request_body = SelectionBody, responses((status = 200, description = "The batch now.", body = Batch)))]
async fn change_batch_selection(
    services: Services,
    Id(id): Id,
    Body(body): Body<SelectionBody>,
) -> ApiResult<Json<Batch>> {
    Ok(Json(services.execution.change_batch_selection(id, &body.leave_out, &body.put_back).await?))
}
