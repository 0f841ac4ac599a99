//! The token with which the gate calls a domain module.

use countersign_types::{Code, RecordVersion, Result};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

const AUDIENCE: &str = "countersign.v1.ToolProviderService";
const LIFETIME_SECONDS: u64 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    Describe,
    RunRead,
    Preview,
    GetVersions,
    Execute,
    Settle,
}

impl Method {
    /// These are signed with the secret that only the execution service has.
    pub fn writes(self) -> bool {
        matches!(self, Self::Execute | Self::Settle)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallClaims {
    aud: String,
    exp: u64,
    pub method: Method,
    pub tool: String,
    /// Absent from a Describe that is on nobody's behalf.
    pub requester: Option<CallRequester>,
    /// Present for Execute and Settle.
    pub approval: Option<CallApproval>,
    /// The [`content_digest`] of the request, for RunRead, Preview and Execute.
    pub digest: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallRequester {
    pub tenant_id: String,
    pub organization_id: Option<String>,
    pub user_id: String,
    pub agent_id: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallApproval {
    pub action_id: Uuid,
    /// The people who approved.
    pub approved_by: Vec<String>,
}

impl CallClaims {
    pub fn new(method: Method, tool: &str) -> Self {
        let exp = jsonwebtoken::get_current_timestamp() + LIFETIME_SECONDS;
        Self { aud: AUDIENCE.into(), exp, method, tool: tool.into(), requester: None, approval: None, digest: None }
    }

    pub fn sign(&self, secret: &str) -> Result<String> {
        let key = EncodingKey::from_secret(secret.as_bytes());
        key.and_then(|key| jsonwebtoken::encode(&Header::default(), self, &key))
            .map_err(|error| Code::Internal.error(error))
    }

    /// Accepts a token only if the gate made it for this method and this content.
    pub fn verify(token: &str, secret: &str, method: Method, digest: Option<&str>) -> Result<Self> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[AUDIENCE]);
        let key = DecodingKey::from_secret(secret.as_bytes());
        let claims: Self = key
            .and_then(|key| jsonwebtoken::decode(token, &key, &validation))
            .map_err(|error| Code::Unauthenticated.error(format_args!("the call is not signed by the gate: {error}")))?
            .claims;
        if claims.method != method || claims.digest.as_deref() != digest {
            return Err(Code::Unauthenticated.error("the gate signed this token for another call"));
        }
        Ok(claims)
    }
}

/// SHA-256, in hex, over the input and then each record's id and version (empty if none).
/// Each part is preceded by its length in bytes, as a big-endian 64-bit integer.
pub fn content_digest(input_json: &str, records: &[RecordVersion]) -> String {
    let of_records =
        records.iter().flat_map(|record| [&record.record_id, record.version.as_deref().unwrap_or_default()]);
    let mut hash = Sha256::new();
    for part in std::iter::once(input_json).chain(of_records) {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}
