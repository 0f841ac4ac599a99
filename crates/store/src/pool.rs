//! sqlx's pool, without the ping that it sends each time a connection comes back.
//!
//! The ping is there for work that failed or was cancelled. After work that ended well it is a wasted round trip, so
//! such a connection stays out of sqlx's pool for a moment, and the next caller gets the one that was used last.
//! sqlx's limit on a connection's age applies only once it is back there.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Postgres};

const SIZE: u32 = 16;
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

/// When dropped, it goes back to sqlx, which ends whatever it was doing.
pub struct Borrowed<'a> {
    connection: PoolConnection<Postgres>,
    pool: &'a Shared,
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

    pub async fn acquire(&self) -> sqlx::Result<Borrowed<'_>> {
        let pool = &*self.0;
        let _waiting = {
            let mut warm = pool.still_warm();
            if let Some((connection, _)) = warm.pop() {
                return Ok(Borrowed { connection, pool });
            }
            pool.waiting.clone()
        };
        Ok(Borrowed { connection: pool.cold.acquire().await?, pool })
    }

    /// For work that begins no transaction.
    pub async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        let mut connection = self.acquire().await?;
        let value = work(&mut connection).await?;
        connection.keep_warm();
        Ok(value)
    }
}

impl Shared {
    fn still_warm(&self) -> MutexGuard<'_, Vec<(PoolConnection<Postgres>, Instant)>> {
        let mut warm = self.warm.lock().unwrap_or_else(PoisonError::into_inner);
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

impl Borrowed<'_> {
    /// Only once its last statement has succeeded, and any transaction has been committed or rolled back.
    pub fn keep_warm(self) {
        debug_assert!(!self.connection.is_in_transaction());
        let mut warm = self.pool.still_warm();
        if Arc::strong_count(&self.pool.waiting) == 1 {
            warm.push((self.connection, Instant::now()));
        }
    }
}

impl Deref for Borrowed<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.connection
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.connection
    }
}
