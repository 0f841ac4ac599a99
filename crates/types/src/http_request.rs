use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A write to an HTTP API as it will be sent, less its credentials and its idempotency key.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HttpRequest {
    pub method: String,
    /// The path and the query, after the API's base URL. In a plan, `{name}` stands where a binding fills in.
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: Option<String>,
}

impl fmt::Display for HttpRequest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.method, self.target)?;
        self.headers.iter().try_for_each(|(name, value)| write!(out, "\n{name}: {value}"))?;
        self.body.iter().try_for_each(|body| write!(out, "\n\n{body}"))
    }
}
