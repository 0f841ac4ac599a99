//! Where Postgres's time goes, by pg_stat_statements.

use countersign_e2e::{Cluster, set_price};
use serde_json::{Value, json};

use crate::load::Load;
use crate::{ROUND, TOOL, WARM_UP};

const LARGE_ACTIONS: usize = 20;

const COSTLIEST: &str = "
    SELECT format('%s %s %s  %s', to_char(calls / $1, '990.00'), to_char(total_plan_time * 1000 / $1, '99990'),
                  to_char(total_exec_time * 1000 / $1, '99990'), left(regexp_replace(query, '\\s+', ' ', 'g'), 90))
    FROM pg_stat_statements WHERE calls / $1 > 0.01 ORDER BY total_plan_time + total_exec_time DESC";

/// With one client, so that no statement's time includes a wait for a core. It uses the gate up, since it changes
/// Postgres's settings.
pub async fn profile(mut gate: Cluster) {
    for sql in [
        "ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements",
        "CREATE EXTENSION pg_stat_statements",
        "ALTER ROLE postgres SET pg_stat_statements.track_planning = on",
    ] {
        sqlx::raw_sql(sql).execute(&gate.store).await.unwrap();
    }
    gate.restart_postgres().await;
    futures::future::join_all(gate.nodes().map(|node| node.restart())).await;

    let load = Load::new(&gate).await;
    load.run(1, WARM_UP).await;
    gate.stored("SELECT pg_stat_statements_reset()").await;
    show(&gate, "lifecycle", load.run(1, ROUND).await.count()).await;

    for round in 0..LARGE_ACTIONS {
        let records: Value = (1..=1000).map(|id| set_price(id, 60_000_000 + round as i64)).collect();
        gate.run(TOOL, json!({"records": records})).await;
    }
    show(&gate, "action of 1,000 records", LARGE_ACTIONS).await;
}

async fn show(gate: &Cluster, each: &str, count: usize) {
    let lines: Vec<String> = sqlx::query_scalar(COSTLIEST).bind(count as f64).fetch_all(&gate.store).await.unwrap();
    println!("For each {each}: calls, microseconds planning, microseconds running\n{}", lines.join("\n"));
    gate.stored("SELECT pg_stat_statements_reset()").await;
}
