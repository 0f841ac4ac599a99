//! However often a confirm arrives, a write happens once.

use std::collections::HashSet;

use countersign_e2e::*;
use countersign_types::{Code, Status};
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::json;

#[tokio::test]
async fn fifty_confirms_at_once_over_two_replicas_write_once() {
    let gate = Cluster::start().await;
    let (action, replicas) = (gate.stage("update", set_price(1, 20)).await, gate.replicas());

    for outcome in join_all((0..50).map(|n| replicas[n % 2].confirm(action.id))).await {
        assert_eq!(outcome.unwrap().pending_action.status, Status::Confirmed);
    }
    assert_eq!(gate.writes().await, [1]);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
    assert_eq!(gate.steps(action.id).await, ["staged", "approved", "started", "confirmed"]);
}

#[tokio::test]
async fn two_hundred_actions_confirmed_eight_times_each_give_two_hundred_writes_and_events() {
    let gate = Cluster::start().await;
    let (agent, replicas) = (gate.agent(), gate.replicas());

    let lifecycle = async |product| {
        // An insert has no version to go stale, so nothing but the gate keeps it from running twice.
        let call = if product % 2 == 0 {
            request("update", set_price(product, 20))
        } else {
            request("create", json!({"values": {"name": format!("new {product}")}}))
        };
        let id = agent.prepare(call).await.unwrap().pending_action.id;
        for outcome in join_all((0..8).map(|n| replicas[n % 2].confirm(id))).await {
            assert!(outcome.unwrap().ok);
        }
        agent.wait(id).await.unwrap().pending_action.id.to_string()
    };
    let ids: HashSet<_> = stream::iter(1..=200).map(lifecycle).buffer_unordered(4).collect().await;

    let writes = gate.writes().await;
    assert_eq!((writes.len(), writes.iter().collect::<HashSet<_>>().len()), (200, 200));
    let events = gate.events().await;
    assert_eq!(events.len(), 200);
    assert!(events.iter().all(|event| event.subject == "ai.action.confirmed"));
    assert_eq!(ids, events.iter().map(|event| event.payload["pendingActionId"].as_str().unwrap().to_owned()).collect());
}

#[tokio::test]
async fn a_confirm_and_a_cancel_at_once_have_one_winner() {
    let gate = Cluster::start().await;
    let (agent, replicas) = (gate.agent(), gate.replicas());

    let race = async |product: i64| {
        let id = agent.prepare(request("update", set_price(product, 20))).await.unwrap().pending_action.id;
        // A cancel has less to check, so it is held back by a varying number of reads, to land all around the approval.
        let cancel = async {
            for _ in 0..product % 8 {
                replicas[1].get(id).await.unwrap();
            }
            replicas[1].cancel(id, None).await
        };
        let (confirm, cancel) = tokio::join!(replicas[0].confirm(id), cancel);
        let is_confirmed = confirm.is_ok();
        let (won, lost) = if is_confirmed { (confirm, cancel) } else { (cancel, confirm) };
        assert!(won.unwrap().ok);
        refused(lost, Code::InvalidStatus);
        is_confirmed.then_some(product)
    };
    let confirmed: Vec<_> = stream::iter(1..=200).map(race).buffered(4).filter_map(async |won| won).collect().await;

    assert_eq!(gate.writes().await, confirmed);
    let subjects = gate.subjects().await;
    assert_eq!(subjects.len(), 200);
    assert_eq!(subjects.iter().filter(|subject| subject.ends_with("confirmed")).count(), confirmed.len());
}

#[tokio::test]
async fn a_confirm_sent_again_gets_the_stored_result_even_after_the_expiry_time() {
    let gate = Setup::default().set("tools.create", "ttl_seconds = 3").start().await;
    let first = gate.run("create", json!({"values": {"name": "new"}})).await;
    eventually("its time is up", || async {
        gate.stored("SELECT expires_at < now() FROM ai_pending_actions").await == "true"
    })
    .await;

    let again = gate.replicas()[1].confirm(first.id).await.unwrap();
    assert_eq!((again.ok, again.pending_action), (true, first));
    assert_eq!(gate.writes().await, [10000]);
}

#[tokio::test]
async fn only_the_confirmed_one_of_two_actions_runs() {
    let gate = Cluster::start().await;
    let (a, b) = (gate.stage("update", set_price(1, 20)).await, gate.stage("update", set_price(2, 20)).await);
    gate.person().confirm(b.id).await.unwrap();
    let cancelled = gate.person().cancel(a.id, None).await.unwrap();
    assert!(cancelled.ok && cancelled.model_message.contains("Don't ask again"), "{cancelled:?}");

    assert_eq!(gate.person().cancel(a.id, Some("again")).await.unwrap(), cancelled);
    refused(gate.person().confirm(a.id).await, Code::InvalidStatus);
    refused(gate.person().cancel(b.id, None).await, Code::InvalidStatus);
    assert_eq!(gate.writes().await, [2]);
    assert_eq!(gate.subjects().await, ["ai.action.cancelled", "ai.action.confirmed"]);
}

#[tokio::test]
async fn a_run_outlives_the_connections_of_the_agent_and_the_person() {
    let gate = Cluster::start().await;
    let action = gate.stage("update", set_price(1, 20)).await;
    let held = gate.hold_write(1).await;
    let person = gate.person();
    tokio::select! {
        answer = person.confirm(action.id) => panic!("answered while the write was held: {answer:?}"),
        () = gate.blocked("UPDATE") => {}
    }
    drop(person);
    held.release().await;

    assert_eq!(gate.agent().wait(action.id).await.unwrap().pending_action.status, Status::Confirmed);
    assert_eq!(gate.writes().await, [1]);
}

#[tokio::test]
async fn postgres_itself_refuses_other_edges_and_any_change_to_what_was_shown() {
    let gate = Cluster::start().await;
    let (pending, ended) =
        (gate.stage("update", set_price(1, 20)).await.id, gate.run("update", set_price(2, 20)).await.id);
    for (sql, cause) in [
        (format!("UPDATE ai_pending_actions SET status = 'confirmed' WHERE id = '{pending}'"), "transition"),
        (format!("UPDATE ai_pending_actions SET status = 'executing' WHERE id = '{pending}'"), "approved_by_someone"),
        (format!("UPDATE ai_pending_actions SET normalized_input = '{{}}' WHERE id = '{pending}'"), "never changes"),
        (format!("UPDATE ai_pending_actions SET status = 'pending' WHERE id = '{ended}'"), "transition"),
        (format!("INSERT INTO ai_action_outbox (action_id) VALUES ('{ended}')"), "one_for_each_action"),
        ("DELETE FROM ai_action_history".into(), "append-only"),
    ] {
        let error = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&gate.store).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
