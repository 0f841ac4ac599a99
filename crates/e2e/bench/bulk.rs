//! Large actions, and large numbers of them.

use std::time::Instant;

use countersign_e2e::*;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::{TOOL, median};

const REPEATS: i64 = 15;

pub async fn milliseconds(work: impl Future) -> f64 {
    let started = Instant::now();
    work.await;
    started.elapsed().as_secs_f64() * 1000.0
}

/// Runs SQL on the store with its triggers off.
async fn bare(gate: &Cluster, sql: &str) {
    let sql = format!("BEGIN; SET LOCAL session_replication_role = replica; {sql}; COMMIT");
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&gate.store).await.unwrap();
}

pub async fn many_records(gate: &Cluster) {
    let (agent, person) = (gate.agent(), gate.person());
    let (mut small, mut large, mut plain) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..REPEATS {
        for (count, times) in [(100, &mut small), (1000, &mut large)] {
            let records: Value = (1..=count).map(|id| set_price(id, 50_000_000 + count + round)).collect();
            let call = request(TOOL, json!({"records": records}));
            let lifecycle = async {
                let outcome = person.confirm(agent.prepare(call).await.unwrap().pending_action.id).await.unwrap();
                assert_eq!(outcome.mutation_result.unwrap().record_ids.len() as i64, count);
            };
            times.push(milliseconds(lifecycle).await);
        }
        plain.push(milliseconds(gate.edit("UPDATE items SET price = price + 100 WHERE id <= 1000")).await);
    }
    let [small, large, plain] = [small, large, plain].map(median);
    println!("One action of 1,000 records: {large:.0} ms");
    println!(
        "  {:.1} times one of 100 ({small:.1} ms), {:.1} times a plain UPDATE ({plain:.1} ms)",
        large / small,
        large / plain
    );
}

/// Copies a real action, with ids in the order of time from a year ago. `expires_at` is SQL.
async fn copy_action(gate: &Cluster, template: uuid::Uuid, count: u32, conversation: &str, expires_at: &str) {
    let columns = gate.stored("SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'ai_pending_actions'::regclass AND attnum > 0").await;
    let values = columns.split(", ").map(|column| match column {
        "id" => "(lpad(to_hex((extract(epoch FROM now() - interval '1 year') * 1000)::int8 + n), 12, '0') || '7' || left(md5(random()::text), 19))::uuid".into(),
        "idempotency_key" => "encode(sha256((random()::text || n)::bytea), 'hex')".into(),
        "conversation_id" => format!("'{conversation}'"),
        "expires_at" => expires_at.to_owned(),
        other => other.to_owned(),
    });
    let values = values.collect::<Vec<_>>().join(", ");
    bare(gate, &format!("INSERT INTO ai_pending_actions SELECT {values} FROM ai_pending_actions, generate_series(1, {count}) n WHERE id = '{template}'")).await;
}

async fn settle(gate: &Cluster) {
    for sql in ["VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(sql).execute(&gate.store).await.unwrap();
    }
}

/// Each with its four steps of history and its published event.
pub async fn store_ended(gate: &Cluster, count: u32) {
    let template = gate.stored("SELECT id FROM ai_pending_actions WHERE status = 'confirmed' LIMIT 1").await;
    copy_action(gate, template.parse().unwrap(), count, "stored", "expires_at").await;
    let rest = "
        INSERT INTO ai_action_history (action_id, tenant_id, step)
        SELECT id, tenant_id, unnest(ARRAY['staged', 'approved', 'started', 'confirmed']) FROM ai_pending_actions WHERE conversation_id = 'stored';
        INSERT INTO ai_action_outbox (action_id, published_at) SELECT id, now() FROM ai_pending_actions WHERE conversation_id = 'stored'";
    bare(gate, rest).await;
    settle(gate).await;
}

pub async fn mass_expiry(gate: &mut Cluster, count: u32) {
    gate.sweeper.kill().await;
    let template = gate.stage(TOOL, set_price(1, 1)).await.id;
    copy_action(gate, template, count, "plain", "now()").await;
    settle(gate).await;
    // Marked as published, so that no relay is at work on them during the sweep.
    let expire = "WITH expired AS (
            UPDATE ai_pending_actions SET status = 'expired', resolved_at = now() WHERE status = 'pending' AND expires_at <= now() RETURNING id
        ) INSERT INTO ai_action_outbox (action_id, published_at) SELECT id, now() FROM expired";
    let plain = milliseconds(bare(gate, expire)).await;

    copy_action(gate, template, count, "swept", "now()").await;
    settle(gate).await;
    let sweep = async { assert_eq!(gate.cli("", &["sweep"]).await.stdout, format!("Expired: {count}\n").as_bytes()) };
    let swept = milliseconds(sweep).await;
    println!(
        "{count} actions expire in {swept:.0} ms, {:.1} times a plain UPDATE with its outbox rows ({plain:.0} ms)",
        swept / plain
    );
}
