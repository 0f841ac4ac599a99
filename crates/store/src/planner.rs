//! How the store's queries are planned.

use countersign_connect::IS_DIRECT;

use crate::pool::TIME_LIMIT;

/// Planning a transition takes longer than running it, so each query is planned once a session, for any parameters.
///
/// A plan that was made while the tables were small must not scan them as they grow. Nor may it use a bitmap: only a
/// plain index scan marks the entries of ended actions as dead, so that the next scan skips them.
pub const PLANNER_SETTINGS: [(&str, &str); 4] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("jit", "off"),
];

/// With the time-out, a process that stalls in a transaction doesn't keep its locks.
pub const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'";

/// Behind a pooler the session is shared, so it keeps the server's own settings.
pub fn on_connect() -> String {
    let settings = PLANNER_SETTINGS.map(|(name, value)| format!("set_config('{name}', '{value}', false)"));
    // A backend that waits for a lock doesn't notice that the gate has given up and gone.
    let time_limit = format!("set_config('statement_timeout', '{}s', false)", TIME_LIMIT.as_secs() + 2);
    format!("SELECT {}, {time_limit} WHERE {IS_DIRECT}", settings.join(", "))
}

/// For the queries whose best plan depends on their parameters.
pub fn begin_replanned() -> String {
    format!("{BEGIN}; SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_bitmapscan = on")
}

/// For a query with a limit that it may not reach, where the planner would count on an index scan ending early.
pub fn begin_by_bitmap() -> String {
    format!(
        "{}; SET LOCAL enable_indexscan = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off",
        begin_replanned()
    )
}

/// Gives the rest of a transaction the planner that Postgres comes with.
pub fn as_built() -> String {
    let names = PLANNER_SETTINGS.map(|(name, _)| format!("'{name}'"));
    format!("SELECT set_config(name, boot_val, true) FROM pg_settings WHERE name IN ({})", names.join(", "))
}
