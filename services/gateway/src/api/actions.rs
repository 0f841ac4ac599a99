use axum::Json;
use axum::http::StatusCode;
use countersign_client::Confirm;
use countersign_types::{
    Action, ActionPage, DomainEventPage, HistoryEntry, JsonText, ListFilter, Outcome, PrepareRequest, Prepared,
};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Id, Patience, Query, seconds};
use super::{ApiResult, Services};
use crate::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(prepare, list))
        .routes(routes!(get))
        .routes(routes!(history))
        .routes(routes!(domain_events))
        .routes(routes!(wait))
        .routes(routes!(confirm))
        .routes(routes!(cancel))
        .routes(routes!(change_selection))
        .routes(routes!(record_finding))
        .routes(routes!(revise))
        .routes(routes!(refresh))
        .routes(routes!(undo))
}

pub fn staged_status(collapsed: bool) -> StatusCode {
    if collapsed { StatusCode::OK } else { StatusCode::CREATED }
}

pub fn ended_status<'a>(mut actions: impl Iterator<Item = &'a Action>) -> StatusCode {
    if actions.all(|action| action.status.has_ended()) { StatusCode::OK } else { StatusCode::ACCEPTED }
}

fn staged(prepared: Prepared) -> (StatusCode, Json<Prepared>) {
    (staged_status(prepared.collapsed), Json(prepared))
}

pub fn outcome(outcome: Outcome) -> (StatusCode, Json<Outcome>) {
    (ended_status(std::iter::once(&outcome.pending_action)), Json(outcome))
}

#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes answers in the OpenAPI document")]
enum Staged {
    /// A new action.
    #[response(status = 201)]
    New(Prepared),
    /// The call repeats an earlier one.
    #[response(status = 200)]
    Collapsed(Prepared),
}

#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes answers in the OpenAPI document")]
pub enum Awaited {
    /// The action has ended. If it failed, `ok` is false.
    #[response(status = 200)]
    Ended(Outcome),
    /// The action is still pending or executing.
    #[response(status = 202)]
    Underway(Outcome),
}

