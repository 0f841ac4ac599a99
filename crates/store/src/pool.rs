//! sqlx's pool, without the ping that it sends each time a connection comes back.
//!
//! The ping is there for work that failed or was cancelled. After work that ended well it is a wasted round trip, so
//! such a connection stays out of sqlx's pool for a moment, and the next caller gets the one that was used last.
//! sqlx's limit on a connection's age applies only once it is back there.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use countersign_receipts::sql_state;
use countersign_sharing::lock;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Postgres};

const SIZE: u32 = 16;
/// The gate keeps this time itself, since a server that is frozen can't.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A connection that has lain idle for longer is pinged before it is used.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct Pool(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    cold: PgPool,
    warm: Mutex<Vec<(PoolConnection<Postgres>, Instant)>>,
    /// Each caller in sqlx's queue holds a clone. It can't see a warm connection, so none is kept while it waits.
    waiting: Arc<()>,
}

impl Pool {
    /// Connects on first use. `on_connect` is SQL for each new session.
    pub fn new(options: PgConnectOptions, size: Option<u32>, acquire_timeout: Duration, on_connect: String) -> Self {
        let cold = PgPoolOptions::new()
            .max_connections(size.unwrap_or(SIZE))
            .acquire_timeout(acquire_timeout)
            .test_before_acquire(false)
            .before_acquire(|connection, pooled| {
                Box::pin(async move {
                    if pooled.idle_for > TRUSTED_FOR {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .after_connect(move |connection, _| {
                let sql = AssertSqlSafe(on_connect.clone());
                Box::pin(async move { sqlx::raw_sql(sql).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options);
        let shared = Arc::new(Shared { cold, warm: Mutex::default(), waiting: Arc::default() });
        tokio::spawn(cool_down(Arc::downgrade(&shared)));
        Self(shared)
    }

    /// For work that has ended any transaction, and read all its rows, if it succeeds.
    pub async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        let (value, connection) = self.in_time(work).await?;
        let mut warm = self.0.still_warm();
        if Arc::strong_count(&self.0.waiting) == 1 {
            warm.push((connection, Instant::now()));
        }
        Ok(value)
    }

    /// For work that may leave a transaction or some rows for sqlx to clear away.
    pub async fn run_untidy<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        Ok(self.in_time(work).await?.0)
    }

    pub async fn without_time_limit(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        let _waiting = {
            let mut warm = self.0.still_warm();
            if let Some((connection, _)) = warm.pop() {
                return Ok(connection);
            }
            self.0.waiting.clone()
        };
        self.0.cold.acquire().await
    }

    async fn in_time<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<(T, PoolConnection<Postgres>)> {
        let mut connection = self.without_time_limit().await?;
        let error = match tokio::time::timeout(TIME_LIMIT, work(&mut connection)).await {
            Ok(Ok(value)) => return Ok((value, connection)),
            Ok(Err(error)) if !is_read_only(&error) => return Err(error),
            Ok(Err(error)) => error,
            Err(_) => too_slow(),
        };
        // After a failover this connection leads nowhere, or to a standby. A new one may find the primary.
        drop(connection.detach());
        Err(error)
    }
}

pub fn too_slow() -> sqlx::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {} s", TIME_LIMIT.as_secs())).into()
}

pub fn is_read_only(error: &sqlx::Error) -> bool {
    sql_state(error).is_some_and(|state| state == "25006")
}

impl Shared {
    fn still_warm(&self) -> MutexGuard<'_, Vec<(PoolConnection<Postgres>, Instant)>> {
        let mut warm = lock(&self.warm);
        warm.retain(|(_, last_used)| last_used.elapsed() < TRUSTED_FOR);
        warm
    }
}

/// Returns the connections of a pool that has fallen idle, so that sqlx can close them in time.
async fn cool_down(pool: Weak<Shared>) {
    while pool.upgrade().map(|pool| drop(pool.still_warm())).is_some() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
