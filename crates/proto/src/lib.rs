//! Countersign's gRPC contract, and the one conversion between it and `countersign-types`.

mod call;
mod channel;
mod codec;
mod messages;
mod requests;
mod status;
mod wire;

pub use call::{CallApproval, CallClaims, CallRequester, Method, content_digest};
pub use channel::{bearer_token, lazy_channel};
pub use status::{from_status, to_status};
pub use wire::Wire;

/// Generated from `proto/countersign/v1`.
pub mod v1 {
    tonic::include_proto!("countersign.v1");
}

/// Calls between the gate's own processes.
#[doc(hidden)]
pub mod internal {
    tonic::include_proto!("countersign.internal.v1");
}

/// The contract as an encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
