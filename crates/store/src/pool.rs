//! sqlx's pool, with fair turns, and without the ping that it sends each time a connection comes back.
//!
//! The ping is there for work that failed or was cancelled. After work that ended well it is a wasted round trip, so
//! such a connection stays out of sqlx's pool for a moment, and the next caller gets the one that was used last.
//! sqlx's limit on a connection's age applies only once it is back there.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use countersign_receipts::sql_state;
use countersign_sharing::{Holder, Place, Places, lock};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Postgres};
use tokio::time::timeout;

const SIZE: u32 = 16;
/// The gate keeps this time itself, since a server that is frozen can't.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A connection that has lain idle for longer is pinged before it is used.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

tokio::task_local! {
    static TENANT: Holder;
}

/// Counts each query of `work` against the tenant, who gets half of the connections at most.
/// A task that it spawns is no one's.
pub fn for_tenant<F: Future>(tenant_id: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    TENANT.scope(Holder::new(Some(tenant_id), 1), work)
}

#[derive(Debug, Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    has_reserve: bool,
}

#[derive(Debug)]
struct Shared {
    turns: Places,
    cold: PgPool,
    warm: Mutex<Vec<(PoolConnection<Postgres>, Instant)>>,
    /// Each caller in sqlx's queue holds a clone. It can't see a warm connection, so none is kept while it waits.
    waiting: Arc<()>,
}

/// A connection that may be in the middle of a statement.
struct Busy(Option<(PoolConnection<Postgres>, Place)>);

/// A statement goes on after its caller has left, so the turn lasts until the connection answers again.
impl Drop for Busy {
    fn drop(&mut self) {
        let Some((mut connection, turn)) = self.0.take() else { return };
        tokio::spawn(async move {
            let _turn = turn;
            if !matches!(timeout(TIME_LIMIT, connection.ping()).await, Ok(Ok(()))) {
                drop(connection.detach());
            }
        });
    }
}

impl Pool {
    /// Connects on first use. `on_connect` is SQL for each new session.
    pub fn new(options: PgConnectOptions, size: Option<u32>, acquire_timeout: Duration, on_connect: String) -> Self {
        let size = size.unwrap_or(SIZE);
        let cold = PgPoolOptions::new()
            .max_connections(size)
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
        let turns = Places::new(size as usize);
        let shared = Arc::new(Shared { turns, cold, warm: Mutex::default(), waiting: Arc::default() });
        tokio::spawn(cool_down(Arc::downgrade(&shared)));
        Self { shared, has_reserve: false }
    }

    /// Other work leaves it a quarter of the connections, and no tenant's share binds it.
    pub fn with_reserve(&self) -> Self {
        Self { shared: self.shared.clone(), has_reserve: true }
    }

    /// Whose shares the current work comes out of.
    fn holders(&self) -> Vec<Holder> {
        if self.has_reserve {
            return Vec::new();
        }
        let all_other_work = Holder::new(None::<&str>, 3);
        TENANT.try_get().into_iter().chain([all_other_work]).collect()
    }

    /// For work that has ended any transaction, and read all its rows, if it succeeds.
    pub async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        let (value, mut busy) = self.in_time(work).await?;
        if let Some((connection, _turn)) = busy.0.take() {
            let mut warm = self.shared.still_warm();
            if Arc::strong_count(&self.shared.waiting) == 1 {
                warm.push((connection, Instant::now()));
            }
        }
        Ok(value)
    }

    /// For work that may leave a transaction or some rows for sqlx to clear away.
    pub async fn run_untidy<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> sqlx::Result<T> {
        Ok(self.in_time(work).await?.0)
    }

    /// It waits for no turn either.
    pub async fn without_time_limit(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        let _waiting = {
            let mut warm = self.shared.still_warm();
            if let Some((connection, _)) = warm.pop() {
                return Ok(connection);
            }
            self.shared.waiting.clone()
        };
        self.shared.cold.acquire().await
    }

    async fn in_time<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<(T, Busy)> {
        let (patience, holders) = (self.shared.cold.options().get_acquire_timeout(), self.holders());
        let turn = timeout(patience, self.shared.turns.take(&holders)).await.or(Err(sqlx::Error::PoolTimedOut))?;
        let mut busy = Busy(None);
        let (connection, _) = busy.0.insert((self.without_time_limit().await?, turn));
        let error = match timeout(TIME_LIMIT, work(connection)).await {
            Ok(Ok(value)) => return Ok((value, busy)),
            Ok(Err(error)) if !is_read_only(&error) => return Err(error),
            Ok(Err(error)) => error,
            Err(_) => too_slow(),
        };
        // After a failover this connection leads nowhere, or to a standby. A new one may find the primary.
        drop(busy.0.take().map(|(connection, _)| connection.detach()));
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
