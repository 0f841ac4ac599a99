//! Keeps a count of ended actions for each tenant and status. Each event counts once, however often it is delivered.
//!
//! Needs `COUNTERSIGN_NATS_URL`, and a database of its own in `SUBSCRIBER_DATABASE_URL`.

use std::env;

use anyhow::Context;
use countersign_client::Subscriber;
use sqlx::PgPool;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let nats = async_nats::connect(env::var("COUNTERSIGN_NATS_URL").context("COUNTERSIGN_NATS_URL")?).await?;
    let pool = PgPool::connect(&env::var("SUBSCRIBER_DATABASE_URL").context("SUBSCRIBER_DATABASE_URL")?).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS action_counts (tenant_id text, status text, count bigint NOT NULL, PRIMARY KEY (tenant_id, status))")
        .execute(&pool)
        .await?;

    let mut subscriber = Subscriber::new(nats, pool, "action-counts").await?;
    loop {
        let mut delivery = subscriber.next().await?;
        let event = delivery.event.clone();
        sqlx::query("INSERT INTO action_counts VALUES ($1, $2, 1) ON CONFLICT (tenant_id, status) DO UPDATE SET count = action_counts.count + 1")
            .bind(&event.tenant_id)
            .bind(event.status.to_string())
            .execute(&mut *delivery.transaction)
            .await?;
        delivery.commit().await?;
        println!("counted {} for action {}", event.subject(), event.pending_action_id);
    }
}
