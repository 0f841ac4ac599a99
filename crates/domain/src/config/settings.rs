use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use countersign_types::json::MAX_DEPTH;
use serde::Deserialize;
use url::Url;

use super::Problem;

pub const MAX_TTL_SECONDS: u32 = 30 * 24 * 60 * 60;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub input_bytes: usize,
    pub input_depth: usize,
    pub preview_bytes: usize,
    pub result_bytes: usize,
    pub request_bytes: usize,
    pub records: usize,
    pub batch_calls: usize,
    pub pending_actions: u32,
}

impl Default for Limits {
    fn default() -> Self {
        const MIB: usize = 1 << 20;
        Self {
            input_bytes: MIB,
            input_depth: 64,
            preview_bytes: 8 * MIB,
            result_bytes: 8 * MIB,
            request_bytes: 32 * MIB,
            records: 1000,
            batch_calls: 100,
            pending_actions: 1000,
        }
    }
}

impl Limits {
    pub(super) fn problems(&self) -> Option<Problem> {
        (self.input_depth > MAX_DEPTH).then(|| {
            Problem::new(&["limits", "input_depth"], "input_depth is too high", format!("use at most {MAX_DEPTH}"))
        })
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    lease_seconds: Option<NonZeroU16>,
    deadline_seconds: Option<NonZeroU32>,
    confirm_wait_seconds: Option<u16>,
}

impl Timing {
    /// How long a replica, or a runtime, may be silent before its work is taken over.
    pub fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_seconds.map_or(15, NonZeroU16::get).into())
    }

    /// How long after an action's turn comes a write may still be attempted.
    pub fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline_seconds.map_or(600, NonZeroU32::get).into())
    }

    pub fn confirm_wait(&self) -> Duration {
        Duration::from_secs(self.confirm_wait_seconds.unwrap_or(25).into())
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Http {
    /// Sites whose pages may call the API and load the cards.
    pub allowed_origins: Vec<Url>,
}

/// The inbox's OpenID Connect client.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub issuer: String,
    pub client_id: String,
    pub client_secret_env: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
}
