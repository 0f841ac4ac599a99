//! Extractors that refuse in the API's own error shape.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use countersign_domain::ids::parse_id;
use countersign_domain::intake::strictly;
use countersign_service::begin_waiting;
use countersign_types::{Code, Error};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;
use uuid::Uuid;

use super::error::{ApiError, ApiResult};
use crate::Shared;

/// A route's one path parameter.
pub struct Name(pub String);

impl FromRequestParts<Shared> for Name {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gateway: &Shared) -> ApiResult<Self> {
        let Path(name) =
            Path::from_request_parts(request, gateway).await.map_err(|error| Code::InvalidRequest.error(error))?;
        Ok(Self(name))
    }
}

pub struct Id(pub Uuid);

impl FromRequestParts<Shared> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gateway: &Shared) -> ApiResult<Self> {
        Ok(Self(parse_id(&Name::from_request_parts(request, gateway).await?.0)?))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Shared> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &Shared) -> ApiResult<Self> {
        let query =
            axum::extract::Query::try_from_uri(&request.uri).map_err(|error| Code::InvalidRequest.error(error))?;
        Ok(Self(query.0))
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Patience {
    /// How long to wait at most; 25 by default, and never more than 60.
    pub wait_seconds: Option<u32>,
}

pub fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

impl Patience {
    pub fn time(&self) -> Duration {
        let wanted = seconds(self.wait_seconds.unwrap_or(25));
        // One that was let in while the waits were full has a place that work needs.
        if begin_waiting().is_ok() { wanted } else { wanted.min(Duration::from_secs(1)) }
    }
}

pub struct RawBody(pub Bytes);

impl FromRequest<Shared> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, gateway: &Shared) -> ApiResult<Self> {
        let bytes = Bytes::from_request(request, gateway).await.map_err(|error| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Code::LimitExceeded.error(format_args!(
                "the request is larger than limits.request_bytes, {}",
                gateway.config.limits.request_bytes
            )),
            _ => Code::InvalidRequest.error(error),
        })?;
        Ok(Self(bytes))
    }
}

/// A JSON object. No body at all counts as an empty one.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Shared> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, gateway: &Shared) -> ApiResult<Self> {
        Ok(Self(parse(&RawBody::from_request(request, gateway).await?.0)?))
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let text = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii() {
        [] => b"{}",
        // serde would fill a struct from an array too, and `[]` must not pass for a plain yes.
        text @ [b'{', ..] => text,
        _ => return Err(Code::InvalidRequest.error("the body must be a JSON object")),
    };
    let mut deserializer = serde_json::Deserializer::from_slice(text);
    let mut track = serde_path_to_error::Track::new();
    let value = strictly(serde_path_to_error::Deserializer::new(&mut deserializer, &mut track)).map_err(|cause| {
        let error = serde_path_to_error::Error::new(track.path(), cause);
        let lacks_gate =
            error.path().to_string() == "writeGate" || error.to_string().starts_with("missing field `writeGate`");
        if lacks_gate {
            Code::WriteGateRequired.error("writeGate must be per-write or plan-reviewed")
        } else {
            Code::InvalidRequest.error(error)
        }
    })?;
    deserializer.end().map_err(|error| Code::InvalidRequest.error(error))?;
    Ok(value)
}
