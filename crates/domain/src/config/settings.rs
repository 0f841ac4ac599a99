use std::collections::BTreeMap;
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
    pub metadata_bytes: usize,
    pub preview_bytes: usize,
    pub result_bytes: usize,
    pub request_bytes: usize,
    pub records: usize,
    pub batch_calls: usize,
    pub pending_actions: u32,
    /// For each process. More are turned away with `unavailable`.
    pub concurrent_requests: u32,
    /// Long polls are counted apart, so that they can't crowd out decisions.
    pub concurrent_waits: u32,
}

impl Default for Limits {
    fn default() -> Self {
        const MIB: usize = 1 << 20;
        Self {
            input_bytes: MIB,
            input_depth: 64,
            metadata_bytes: 4096,
            preview_bytes: 8 * MIB,
            result_bytes: 8 * MIB,
            request_bytes: 32 * MIB,
            records: 1000,
            batch_calls: 100,
            pending_actions: 1000,
            concurrent_requests: 512,
            concurrent_waits: 8192,
        }
    }
}

impl Limits {
    /// The most that is read of a provider's answer. It is well above the limits, so that a large one can be cut and flagged.
    pub fn answer_bytes(&self) -> usize {
        self.preview_bytes.max(self.result_bytes).saturating_mul(8).max(64 << 20)
    }

    /// A runtime's report may be far over the limit on results, and must still end its action.
    pub fn report_bytes(&self) -> usize {
        self.request_bytes.max(self.result_bytes.saturating_mul(8))
    }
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

/// How long things are kept. What has no period is kept for good, deleted rows aside.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    action_days: Option<NonZeroU16>,
    event_days: Option<NonZeroU16>,
    receipt_days: Option<NonZeroU16>,
    history_days: Option<NonZeroU16>,
    undo_days: Option<u16>,
}

fn days(count: Option<NonZeroU16>) -> Option<Duration> {
    count.map(|count| Duration::from_hours(24 * u64::from(count.get())))
}

impl Retention {
    pub fn actions(&self) -> Option<Duration> {
        days(self.action_days)
    }

    /// An event is read from its action, so it can't be kept for longer.
    pub fn events(&self) -> Option<Duration> {
        days(self.event_days.into_iter().chain(self.action_days).min())
    }

    pub fn receipts(&self) -> Option<Duration> {
        days(self.receipt_days)
    }

    pub fn history(&self) -> Option<Duration> {
        days(self.history_days)
    }

    /// How long a target keeps deleted rows for an undo. Zero keeps none.
    pub fn undo(&self) -> Duration {
        Duration::from_hours(24 * u64::from(self.undo_days.unwrap_or(7)))
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = Problem> {
        let ends_too_soon =
            |period: Option<_>| period.is_some() && self.action_days.is_none_or(|actions| period <= Some(actions));
        let periods = [("receipt_days", self.receipt_days), ("history_days", self.history_days)];
        periods.into_iter().filter(move |(_, period)| ends_too_soon(*period)).map(|(key, _)| {
            let message = "receipts and history must outlive their action";
            Problem::new(&["retention", key], message, format!("set action_days to less than {key}"))
        })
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
    /// More for the authorization request, such as Google's `access_type`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}
