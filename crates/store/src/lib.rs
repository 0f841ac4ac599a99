//! Every query on the gate's own tables. Each is a file in `queries/`, with its guard in its name.
//!
//! A guarded update that doesn't apply is an ordinary answer, not an error: the caller reads the
//! action again and decides anew.

mod approved;
mod claim;
mod decide;
mod history;
mod lease;
mod migrate;
mod outbox;
mod overrides;
mod pool;
mod prune;
mod read;
mod stage;

use std::time::Duration;

pub use approved::Approved;
use countersign_connect::{Address, IS_DIRECT, UrlError};
use countersign_receipts::{is_transient, sql_state};
use countersign_types::{Code, Error, Result};
pub use decide::Decided;
pub use lease::{Finished, Lease, Renewal, Start};
pub use outbox::{Backlog, OutboxEvent, Payload, ReplayFilter};
use pool::Pool;
pub use read::Viewer;
use sqlx::{Connection, PgConnection};
pub use stage::{Background, Earlier, Staging, Superseded};
use time::OffsetDateTime;

/// Planning a transition takes longer than running it, so each query is planned once a session, for any parameters.
///
/// A plan that was made while the tables were small must not scan them as they grow. Nor may it use a bitmap: only a
/// plain index scan marks the entries of ended actions as dead, so that the next scan skips them.
const PLANNED_ONCE: &str = "SELECT set_config('plan_cache_mode', 'force_generic_plan', false), \
    set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false), set_config('jit', 'off', false)";

/// With the time-out, a process that stalls in a transaction doesn't keep its locks.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'";

/// For the queries whose best plan depends on their parameters.
const BEGIN_REPLANNED: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'; \
                               SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_bitmapscan = on";

#[derive(Debug, Clone)]
pub struct Store {
    pool: Pool,
}

impl Store {
    /// Connects on first use.
    pub fn new(address: &Address) -> Result<Self, UrlError> {
        // sqlx has one limit for waiting and connecting together.
        let patience = address.pool_timeout.or(address.connect_timeout()).unwrap_or(Duration::from_secs(5));
        // Behind a pooler the session is shared, so it keeps the server's own settings.
        let on_connect = format!("{PLANNED_ONCE} WHERE {IS_DIRECT}");
        Ok(Self { pool: Pool::new(address.sqlx_options()?, address.connection_limit, patience, on_connect) })
    }

    pub async fn now(&self) -> Result<OffsetDateTime> {
        let query = sqlx::query_scalar!(r#"SELECT clock_timestamp() AS "now!""#);
        self.run(async |db| query.fetch_one(db).await).await
    }

    async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> Result<T> {
        self.pool.run(work).await.map_err(failed)
    }

    async fn replanned<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        let mut connection = self.pool.acquire().await?;
        let mut transaction = connection.begin_with(BEGIN_REPLANNED).await?;
        let value = work(&mut transaction).await?;
        transaction.commit().await?;
        connection.keep_warm();
        Ok(value)
    }
}

/// sqlx binds JSON as jsonb, which reorders keys, so values go in as text.
pub fn json_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Logs the cause, which is for operators, and tells the caller only what kind of failure it was.
fn failed(error: sqlx::Error) -> Error {
    if is_transient(&error) {
        tracing::warn!(%error, "the store is unavailable");
        Code::Unavailable.error("the gate's database is unavailable")
    } else {
        // Postgres quotes the value that it refuses, and that may be a tool's input.
        let is_about_data = sql_state(&error).is_some_and(|state| state.starts_with("22"));
        let cause = if is_about_data { "a value was refused".into() } else { error.to_string() };
        tracing::error!(cause, sql_state = sql_state(&error), "a query on the store failed");
        Code::Internal.error("the gate's database refused a query; the service's log has the cause")
    }
}