/// Stage a write.
#[utoipa::path(post, path = "/api/ai/actions", request_body = PrepareRequest, responses(Staged))]
async fn prepare(services: Services, Body(request): Body<PrepareRequest>) -> ApiResult<(StatusCode, Json<Prepared>)> {
    Ok(staged(services.prepare.prepare(request).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ByCall {
    /// With `conversationId` and no other filter: that call's versions, or the action that it collapsed onto.
    call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Call {
    conversation_id: String,
    call_id: String,
}

/// List the actions that the caller may see, newest first.
#[utoipa::path(get, path = "/api/ai/actions", params(ListFilter, ByCall), responses((status = 200, description = "A page.", body = ActionPage)))]
async fn list(
    services: Services,
    Query(by): Query<ByCall>,
    call: ApiResult<Query<Call>>,
    filter: ApiResult<Query<ListFilter>>,
) -> ApiResult<Json<ActionPage>> {
    if by.call_id.is_none() {
        return Ok(Json(services.execution.list(filter?.0).await?));
    }
    let Query(Call { conversation_id, call_id }) = call?;
    let actions = services.execution.find_call(&conversation_id, &call_id).await?;
    Ok(Json(ActionPage { actions, next_page_token: None }))
}

/// Get the domain events that a confirmed action published.
#[utoipa::path(get, path = "/api/ai/actions/{id}/events", params(("id" = Uuid, Path)), responses((status = 200, description = "The events.", body = DomainEventPage)))]
async fn domain_events(services: Services, Id(id): Id) -> ApiResult<Json<DomainEventPage>> {
    Ok(Json(services.execution.domain_events(id).await?))
}

/// Get an action.
#[utoipa::path(get, path = "/api/ai/actions/{id}", params(("id" = Uuid, Path)), responses((status = 200, description = "The action.", body = Action)))]
async fn get(services: Services, Id(id): Id) -> ApiResult<Json<Action>> {
    Ok(Json(services.execution.get(id).await?))
}

#[derive(Serialize, ToSchema)]
struct History {
    entries: Vec<HistoryEntry>,
}

/// Get an action's steps, oldest first.
#[utoipa::path(get, path = "/api/ai/actions/{id}/history", params(("id" = Uuid, Path)), responses((status = 200, description = "The steps.", body = History)))]
async fn history(services: Services, Id(id): Id) -> ApiResult<Json<History>> {
    Ok(Json(History { entries: services.execution.history(id).await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Until {
    /// Also answer as soon as the runtime can claim the action.
    #[serde(default)]
    until_claimable: bool,
}

/// Wait for an action to end. If it was superseded, or staged again by a person after it expired, the answer is its successor's.
#[utoipa::path(get, path = "/api/ai/actions/{id}/wait", params(("id" = Uuid, Path), Patience, Until), responses(Awaited))]
async fn wait(
    services: Services,
    Id(id): Id,
    Query(patience): Query<Patience>,
    Query(until): Query<Until>,
) -> ApiResult<(StatusCode, Json<Outcome>)> {
    Ok(outcome(match until.until_claimable {
        true => services.execution.wait_until_claimable(id, patience.time()).await?,
        false => services.execution.wait_at_most(id, patience.time()).await?,
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ConfirmBody {
    /// Approve these records only; the rest fail as `declined`. Without it: all that nobody has left out.
    #[serde(default, deserialize_with = "never_null")]
    #[schema(nullable = false)]
    record_ids: Option<Vec<String>>,
}

/// A selection that was put here by mistake must not be ignored.
#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ConfirmQuery {
    /// How long to wait for the run, if less than `timing.confirm_wait_seconds`. Without it, the wait also ends when a runtime leaves its call unclaimed for a second.
    wait_seconds: Option<u32>,
}

/// A selection that got lost on the way must not widen to "all records".
fn never_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Vec::deserialize(deserializer).map(Some)
}

/// Approve an action and run it. Sending this again is safe.
#[utoipa::path(post, path = "/api/ai/actions/{id}/confirm", params(("id" = Uuid, Path), ConfirmQuery), request_body = Option<ConfirmBody>, responses(Awaited))]
async fn confirm(
    services: Services,
    Id(id): Id,
    Query(query): Query<ConfirmQuery>,
    Body(body): Body<ConfirmBody>,
) -> ApiResult<(StatusCode, Json<Outcome>)> {
    Ok(outcome(
        services
            .execution
            .confirm_with(id, Confirm { record_ids: body.record_ids, wait: query.wait_seconds.map(seconds) })
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelBody {
    /// Up to 500 characters. The model is told.
    pub reason: Option<String>,
}

/// Cancel a pending action.
#[utoipa::path(post, path = "/api/ai/actions/{id}/cancel", params(("id" = Uuid, Path)), request_body = Option<CancelBody>, responses((status = 200, description = "It is cancelled.", body = Outcome)))]
async fn cancel(services: Services, Id(id): Id, Body(body): Body<CancelBody>) -> ApiResult<Json<Outcome>> {
    Ok(Json(services.execution.cancel(id, body.reason.as_deref()).await?))
}

/// Names an action's records by their ids, and a batch's calls by their call ids.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SelectionBody {
    pub leave_out: Vec<String>,
    pub put_back: Vec<String>,
}

/// Untick or tick records for everyone who decides the action. It approves nothing.
#[utoipa::path(post, path = "/api/ai/actions/{id}/selection", params(("id" = Uuid, Path)), request_body = SelectionBody, responses((status = 200, description = "The action now.", body = Action)))]
async fn change_selection(services: Services, Id(id): Id, Body(body): Body<SelectionBody>) -> ApiResult<Json<Action>> {
    Ok(Json(services.execution.change_selection(id, &body.leave_out, &body.put_back).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FindingBody {
    written: bool,
    /// Up to 500 characters.
    note: Option<String>,
}

/// Note in the history whether an action of unknown outcome turned out to have written.
#[utoipa::path(post, path = "/api/ai/actions/{id}/finding", params(("id" = Uuid, Path)), request_body = FindingBody, responses((status = 200, description = "The steps.", body = History)))]
async fn record_finding(services: Services, Id(id): Id, Body(body): Body<FindingBody>) -> ApiResult<Json<History>> {
    Ok(Json(History { entries: services.execution.record_finding(id, body.written, body.note.as_deref()).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InputBody {
    #[schema(value_type = Object)]
    pub input: JsonText,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

/// Stage the action again with other input. The new action needs its own confirm.
#[utoipa::path(post, path = "/api/ai/actions/{id}/revise", params(("id" = Uuid, Path)), request_body = InputBody, responses(Staged))]
async fn revise(
    services: Services,
    Id(id): Id,
    Body(body): Body<InputBody>,
) -> ApiResult<(StatusCode, Json<Prepared>)> {
    Ok(staged(services.prepare.revise(id, body.input).await?))
}

/// Stage what went stale again, with a fresh diff.
#[utoipa::path(post, path = "/api/ai/actions/{id}/refresh", params(("id" = Uuid, Path)), responses(Staged))]
async fn refresh(services: Services, Id(id): Id, _: Body<Nothing>) -> ApiResult<(StatusCode, Json<Prepared>)> {
    Ok(staged(services.prepare.refresh(id).await?))
}

/// Stage the inverse of a confirmed table update.
#[utoipa::path(post, path = "/api/ai/actions/{id}/undo", params(("id" = Uuid, Path)), responses(Staged))]
async fn undo(services: Services, Id(id): Id, _: Body<Nothing>) -> ApiResult<(StatusCode, Json<Prepared>)> {
    Ok(staged(services.prepare.undo(id).await?))
}
