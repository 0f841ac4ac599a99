use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use countersign_types::{Code, Error};
use serde::Serialize;
use utoipa::ToSchema;

pub type ApiResult<T> = Result<T, ApiError>;

pub struct ApiError(Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErrorBody {
    error: String,
    code: String,
    /// A JSON Pointer to the part of the input that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// What to tell the model.
    model_message: String,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (error.code == Code::Unauthenticated).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let retry = error.code.is_transient().then_some([(header::RETRY_AFTER, "1")]);
        let body = ErrorBody {
            model_message: error.model_message(),
            code: error.code.to_string(),
            error: error.message,
            field: error.field,
        };
        (status, challenge, retry, Json(body)).into_response()
    }
}

pub fn no_such_route() -> ApiError {
    Code::RouteNotFound.error("there is no such route; /openapi.json lists them").into()
}

pub async fn wrong_method() -> (StatusCode, ApiError) {
    (StatusCode::METHOD_NOT_ALLOWED, Code::RouteNotFound.error("this route doesn't take that method").into())
}
