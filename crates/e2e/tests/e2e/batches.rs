//! Batches and plans.

use countersign_e2e::*;
use countersign_types::{Batch, BatchCall, BatchRequest, Code, IntentKind, Status, WriteGate};
use futures::future::join_all;
use serde_json::{Value, json};

fn batch(calls: Vec<BatchCall>) -> BatchRequest {
    BatchRequest::new("chat", calls, WriteGate::PerWrite)
}

pub fn plan(calls: Vec<BatchCall>) -> BatchRequest {
    BatchRequest::new("chat", calls, WriteGate::PlanReviewed).title("A plan")
}

fn deletes(call_id: &str, ids: std::ops::RangeInclusive<i64>) -> BatchCall {
    BatchCall::new(call_id, "delete", json!({"records": ids.map(|id| json!({"id": id})).collect::<Value>()}))
}

/// Each call's status, or its error's code.
pub fn endings(batch: &Batch) -> Vec<String> {
    batch
        .actions
        .iter()
        .map(|action| action.failure().map_or(action.status.to_string(), |failure| failure.code.clone()))
        .collect()
}

#[tokio::test]
async fn a_decision_that_arrives_many_times_runs_the_named_calls_once() {
    let gate = Cluster::start().await;
    let staged =
        gate.agent().prepare_batch(batch(vec![call("a", 1), deletes("b", 2..=3), call("c", 4)])).await.unwrap().batch;
    let intents: Vec<_> =
        staged.actions.iter().map(|action| (action.intent.kind, action.intent.label.as_str())).collect();
    assert_eq!(
        intents[..2],
        [(IntentKind::Update, "Update “product 1” in products"), (IntentKind::Delete, "Delete 2 records in products")]
    );
    refused(gate.person().confirm(staged.actions[0].id).await, Code::PartOfBatch);
    refused(gate.person().cancel(staged.actions[0].id, None).await, Code::PartOfBatch);
    refused(gate.person().confirm_batch(staged.id, &["a", "typo"]).await, Code::InvalidRequest);

    let replicas = gate.replicas();
    for outcome in join_all((0..8).map(|n| replicas[n % 2].confirm_batch(staged.id, &["a", "c"]))).await {
        assert_eq!(endings(&outcome.unwrap().batch), ["confirmed", "cancelled", "confirmed"]);
    }
    let other_tab = gate.person().confirm_batch(staged.id, &["b"]).await.unwrap();
    assert_eq!(endings(&other_tab.batch), ["confirmed", "cancelled", "confirmed"]);
    assert_eq!(gate.writes().await, [1, 4]);
    assert_eq!(gate.subjects().await, ["ai.action.cancelled", "ai.action.confirmed", "ai.action.confirmed"]);
}

#[tokio::test]
async fn a_failure_stops_the_calls_after_it() {
    let gate = Cluster::start().await;
    let calls = vec![call("a", 1), BatchCall::new("b", "update", set_price(2, UNLUCKY)), call("c", 3)];
    let id = gate.agent().prepare_batch(batch(calls)).await.unwrap().batch.id;
    let outcome = gate.person().confirm_batch(id, &["a", "b", "c"]).await.unwrap();

    assert!(!outcome.ok);
    assert_eq!(endings(&outcome.batch), ["confirmed", "constraint_violation", "earlier_call_failed"]);
    assert_eq!((gate.writes().await, gate.events().await.len()), (vec![1], 3));
}

#[tokio::test]
async fn a_stale_record_stops_the_calls_after_it() {
    let gate = Cluster::start().await;
    let both = BatchCall::new("a", "update", json!({"records": [set_price(1, 20), set_price(2, 20)]}));
    let id = gate.agent().prepare_batch(batch(vec![both, deletes("b", 3..=3)])).await.unwrap().batch.id;
    gate.edit("UPDATE products SET name = 'edited' WHERE id = 2").await;
    let outcome = gate.person().confirm_batch(id, &["a", "b"]).await.unwrap();

    assert!(!outcome.ok);
    assert_eq!(endings(&outcome.batch), ["confirmed", "earlier_call_failed"]);
    assert_eq!(gate.writes().await, [1]);
}

