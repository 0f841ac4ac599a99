//! How many rows the store's queries read, whatever its statistics say.

use std::collections::BTreeSet;

use countersign_e2e::*;
use countersign_types::{BatchRequest, ListFilter, Status, WriteGate};
use serde_json::json;
use sqlx::{AssertSqlSafe, Row};

use crate::runtime::claimed;

/// Copies the staged update as the user `busy`. The copies' ids begin with `digit`, so they sort as the newest.
async fn copy_update(gate: &Cluster, count: u32, digit: char, changes: &str) {
    // Triggers are off, since only they keep a row from being born ended.
    let copy = format!(
        "SET LOCAL session_replication_role = replica;
         INSERT INTO ai_pending_actions SELECT (jsonb_populate_record(a, jsonb_build_object(
             'id', '{digit}' || lpad(to_hex(n), 31, '0'), 'idempotency_key', '{digit}' || n, 'created_by_user_id', 'busy', {changes}))).*
         FROM ai_pending_actions a, generate_series(1, {count}) n WHERE tool_name = 'update' AND created_by_user_id <> 'busy'"
    );
    Held::new(&gate.store, &copy).await.release().await;
}

async fn analyze(gate: &Cluster) {
    let sql = "ALTER TABLE ai_pending_actions SET (autovacuum_enabled = false); ANALYZE ai_pending_actions";
    Held::new(&gate.store, sql).await.release().await;
}

/// Of the actions' table, so far. It leaves the sweeper stopped, whose gauges count all that is pending.
async fn rows_read(gate: &mut Cluster) -> u64 {
    // A backend hands in its statistics when it exits.
    futures::future::join_all(gate.nodes().map(Node::kill)).await;
    gate.stored("SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid()").await;
    let read = "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
                FROM pg_stat_user_tables t WHERE relname = 'ai_pending_actions'";
    let read = gate.stored(read).await.parse().unwrap();
    for node in [&mut gate.prepare, &mut gate.execution[0], &mut gate.gateway] {
        node.restart().await;
    }
    read
}

#[tokio::test]
async fn with_a_hundred_thousand_past_actions_the_inbox_reads_a_page_by_index() {
    let mut gate = Setup::default().set("tools.delete", "approval = { feature = 'finance.approve' }").start().await;
    gate.stage("update", set_price(1, 20)).await;
    gate.stage("delete", json!({"id": 2})).await;
    copy_update(&gate, 100_000, 'f', "'status', 'cancelled', 'resolved_at', now()").await;
    analyze(&gate).await;

    let before = rows_read(&mut gate).await;
    let view = |user, more| Who::person(user, &["ai_assistant.view", more]);
    let mut listed = Vec::new();
    for who in [
        Who::requester(),
        view("busy", "none"),
        view("approver", "finance.approve"),
        view("auditor", "ai_assistant.audit"),
    ] {
        let (pending, past) = (
            ListFilter { status: Some(Status::Pending), ..Default::default() },
            ListFilter { past: Some(true), ..Default::default() },
        );
        let deep = ListFilter { page_token: Some(format!("f{:031x}", 50_000)), ..past.clone() };
        let failed = ListFilter { status: Some(Status::Failed), ..Default::default() };
        for filter in [pending, past, deep, failed] {
            listed.push(gate.client(who.clone()).list(filter).await.unwrap().actions.len());
        }
    }
    assert_eq!(listed, [2, 0, 0, 0, 0, 50, 50, 0, 1, 0, 0, 0, 2, 50, 50, 0]);
    let read = rows_read(&mut gate).await - before;
    assert!((200..2000).contains(&read), "16 pages read {read} rows");
}

