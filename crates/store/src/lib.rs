//! Every query on the gate's own tables. Each is a file in `queries/`, with its guard in its name.
//!
//! A guarded update that doesn't apply is an ordinary answer, not an error: the caller reads the
//! action again and decides anew.

mod approved;
mod claim;
mod decide;
mod history;
mod lease;
mod outbox;
mod overrides;
mod read;
mod stage;

use std::time::Duration;

pub use approved::Approved;
use countersign_domain::action::{Proposal, StoredAction};
use countersign_receipts::{is_transient, sql_state};
use countersign_types::{Code, Error};
pub use decide::Decided;
pub use lease::{Finished, Lease, Renewal, Start};
pub use outbox::{OutboxEvent, Payload, ReplayFilter};
pub use read::Viewer;
use sqlx::PgPool;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::types::Json;
pub use stage::{Earlier, Staging, Superseded};
use time::OffsetDateTime;

static MIGRATIONS: Migrator = sqlx::migrate!();

#[derive(Debug, Clone)]
pub struct Store {
    pool: PgPool,
}

impl Store {
    /// Connects on first use.
    pub fn new(options: PgConnectOptions) -> Self {
        let pool = PgPoolOptions::new().max_connections(16).acquire_timeout(Duration::from_secs(5));
        Self { pool: pool.connect_lazy_with(options) }
    }

    pub async fn migrate(&self) -> Result<(), MigrateError> {
        MIGRATIONS.run(&self.pool).await
    }

    /// Whether every migration that this version knows has been applied.
    pub async fn is_migrated(&self) -> sqlx::Result<bool> {
        const UNDEFINED_TABLE: &str = "42P01";
        let known: Vec<i64> = MIGRATIONS.iter().map(|migration| migration.version).collect();
        let query = sqlx::query_scalar("SELECT $1 <@ ARRAY(SELECT version FROM _sqlx_migrations WHERE success)");
        match query.bind(known).fetch_one(&self.pool).await {
            Err(error) if sql_state(&error).as_deref() == Some(UNDEFINED_TABLE) => Ok(false),
            other => other,
        }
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
        tracing::error!(%error, "a query on the store failed");
        Code::Internal.error("the gate's database refused a query; the service's log has the cause")
    }
}
