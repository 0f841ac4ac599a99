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
mod prune;
mod read;
mod stage;

use std::time::Duration;

pub use approved::Approved;
use countersign_domain::action::{Proposal, StoredAction};
use countersign_receipts::{is_transient, sql_state};
use countersign_types::{Code, Error};
pub use decide::Decided;
pub use lease::{Finished, Lease, Renewal, Start};
pub use outbox::{Backlog, OutboxEvent, Payload, ReplayFilter};
pub use read::Viewer;
use sqlx::{Connection, Executor, PgPool};

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::types::Json;
pub use stage::{Background, Earlier, Staging, Superseded};
use time::OffsetDateTime;

/// For a pool that pings only a connection that has lain idle, where sqlx would ping each before use.
pub fn pool_options(acquire_timeout: Duration) -> PgPoolOptions {
    let pool = PgPoolOptions::new().max_connections(16).acquire_timeout(acquire_timeout).test_before_acquire(false);
    pool.before_acquire(|connection, pooled| {
        Box::pin(async move {
            if pooled.idle_for > Duration::from_millis(100) {
                connection.ping().await?;
            }
            Ok(true)
        })
    })
}

#[derive(Debug, Clone)]
pub struct Store {
    pool: PgPool,
}

impl Store {
    /// Connects on first use.
    pub fn new(options: PgConnectOptions) -> Self {
        // Every query here has an index. A plan that was cached while the tables were small would scan them as they grow.
        const PLANNING: &str = "SET enable_seqscan = off; SET jit = off";
        let pool = pool_options(Duration::from_secs(5))
            .after_connect(|connection, _| Box::pin(async { connection.execute(PLANNING).await.map(drop) }));
        Self { pool: pool.connect_lazy_with(options) }
    }

    pub async fn now(&self) -> countersign_types::Result<OffsetDateTime> {
        sqlx::query_scalar!(r#"SELECT clock_timestamp() AS "now!""#).fetch_one(&self.pool).await.map_err(failed)
    }
}

struct ActionRow {
    action: Json<StoredAction>,
    read_at: OffsetDateTime,
}

fn proposal(rows: Vec<ActionRow>) -> Option<Proposal> {
    let read_at = rows.first()?.read_at;
    Proposal::new(rows.into_iter().map(|row| row.action.0).collect(), read_at)
}

/// sqlx binds JSON as jsonb, which reorders keys, so values go in as text.
fn json_text(value: &impl serde::Serialize) -> String {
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