#[tokio::test]
async fn a_batch_is_staged_whole_or_not_at_all() {
    let other_agent = "[agents.other]\nmutation_policy = 'confirm-required'\ntools = ['update']";
    let gate = Setup::default()
        .set("tools.update", "max_records = 2\nentity = 'catalog.product'")
        .toml(other_agent)
        .start()
        .await;
    let three = BatchCall::new("b", "update", json!({"records": [set_price(2, 5), set_price(3, 5), set_price(4, 5)]}));
    for (request, code) in [
        (batch(vec![call("a", 1), BatchCall::new("b", "undeclared", json!({}))]), Code::ToolNotWhitelisted),
        (batch(vec![call("a", 1), call("b", 4242)]), Code::RecordNotFound),
        (batch(vec![call("a", 1), deletes("b", 1..=2)]), Code::OverlappingRecords),
        (batch(vec![call("a", 1), three]), Code::OverCap),
        (batch(vec![deletes("a", 1..=11)]), Code::OverCap),
        (plan(vec![deletes("a", 1..=6), deletes("b", 7..=11)]), Code::OverCap),
        (batch(vec![call("a", 1), call("a", 2)]), Code::InvalidRequest),
        (batch(vec![]), Code::InvalidRequest),
        (batch(vec![call("a", 1), call("b", 2).bind("/patch/name", "a", "/recordId")]), Code::InvalidRequest),
        (plan(vec![call("a", 1).bind("/patch/name", "b", "/recordId"), call("b", 2)]), Code::InvalidRequest),
        (plan(vec![call("a", 1), call("b", 2).bind("/id", "a", "/recordId")]), Code::InvalidInput),
        (BatchRequest::new("chat", vec![call("a", 1)], WriteGate::PlanReviewed), Code::InvalidRequest),
    ] {
        refused(gate.agent().prepare_batch(request).await, code);
    }
    refused(gate.agent().prepare(request("delete", deletes("", 1..=11).input)).await, Code::OverCap);
    refused(
        gate.client(Who::agent().with("agent", "other")).prepare_batch(plan(vec![call("a", 1)])).await,
        Code::WriteGateNotAllowed,
    );
    assert_eq!((gate.action_count().await, gate.writes().await), (0, vec![]));
    gate.agent().prepare_batch(plan(vec![deletes("a", 1..=6), deletes("b", 7..=10)])).await.unwrap();
}

#[tokio::test]
async fn a_batch_collapses_only_onto_the_same_whole_batch() {
    let gate = Cluster::start().await;
    let agent = gate.agent();
    let stage = |first: &str, second: &str| agent.prepare_batch(batch(vec![call(first, 1), call(second, 2)]));
    let ids: Vec<_> = join_all([stage("a", "b"), stage("a", "b"), stage("c", "d")])
        .await
        .into_iter()
        .map(|answer| answer.unwrap().batch.id)
        .collect();
    assert_eq!(ids, [ids[0]; 3]);
    refused(agent.prepare_batch(batch(vec![call("a", 1)])).await, Code::CallIdReused);
    assert!(!agent.prepare_batch(batch(vec![call("e", 1)])).await.unwrap().collapsed);

    gate.edit("UPDATE products SET price = 15 WHERE id = 2").await;
    let first_ids: Vec<_> =
        agent.get_batch(ids[0]).await.unwrap().actions.into_iter().filter_map(|action| action.call_id).collect();
    refused(gate.person().confirm_batch(ids[0], &first_ids).await, Code::StaleVersion);
    let fresh = stage("f", "g").await.unwrap().batch;
    assert!(agent.get_batch(ids[0]).await.unwrap().actions.iter().all(|action| action.superseded_by == Some(fresh.id)));
    assert!(gate.person().cancel_batch(fresh.id, Some("no")).await.unwrap().ok);
    assert_eq!(agent.wait_batch(ids[0]).await.unwrap().batch.id, fresh.id);
}

