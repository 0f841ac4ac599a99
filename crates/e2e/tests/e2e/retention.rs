use countersign_e2e::*;
use countersign_types::{BatchRequest, Code, WriteGate};
use sqlx::AssertSqlSafe;

/// Moves all that has ended back in time, ids too.
async fn age(gate: &Cluster, days: u32) {
    let id = |column| {
        format!(
            "{column} = (lpad(to_hex(('x' || left(replace({column}::text, '-', ''), 12))::bit(48)::int8 - {days} * 86400000::int8), 12, '0') || right(replace({column}::text, '-', ''), 20))::uuid"
        )
    };
    let (ago, own, its) = (format!("interval '{days} days'"), id("id"), id("action_id"));
    let sql = format!(
        "SET LOCAL session_replication_role = replica;
         UPDATE ai_pending_actions SET {own}, resolved_at = resolved_at - {ago};
         UPDATE ai_action_calls SET {its};
         UPDATE ai_action_history SET {its}, at = at - {ago};
         UPDATE ai_action_outbox SET {its}, published_at = published_at - {ago}"
    );
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&gate.store).await.unwrap();
    gate.edit(&format!("UPDATE countersign.receipts SET created_at = created_at - {ago}")).await;
}

/// Actions, call ids, events, actions with history, and receipts.
async fn kept(gate: &Cluster) -> String {
    let counts =
        "SELECT concat_ws(' ', (SELECT count(*) FROM ai_pending_actions), (SELECT count(*) FROM ai_action_calls),
        (SELECT count(*) FROM ai_action_outbox), (SELECT count(DISTINCT action_id) FROM ai_action_history))";
    format!("{} {}", gate.stored(counts).await, gate.value("SELECT count(*) FROM countersign.receipts").await)
}

async fn comes_to(gate: &mut Cluster, retention: &str, expected: &str) {
    gate.reconfigure(Setup::default().toml(&format!("[retention]\n{retention}"))).await;
    eventually(&format!("the counts are {expected}"), || async { kept(gate).await == expected }).await;
}

#[tokio::test]
async fn each_kind_of_row_goes_after_its_own_period_and_what_is_live_or_unpublished_stays() {
    let mut gate = Cluster::start().await;
    let batch = BatchRequest::new("chat", vec![call("a", 1), call("b", 2)], WriteGate::PerWrite);
    let batch = gate.agent().prepare_batch(batch).await.unwrap().batch.id;
    gate.person().confirm_batch(batch, &["a", "b"]).await.unwrap();
    gate.stage("update", set_price(3, 20)).await;
    gate.events().await;
    gate.nats.process.stop().await;
    gate.run("update", set_price(4, 20)).await;
    age(&gate, 10).await;
    let recent = gate.run("update", set_price(5, 20)).await.id;
    assert_eq!(kept(&gate).await, "5 2 4 5 4");

    comes_to(&mut gate, "event_days = 5", "5 2 2 5 4").await;
    comes_to(&mut gate, "action_days = 5\nreceipt_days = 20", "3 0 2 5 4").await;
    refused(gate.person().get_batch(batch).await, Code::PendingActionNotFound);
    comes_to(&mut gate, "action_days = 5\nreceipt_days = 6\nhistory_days = 6", "3 0 2 3 1").await;
    assert_eq!(gate.steps(recent).await, ["staged", "approved", "started", "confirmed"]);

    for forbidden in ["DELETE FROM ai_action_history", "DELETE FROM ai_pending_actions"] {
        assert!(sqlx::raw_sql(forbidden).execute(&gate.store).await.is_err(), "{forbidden}");
    }
}
