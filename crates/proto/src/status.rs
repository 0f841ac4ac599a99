//! Errors as gRPC statuses with a `google.rpc.ErrorInfo`.

use std::collections::HashMap;

use countersign_types::{Code, Error};
use tonic::{Code as Grpc, Status};
use tonic_types::{ErrorDetails, StatusExt};

pub fn to_status(error: Error) -> Status {
    let grpc = match error.code.http_status() {
        400 | 413 => Grpc::InvalidArgument,
        401 => Grpc::Unauthenticated,
        403 => Grpc::PermissionDenied,
        404 => Grpc::NotFound,
        409 | 412 => Grpc::FailedPrecondition,
        429 => Grpc::ResourceExhausted,
        503 => Grpc::Unavailable,
        _ => Grpc::Internal,
    };
    let mut metadata = HashMap::from([("modelMessage".to_owned(), error.model_message())]);
    metadata.extend(error.field.map(|field| ("field".to_owned(), field)));
    let details = ErrorDetails::with_error_info(error.code.to_string(), "countersign", metadata);
    Status::with_error_details(grpc, error.message, details)
}

/// The error that a status carries. One without a known reason arose on the way, and is classed by its gRPC code.
pub fn from_status(status: &Status) -> Error {
    let info = status.get_details_error_info();
    let code = info.as_ref().and_then(|info| info.reason.parse().ok()).unwrap_or(match status.code() {
        Grpc::Unavailable | Grpc::Unknown | Grpc::Cancelled | Grpc::DeadlineExceeded => Code::Unavailable,
        // tonic reports a connection that broke mid-call as internal, with the cause attached.
        Grpc::Internal if std::error::Error::source(status).is_some() => Code::Unavailable,
        Grpc::OutOfRange => Code::LimitExceeded,
        Grpc::Unauthenticated => Code::Unauthenticated,
        Grpc::PermissionDenied => Code::Forbidden,
        Grpc::InvalidArgument => Code::InvalidRequest,
        Grpc::Unimplemented => Code::RouteNotFound,
        _ => Code::Internal,
    });
    let mut error = code.error(status.message());
    error.field = info.and_then(|mut info| info.metadata.remove("field"));
    error
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_code_survives_the_wire() {
        for code in Code::iter() {
            let error = code.error("why").at("/a/0");
            assert_eq!(from_status(&to_status(error.clone())), error);
        }
    }
}
