//! Looks at the databases and the stream directly, not through the gate.

use async_nats::HeaderMap;

use serde_json::Value;
use sqlx::{AssertSqlSafe, PgPool, PgTransaction};
use uuid::Uuid;

use crate::{Cluster, eventually};

pub const ACTION_STREAM: &str = "COUNTERSIGN_ACTIONS";

pub struct Published {
    pub subject: String,
    pub headers: HeaderMap,
    pub payload: Value,
}

/// Locks that a test holds in order to stop the gate at a known point.
pub struct Held(PgTransaction<'static>);

impl Held {
    pub async fn new(pool: &PgPool, sql: &str) -> Self {
        let mut transaction = pool.begin().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await.unwrap();
        Self(transaction)
    }

    pub async fn release(self) {
        self.0.commit().await.unwrap();
    }
}

async fn text(pool: &PgPool, query: &str) -> String {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT coalesce(({query})::text, 'NULL')")));
    query.fetch_one(pool).await.unwrap()
}

impl Cluster {
    pub async fn edit(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.shop).await.unwrap();
    }

    /// The one value that a query on the shop gives, as text.
    pub async fn value(&self, query: &str) -> String {
        text(&self.shop, query).await
    }

    /// The one value that a query on the gate's store gives, as text.
    pub async fn stored(&self, query: &str) -> String {
        text(&self.store, query).await
    }

    pub async fn price(&self, id: i64) -> String {
        self.value(&format!("SELECT price FROM products WHERE id = {id}")).await
    }

    /// The product of each committed write, in order of id.
    pub async fn writes(&self) -> Vec<i64> {
        sqlx::query_scalar("SELECT product_id FROM writes ORDER BY 1").fetch_all(&self.shop).await.unwrap()
    }

    pub async fn action_count(&self) -> usize {
        self.stored("SELECT count(*) FROM ai_pending_actions").await.parse().unwrap()
    }

    pub async fn steps(&self, id: Uuid) -> Vec<String> {
        sqlx::query_scalar("SELECT step FROM ai_action_history WHERE action_id = $1 ORDER BY id")
            .bind(id)
            .fetch_all(&self.store)
            .await
            .unwrap()
    }

    /// Makes the action's time run out now.
    pub async fn make_overdue(&self, id: Uuid) {
        let update = sqlx::query(
            "UPDATE ai_pending_actions SET expires_at = now() WHERE $1 IN (id, batch_id) AND status = 'pending'",
        );
        update.bind(id).execute(&self.store).await.unwrap();
    }

    /// Stops a write to this product after its statement, and before its commit.
    pub async fn hold_write(&self, product: i64) -> Held {
        Held::new(&self.shop, &format!("SELECT pg_advisory_xact_lock({product})")).await
    }

    /// Waits until a statement that contains `sql` waits for a lock.
    pub async fn blocked(&self, sql: &str) {
        self.blocked_at_least(1, sql).await;
    }

    pub async fn blocked_at_least(&self, count: usize, sql: &str) {
        let waiting = format!(
            "SELECT count(*) >= {count} FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%{sql}%'"
        );
        eventually("the gate runs into the lock", || async { self.stored(&waiting).await == "true" }).await;
    }

    /// Every `ai.action.*` message, once the outbox is empty.
    pub async fn events(&self) -> Vec<Published> {
        self.published(ACTION_STREAM).await
    }

    pub async fn relayed(&self) {
        let waiting = "SELECT count(*) FROM ai_action_outbox WHERE published_at IS NULL";
        eventually("the outbox is empty", || async { self.stored(waiting).await == "0" }).await;
    }

    pub async fn published(&self, stream: &str) -> Vec<Published> {
        self.relayed().await;
        let jetstream = async_nats::jetstream::new(async_nats::connect(&self.nats.url).await.unwrap());
        eventually("the stream exists", || async { jetstream.get_stream(stream).await.is_ok() }).await;
        let stream = jetstream.get_stream(stream).await.unwrap();
        let mut messages = Vec::new();
        for sequence in 1..=stream.cached_info().state.last_sequence {
            let message = stream.get_raw_message(sequence).await.unwrap();
            messages.push(Published {
                subject: message.subject.to_string(),
                headers: message.headers,
                payload: serde_json::from_slice(&message.payload).unwrap(),
            });
        }
        messages
    }

    pub async fn subjects(&self) -> Vec<String> {
        let mut subjects: Vec<_> = self.events().await.into_iter().map(|event| event.subject).collect();
        subjects.sort();
        subjects
    }
}
