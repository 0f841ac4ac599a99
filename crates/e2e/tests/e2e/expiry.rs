use countersign_e2e::*;
use countersign_types::{Code, Status};
use serde_json::Value;

#[tokio::test]
async fn with_the_sweeper_stopped_a_late_decision_expires_the_action_on_the_spot() {
    let mut gate = Setup::default().variable("AI_PENDING_ACTION_TTL_SECONDS", "1").start().await;
    gate.sweeper.kill().await;
    let mut ids = Vec::new();
    for product in 1..=4 {
        ids.push(gate.stage("update", set_price(product, 20)).await.id);
    }
    eventually("all are overdue", || async {
        gate.stored("SELECT max(expires_at) < now() FROM ai_pending_actions").await == "true"
    })
    .await;

    for _ in 0..2 {
        refused(gate.person().confirm(ids[0]).await, Code::Expired);
        refused(gate.person().cancel(ids[1], None).await, Code::Expired);
    }
    assert_eq!(gate.stage("update", set_price(3, 20)).await.repeat_of, Some(ids[2]));
    assert_eq!(gate.subjects().await, ["ai.action.expired"; 3]);

    let swept = gate.cli("", &["sweep"]).await;
    assert!(swept.status.success(), "{swept:?}");
    assert_eq!(gate.person().get(ids[3]).await.unwrap().status, Status::Expired);
    assert_eq!(gate.writes().await, [0; 0]);
}

#[tokio::test]
async fn the_sweeper_expires_every_tenants_overdue_actions_and_no_others() {
    let gate = Setup::default().set("tools.update", "ttl_seconds = 1").start().await;
    let lasting = gate.stage("delete", serde_json::json!({"id": 2})).await;
    let globex = gate.client(Who::agent().with("tenant", "globex"));
    let theirs = globex.prepare(request("update", set_price(5000, 20))).await.unwrap().pending_action;
    let ours = gate.stage("update", set_price(1, 20)).await;

    for outcome in [gate.agent().wait(ours.id).await.unwrap(), globex.wait(theirs.id).await.unwrap()] {
        assert_eq!((outcome.ok, outcome.pending_action.status), (false, Status::Expired));
    }
    assert_eq!(gate.agent().get(lasting.id).await.unwrap().status, Status::Pending);
    let events = gate.events().await;
    assert_eq!(events.len(), 2);
    let payload = &events[0].payload;
    assert_eq!((payload.get("resolvedByUserId"), &payload["expiredAt"]), (Some(&Value::Null), &payload["resolvedAt"]));
    assert!(payload["expiresAt"].is_string());
}