#[tokio::test]
async fn a_decision_reads_only_its_own_actions_after_a_burst_that_the_statistics_have_missed() {
    for ended in [60, 5_000] {
        let mut gate = Cluster::start().await;
        gate.stage("update", set_price(1, 20)).await;
        copy_update(&gate, ended, 'e', "'status', 'cancelled', 'resolved_at', now()").await;
        analyze(&gate).await;
        copy_update(&gate, 5_000, 'f', "'batch_id', gen_random_uuid()").await;

        let before = rows_read(&mut gate).await;
        let (agent, person) = (gate.agent(), gate.person());
        assert_eq!(gate.run("update", set_price(2, 20)).await.status, Status::Confirmed);
        person.cancel(gate.stage("update", set_price(3, 20)).await.id, None).await.unwrap();
        let batch =
            agent.prepare_batch(BatchRequest::new("chat", vec![call("a", 4), call("b", 5)], WriteGate::PerWrite)).await;
        assert!(person.confirm_batch(batch.unwrap().batch.id, &["a", "b"]).await.unwrap().ok);
        let read = rows_read(&mut gate).await - before;
        assert!((10..500).contains(&read), "with {ended} ended, three decisions read {read} rows");
    }
}

#[tokio::test]
async fn a_claim_reads_only_its_own_action_however_many_are_running() {
    let mut gate = Cluster::start().await;
    gate.stage("update", set_price(1, 20)).await;
    copy_update(&gate, 5_000, 'e', "'status', 'cancelled', 'resolved_at', now()").await;
    analyze(&gate).await;
    let running = "'status', 'executing', 'resolved_by_user_id', 'busy', 'lease_expires_at', now() + interval '1 day'";
    copy_update(&gate, 5_000, 'f', running).await;

    let before = rows_read(&mut gate).await;
    claimed(&gate, json!({"amount": 1})).await;
    let read = rows_read(&mut gate).await - before;
    assert!((3..500).contains(&read), "one claim read {read} rows");
}

/// Each query's scans under the store's planner settings, on empty tables, which is when a plan is likely to be made.
#[tokio::test]
async fn every_query_goes_by_the_indexes_in_the_golden_file() {
    let gate = Cluster::start().await;
    let (mut db, mut plans) = (gate.store.acquire().await.unwrap(), String::new());
    let roles = std::fs::read_to_string(source("deploy/postgres/gate-roles.sql")).unwrap();
    for (name, value) in countersign_store::PLANNER_SETTINGS {
        assert!(roles.contains(&format!("'{name} = {value}'")), "gate-roles.sql lacks {name}");
        sqlx::raw_sql(AssertSqlSafe(format!("SET {name} = {value}"))).execute(&mut *db).await.unwrap();
    }
    let files: BTreeSet<_> =
        source("crates/store/queries").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    for file in files {
        let prepare = format!("PREPARE explained AS {}", std::fs::read_to_string(&file).unwrap());
        sqlx::raw_sql(AssertSqlSafe(prepare)).execute(&mut *db).await.unwrap();
        let explain = "SELECT 'EXPLAIN (COSTS OFF) EXECUTE explained' || coalesce('(' || (SELECT string_agg('NULL', ',') FROM unnest(parameter_types)) || ')', '')
                       FROM pg_prepared_statements WHERE name = 'explained'";
        let explain: String = sqlx::query_scalar(explain).fetch_one(&mut *db).await.unwrap();
        let lines = sqlx::raw_sql(AssertSqlSafe(explain + "; DEALLOCATE explained")).fetch_all(&mut *db).await.unwrap();
        let scanned = |line: &str| {
            let (_, rest) = line.split_once(" using ").or(line.split_once("Seq Scan on "))?;
            rest.split(' ').next().map(str::to_owned)
        };
        let scans: BTreeSet<_> = lines.iter().filter_map(|line| scanned(line.get(0))).collect();
        let scans: String = scans.iter().flat_map(|scan| [" ", scan]).collect();
        plans += &format!("{}:{scans}\n", file.file_stem().unwrap().display());
    }
    assert!(plans == include_str!("../../fixtures/plans.txt"), "the plans are now:\n{plans}");
}
