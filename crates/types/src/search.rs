use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Action, Status};

/// What to look for. An action must meet every condition that is set.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct Search {
    /// The key of a record that the action shows, or created.
    pub record_id: Option<String>,
    pub entity_type: Option<String>,
    /// Someone who asked for, revised, approved or cancelled it.
    pub user_id: Option<String>,
    /// It ended, or else was staged, no earlier than this: an RFC 3339 time, or a date in UTC.
    pub from: Option<String>,
    /// It ended, or else was staged, before this time, or by the end of this date.
    pub to: Option<String>,
    pub agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub conversation_id: Option<String>,
    pub status: Option<Status>,
    /// Only actions that have left `pending`.
    pub past: Option<bool>,
    /// Whole words, in any case, of its headline, its batch's title or its records' labels.
    pub label: Option<String>,
    /// 50 by default, and 200 at most. A page of large actions is shorter.
    pub page_size: Option<u32>,
    pub page_token: Option<String>,
}

/// The latest to end, or else to be staged, comes first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SearchPage {
    pub actions: Vec<Action>,
    pub next_page_token: Option<String>,
    /// How many actions match, on all pages. The count stops at 10,000.
    pub total: u32,
    /// False when more than `total` match.
    pub total_is_exact: bool,
}
