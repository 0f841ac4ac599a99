//! Every query on the gate's own tables. Each is a file in `queries/`, with its guard in its name.
//!
//! A guarded update that doesn't apply is an ordinary answer, not an error: the caller decides anew, on the
//! action as it now is.

mod approved;
mod claim;
mod decide;
mod finish;
mod grouped;
mod history;
mod lease;
mod left_out;
mod list;
mod load;
mod migrate;
mod notifications;
mod outbox;
mod overrides;
mod planner;
mod pool;
mod prune;
mod repeats;
mod search;
mod sessions;
mod stage;
mod viewer;

use std::sync::Arc;
use std::time::Duration;

pub use approved::Approved;
use countersign_connect::{Address, UrlError};
use countersign_domain::action::StoredAction;
use countersign_domain::ids::ActionId;
use countersign_receipts::{is_transient, sql_state};
use countersign_types::{Code, Error, Result};
pub use decide::Decided;
pub use finish::Finished;
use grouped::Grouped;
pub use lease::{Lease, Renewal, Start};
pub use notifications::{FailingNotifier, Notification};
pub use outbox::{Backlog, OutboxEvent, Payload, Portion, ReplayFilter};
pub use planner::PLANNER_SETTINGS;
pub use pool::for_tenant;
use pool::{Pool, is_read_only};
pub use repeats::{Background, Earlier};
pub use search::Found;
pub use sessions::Session;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqlSafeStr};
pub use stage::{Staging, Superseded};
use time::OffsetDateTime;
use uuid::Uuid;
pub use viewer::Viewer;

/// What a guarded transition comes to. An action that is missing is the usual error.
pub enum Guarded<T> {
    Applied(T),
    /// With the action as it is now.
    Refused(Box<StoredAction>),
}

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    groups: Arc<Groups>,
}

#[derive(Default)]
struct Groups {
    backgrounds: Grouped<repeats::Asked>,
    stagings: Grouped<stage::NewRows>,
    loads: Grouped<load::Asked>,
    decisions: Grouped<decide::Decision>,
    endings: Grouped<finish::End>,
}

impl Store {
    /// Connects on first use.
    pub fn new(address: &Address) -> Result<Self, UrlError> {
        // sqlx has one limit for waiting and connecting together.
        let patience = address.pool_timeout.or(address.connect_timeout()).unwrap_or(Duration::from_secs(5));
        let pool = Pool::new(address.sqlx_options()?, address.connection_limit, patience, planner::on_connect());
        Ok(Self { pool, groups: Arc::default() })
    }

    /// For work that carries an approved write to its end. Some connections are kept for it.
    pub fn for_runs(&self) -> Self {
        Self { pool: self.pool.with_reserve(), groups: self.groups.clone() }
    }

    pub async fn now(&self) -> Result<OffsetDateTime> {
        let query = sqlx::query_scalar!(r#"SELECT clock_timestamp() AS "now!""#);
        self.run(async |db| query.fetch_one(db).await).await
    }

    async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> Result<T> {
        self.pool.run(work).await.map_err(failed)
    }

    async fn replanned<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        self.in_transaction(AssertSqlSafe(planner::begin_replanned()), work).await
    }

    async fn in_transaction<T>(
        &self,
        begin: impl SqlSafeStr,
        work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let begin = begin.into_sql_str();
        let done = self.pool.run(async |db| {
            let mut transaction = db.begin_with(begin).await?;
            let value = work(&mut transaction).await?;
            transaction.commit().await.map(|()| value)
        });
        done.await
    }
}

fn uuids(ids: &[ActionId]) -> Vec<Uuid> {
    ids.iter().map(|id| id.0).collect()
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| failed(sqlx::Error::decode(error)))
}

fn parse_action(row: &str, descendants: Option<&str>) -> Result<StoredAction> {
    Ok(StoredAction { descendants: descendants.map(parse).transpose()?.unwrap_or_default(), ..parse(row)? })
}

/// sqlx binds JSON as jsonb, which reorders keys, so values go in as text.
pub fn json_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Logs the cause, which is for operators, and tells the caller only what kind of failure it was.
fn failed(error: sqlx::Error) -> Error {
    // A store is read-only for a moment in a failover.
    if is_transient(&error) || is_read_only(&error) {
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
