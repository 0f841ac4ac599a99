//! Whatever crashes, an approved action ends, and writes once at most.

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_local::Signal;
use countersign_types::{BatchRequest, Code, Status, WriteGate};
use serde_json::json;
use uuid::Uuid;

async fn approve_without_waiting(gate: &Cluster, id: Uuid) {
    let outcome = gate.replicas()[0]
        .confirm_with(id, Confirm { wait: Some(Default::default()), ..Confirm::default() })
        .await
        .unwrap();
    assert_eq!(outcome.pending_action.status, Status::Executing);
}

/// A statement that was sent commits even if its sender dies, so the test ends it as a crash one moment earlier would have.
pub async fn end_blocked_statements(gate: &Cluster) {
    gate.stored("SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
        .await;
}

#[tokio::test]
async fn a_replica_killed_before_the_targets_commit_leaves_one_write() {
    let mut gate = Setup::default().short_lease().start().await;
    let action = gate.stage("create", json!({"values": {"id": 2000, "name": "new"}})).await;
    let held = gate.hold_write(2000).await;
    approve_without_waiting(&gate, action.id).await;
    gate.blocked("INSERT INTO public.products").await;
    gate.execution[0].kill().await;
    held.release().await;

    assert_eq!(gate.replicas()[1].wait(action.id).await.unwrap().pending_action.status, Status::Confirmed);
    assert_eq!(gate.writes().await, [2000]);
    assert_eq!(gate.steps(action.id).await, ["staged", "approved", "started", "recovered", "started", "confirmed"]);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
}

#[tokio::test]
async fn a_replica_killed_after_the_targets_commit_leaves_one_write() {
    let mut gate = Setup::default().short_lease().start().await;
    let action = gate.stage("create", json!({"values": {"name": "new"}})).await;
    let write = gate.hold_write(10000).await;
    approve_without_waiting(&gate, action.id).await;
    gate.blocked("INSERT INTO public.products").await;
    let ending = Held::new(&gate.store, "LOCK ai_action_outbox").await;
    write.release().await;
    gate.blocked("execution_result = ").await;
    assert_eq!(gate.writes().await, [10000]);
    gate.execution[0].kill().await;
    end_blocked_statements(&gate).await;
    ending.release().await;

    let ended = gate.replicas()[1].wait(action.id).await.unwrap().pending_action;
    assert_eq!((ended.status, ended.execution_result.unwrap().record_id.unwrap()), (Status::Confirmed, "10000".into()));
    assert!(gate.steps(action.id).await.contains(&"recovered".into()));
    assert_eq!(gate.writes().await, [10000]);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
}

#[tokio::test]
async fn a_replica_that_wakes_after_its_lease_writes_nothing_more() {
    let mut gate = Setup::default().short_lease().start().await;
    let action = gate.stage("create", json!({"values": {"name": "new"}})).await;
    let held = gate.hold_write(10000).await;
    approve_without_waiting(&gate, action.id).await;
    gate.blocked("INSERT INTO public.products").await;
    gate.execution[0].process.signal(Signal::SIGSTOP);
    held.release().await;
    assert_eq!(gate.replicas()[1].wait(action.id).await.unwrap().pending_action.status, Status::Confirmed);

    // A shutdown waits for the replica's own run to finish.
    gate.execution[0].process.signal(Signal::SIGCONT);
    gate.execution[0].process.stop().await;
    assert_eq!(gate.writes().await.len(), 1);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
}

#[tokio::test]
async fn an_action_survives_a_restart_of_everything() {
    let mut gate = Cluster::start().await;
    let staged = gate.stage("update", set_price(1, 20)).await;
    gate.restart_postgres().await;
    gate.restart_nats().await;
    gate.reconfigure(gate.setup.clone()).await;

    let ran = gate.replicas()[1].confirm(staged.id).await.unwrap().pending_action;
    assert_eq!((ran.status, ran.records), (Status::Confirmed, staged.records));
    assert_eq!(gate.writes().await, [1]);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
}

#[tokio::test]
async fn a_crash_of_postgres_in_the_middle_of_a_write_leaves_one_write() {
    let mut gate = Setup::default().short_lease().start().await;
    let action = gate.stage("update", set_price(1, 20)).await;
    let _held = gate.hold_write(1).await;
    approve_without_waiting(&gate, action.id).await;
    gate.blocked("UPDATE ONLY public.products").await;
    gate.restart_postgres().await;

    assert_eq!(gate.agent().wait(action.id).await.unwrap().pending_action.status, Status::Confirmed);
    assert_eq!(gate.writes().await, [1]);
}

#[tokio::test]
async fn past_its_deadline_a_write_that_kept_timing_out_is_tombstoned() {
    let gate = Setup::default()
        .short_lease()
        .set("timing", "deadline_seconds = 2")
        .set("providers.shop", "timeout_seconds = 2")
        .start()
        .await;
    let action = gate.stage("update", set_price(1, 20)).await;
    let held = gate.hold_write(1).await;
    approve_without_waiting(&gate, action.id).await;

    let ended = gate.agent().wait(action.id).await.unwrap().pending_action;
    held.release().await;
    assert!(ended.failure().unwrap().is(Code::DeadlineExceeded), "{ended:?}");
    assert_eq!(gate.value("SELECT receipt -> 'error' ->> 'code' FROM countersign.receipts").await, "deadline_exceeded");
    assert_eq!(gate.writes().await, [0; 0]);
}

#[tokio::test]
async fn a_batch_resumes_after_a_crash_with_the_calls_that_never_started() {
    let mut gate = Setup::default().short_lease().start().await;
    let calls = vec![call("a", 1), call("b", 2), call("c", 3)];
    let batch = gate.agent().prepare_batch(BatchRequest::new("chat", calls, WriteGate::PerWrite)).await.unwrap().batch;
    let held = gate.hold_write(2).await;
    let replicas = gate.replicas();
    tokio::select! {
        answer = replicas[0].confirm_batch(batch.id, &["a", "b", "c"]) => panic!("{answer:?}"),
        () = gate.blocked("UPDATE ONLY public.products") => {}
    }
    gate.execution[0].kill().await;
    assert_eq!(gate.writes().await, [1]);
    held.release().await;

    assert!(replicas[1].wait_batch(batch.id).await.unwrap().ok);
    assert_eq!(gate.writes().await, [1, 2, 3]);
    assert_eq!(gate.steps(batch.actions[2].id).await, ["staged", "approved", "started", "confirmed"]);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"; 3]);
}

#[tokio::test]
async fn a_shutdown_lets_a_running_write_finish() {
    let mut gate = Cluster::start().await;
    gate.execution[1].kill().await;
    let action = gate.stage("update", set_price(1, 20)).await;
    let held = gate.hold_write(1).await;
    approve_without_waiting(&gate, action.id).await;
    gate.blocked("UPDATE ONLY public.products").await;
    gate.execution[0].process.signal(Signal::SIGTERM);
    eventually("it stops taking calls", || async { gate.replicas()[0].get(action.id).await.is_err() }).await;
    held.release().await;
    gate.execution[0].process.stop().await;

    assert_eq!(gate.steps(action.id).await, ["staged", "approved", "started", "confirmed"]);
}
