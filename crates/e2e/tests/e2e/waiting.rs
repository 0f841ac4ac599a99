//! Waiters share one poll.

use std::time::Duration;

use countersign_e2e::*;
use countersign_types::{BatchRequest, Status, WriteGate};
use futures::future::join_all;
use serde_json::json;

#[tokio::test]
async fn without_nats_every_kind_of_waiter_learns_of_another_replicas_work() {
    let mut gate = Cluster::start().await;
    gate.nats.process.stop().await;
    let (agent, person, [_, other]) = (gate.agent(), gate.person(), gate.replicas());
    let (update, payment) = (gate.stage("update", set_price(1, 20)).await.id, gate.stage("pay", json!({})).await.id);
    let batch = BatchRequest::new("chat", vec![call("a", 2), call("b", 3)], WriteGate::PerWrite);
    let batch = agent.prepare_batch(batch).await.unwrap().batch.id;
    let (cursor, patience) =
        (person.wait_for_changes(None, Duration::ZERO).await.unwrap().cursor, Duration::from_secs(60));

    let crowd = join_all((0..4000).map(|_| agent.wait_at_most(update, patience)));
    let decide = async {
        let polled = "SELECT count(*) > 0 FROM pg_stat_activity WHERE query LIKE '%bool_and(resolved_at%' AND pid <> pg_backend_pid()";
        eventually("the shared poll runs", || async { gate.stored(polled).await == "true" }).await;
        other.confirm(update).await.unwrap();
        other.confirm_batch(batch, &["a", "b"]).await.unwrap();
        other
            .confirm_with(payment, countersign_client::Confirm { wait: Some(Duration::ZERO), record_ids: None })
            .await
            .unwrap();
    };
    let (batch, offer, changes, crowd, ()) = tokio::join!(
        agent.wait_batch_at_most(batch, patience),
        agent.wait_until_claimable(payment, patience),
        person.wait_for_changes(Some(&cursor), patience),
        crowd,
        decide
    );
    assert!(crowd.into_iter().all(|outcome| outcome.unwrap().pending_action.status == Status::Confirmed));
    assert!(batch.unwrap().batch.actions.iter().all(|action| action.status == Status::Confirmed));
    assert!(offer.unwrap().pending_action.claimable && changes.unwrap().action_ids.contains(&update));
}