#[tokio::test]
async fn a_plan_runs_whole_with_its_bindings_once_its_danger_calls_are_named() {
    let reviews = "CREATE TABLE reviews (id serial PRIMARY KEY, tenant_id text NOT NULL, product_id bigint NOT NULL REFERENCES products, stars int NOT NULL);";
    let gate = Setup::default()
        .sql(reviews)
        .table_tool(
            "reviews.insert",
            "table = 'reviews'\ncolumns = ['product_id', 'stars']\ntenant_column = 'tenant_id'",
        )
        .start()
        .await;
    let calls = vec![
        BatchCall::new("product", "create", json!({"values": {"name": "new"}})),
        BatchCall::new("review", "reviews.insert", json!({"values": {"stars": 5}})).bind(
            "/values/product_id",
            "product",
            "/recordId",
        ),
        deletes("old", 1..=1),
    ];
    let staged = gate.agent().prepare_batch(plan(calls)).await.unwrap().batch;
    assert_eq!(staged.actions.iter().map(|action| action.approved_by_name).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(staged.actions[1].field_diff[0].bound_at.as_deref(), Some("/values/product_id"));
    assert!(
        refused(gate.person().confirm_batch(staged.id, &["product", "review"]).await, Code::ConfirmationRequired)
            .message
            .contains("old")
    );
    assert_eq!(gate.writes().await, [0; 0]);

    assert_eq!(endings(&gate.person().confirm_batch(staged.id, &["old"]).await.unwrap().batch), ["confirmed"; 3]);
    assert_eq!(
        (gate.writes().await, gate.value("SELECT product_id FROM reviews").await),
        (vec![1, 10000], "10000".into())
    );
    let history = gate.person().history(staged.actions[1].id).await.unwrap();
    assert_eq!(
        history.iter().find(|entry| entry.step == "started").unwrap().detail,
        json!({"bound": {"/values/product_id": "10000"}})
    );
}

#[tokio::test]
async fn a_binding_that_finds_nothing_or_does_not_fit_fails_its_call() {
    let gate = Cluster::start().await;
    for (product, pointer) in [(1, "/output/missing"), (2, "/recordIds")] {
        let calls = vec![
            call(&format!("a{product}"), product),
            call(&format!("b{product}"), 9).bind("/patch/name", &format!("a{product}"), pointer),
        ];
        let id = gate.agent().prepare_batch(plan(calls)).await.unwrap().batch.id;
        assert_eq!(
            endings(&gate.person().confirm_batch(id, &[""; 0]).await.unwrap().batch),
            ["confirmed", "binding_failed"]
        );
    }
    assert_eq!(gate.writes().await, [1, 2]);
}

#[tokio::test]
async fn a_plan_does_not_go_on_past_a_call_that_ran_only_in_part() {
    let gate = Cluster::start().await;
    let two = BatchCall::new("two", "update", json!({"records": [set_price(1, UNLUCKY), set_price(2, 20)]}));
    let id = gate
        .agent()
        .prepare_batch(plan(vec![two, call("next", 3).bind("/patch/name", "two", "/recordIds/0")]))
        .await
        .unwrap()
        .batch
        .id;
    gate.edit("UPDATE products SET price = 11 WHERE id = 1").await;
    refused(gate.person().confirm_batch(id, &[""; 0]).await, Code::StaleVersion);
    gate.edit("UPDATE products SET price = 10 WHERE id = 1").await;
    assert_eq!(
        endings(&gate.person().confirm_batch(id, &[""; 0]).await.unwrap().batch),
        ["confirmed", "earlier_call_failed"]
    );
}

#[tokio::test]
async fn an_overdue_batch_expires_whole() {
    let gate = Cluster::start().await;
    let id = gate.agent().prepare_batch(batch(vec![call("a", 1), call("b", 2)])).await.unwrap().batch.id;
    gate.make_overdue(id).await;
    refused(gate.person().confirm_batch(id, &["a"]).await, Code::Expired);
    assert!(gate.person().get_batch(id).await.unwrap().actions.iter().all(|action| action.status == Status::Expired));
}
