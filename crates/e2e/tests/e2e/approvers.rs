//! The approver's tools: some records only, revise, refresh, undo, and other approvers.

use countersign_client::{Client, Confirm};
use countersign_e2e::*;
use countersign_types::{Action, BatchRequest, Code, Status, WriteGate};
use serde_json::{Value, json};

const TWO_APPROVERS: &str = "approval = { feature = 'finance.approve', count = 2 }";

fn only(ids: &[&str]) -> Confirm {
    Confirm { record_ids: Some(ids.iter().map(|id| (*id).into()).collect()), wait: None }
}

fn repricing(ids: &[i64]) -> Value {
    json!({"records": ids.iter().map(|id| set_price(*id, 20)).collect::<Value>()})
}

fn record_ids(action: &Action) -> Vec<&str> {
    action.records.iter().map(|record| record.record_id.as_str()).collect()
}

fn approver(gate: &Cluster, user: &str) -> Client {
    gate.client(Who::person(user, &["ai_assistant.view", "finance.approve"]))
}

#[tokio::test]
async fn records_that_are_not_named_fail_as_declined() {
    let gate = Cluster::start().await;
    let id = gate.stage("update", repricing(&[1, 2, 3])).await.id;
    refused(gate.person().confirm_with(id, only(&["1", "9"])).await, Code::InvalidRequest);
    let outcome = gate.person().confirm_with(id, only(&["1", "3"])).await.unwrap();
    assert!(outcome.model_message.contains("2 (declined)"), "{}", outcome.model_message);
    assert_eq!(gate.writes().await, [1, 3]);
}

#[tokio::test]
async fn each_step_answers_with_the_action_as_it_is_stored() {
    let gate = Setup::default().set("tools.update", TWO_APPROVERS).start().await;
    let staged = gate.stage("update", repricing(&[1, 2, 3])).await;
    let id = staged.id;
    let stored = async || gate.person().get(id).await.unwrap();
    assert_eq!(staged, stored().await);

    let endorsed = approver(&gate, "first").confirm_with(id, only(&["1", "2"])).await.unwrap().pending_action;
    assert_eq!((endorsed.status, &endorsed), (Status::Pending, &stored().await));

    gate.edit("UPDATE products SET name = 'changed' WHERE id = 2").await;
    let ended = approver(&gate, "second").confirm(id).await.unwrap().pending_action;
    assert_eq!((ended.status, ended.failed_records.len(), &ended), (Status::Confirmed, 2, &stored().await));
}

#[tokio::test]
async fn a_hundred_revised_to_eighty_writes_eighty_and_the_model_is_told() {
    let gate = Cluster::start().await;
    let (original, agent, person) = (gate.stage("update", set_price(1, 100)).await.id, gate.agent(), gate.person());
    refused(person.revise(original, json!({"id": 1, "patch": {"tenant_id": "globex"}})).await, Code::InvalidInput);
    let (first, second) =
        tokio::join!(person.revise(original, set_price(1, 80)), person.revise(original, set_price(1, 80)));
    let revised = first.unwrap().pending_action.id;
    assert_eq!(second.unwrap().pending_action.id, revised);
    refused(person.revise(original, set_price(1, 70)).await, Code::InvalidStatus);
    refused(person.confirm(original).await, Code::InvalidStatus);
    assert_eq!(gate.writes().await, [0; 0]);

    let (waited, _) = tokio::join!(agent.wait(original), person.confirm(revised));
    let message = waited.unwrap().model_message;
    assert!(message.contains("/patch/price from 100 to 80") && message.contains("written"), "{message}");
    assert_eq!((gate.price(1).await, gate.action_count().await), ("80.00".into(), 2));
}

#[tokio::test]
async fn a_revise_that_its_twin_overtakes_finds_the_twins_action() {
    let gate = Cluster::start().await;
    let person = gate.person();
    for product in 1..=20 {
        let original = gate.stage("update", set_price(product, 100)).await.id;
        let revisions = futures::future::try_join_all((0..8).map(|_| person.revise(original, set_price(product, 80))));
        let revisions = revisions.await.unwrap();
        assert!(revisions.iter().all(|revision| revision.pending_action.id == revisions[0].pending_action.id));
    }
    assert_eq!(gate.action_count().await, 40);
}

#[tokio::test]
async fn refresh_restages_what_went_stale_and_nothing_else() {
    let gate = Cluster::start().await;
    let person = gate.person();
    let pending = gate.stage("update", repricing(&[1, 2])).await.id;
    assert!(person.refresh(pending).await.unwrap().collapsed);
    gate.edit("UPDATE products SET price = 15 WHERE id = 1; DELETE FROM products WHERE id = 2").await;
    let fresh = person.refresh(pending).await.unwrap().pending_action;
    assert_eq!((record_ids(&fresh), &fresh.field_diff[0].before), (vec!["1"], &json!("15.00")));
    assert_eq!(person.get(pending).await.unwrap().superseded_by, Some(fresh.id));

    let partial = gate.stage("delete", json!({"records": [{"id": 3}, {"id": 4}, {"id": 5}]})).await.id;
    gate.edit("UPDATE products SET price = 15 WHERE id = 4").await;
    person.confirm_with(partial, only(&["3", "4"])).await.unwrap();
    let rest = person.refresh(partial).await.unwrap().pending_action;
    assert_eq!(record_ids(&rest), ["4"]);
    person.confirm(rest.id).await.unwrap();
    assert_eq!(gate.writes().await, [3, 4]);
    refused(person.refresh(rest.id).await, Code::InvalidStatus);
}

#[tokio::test]
async fn undo_stages_the_inverse_for_the_records_that_are_as_the_action_left_them() {
    let gate = Cluster::start().await;
    let (done, person) = (gate.run("update", repricing(&[1, 2])).await.id, gate.person());
    gate.edit("UPDATE products SET name = 'renamed' WHERE id = 2").await;

    let undo = person.undo(done).await.unwrap().pending_action;
    assert_eq!((undo.status, record_ids(&undo), gate.price(1).await), (Status::Pending, vec!["1"], "20.00".into()));
    assert_eq!(person.undo(done).await.unwrap().pending_action.id, undo.id);
    refused(person.undo(undo.id).await, Code::InvalidStatus);
    person.confirm(undo.id).await.unwrap();
    assert_eq!([gate.price(1).await, gate.price(2).await], ["10.00", "20.00"]);
    refused(person.undo(done).await, Code::StaleVersion);
    refused(person.undo(gate.stage("pay", json!({})).await.id).await, Code::NotUndoable);
}

#[tokio::test]
async fn each_approver_counts_once_and_only_what_all_approved_runs() {
    let gate = Setup::default().set("tools.update", TWO_APPROVERS).start().await;
    let (first, second) = (approver(&gate, "first"), approver(&gate, "second"));
    let id = gate.stage("update", repricing(&[1, 2, 3])).await.id;
    refused(gate.person().confirm(id).await, Code::Forbidden);
    refused(approver(&gate, "requester").confirm(id).await, Code::Forbidden);
    for _ in 0..2 {
        let waiting = first.confirm_with(id, only(&["1", "2"])).await.unwrap().pending_action;
        assert_eq!((waiting.status, waiting.approvals.len()), (Status::Pending, 1));
    }
    assert!(second.confirm_with(id, only(&["2", "3"])).await.unwrap().ok);
    assert_eq!(gate.writes().await, [2]);

    for product in 10..20 {
        let id = gate.stage("update", set_price(product, 20)).await.id;
        tokio::try_join!(first.confirm(id), second.confirm(id)).unwrap();
        assert_eq!(gate.steps(id).await[..3], ["staged", "endorsed", "approved"]);
    }

    let calls = vec![call("a", 21), call("b", 22)];
    let batch =
        gate.agent().prepare_batch(BatchRequest::new("chat", calls, WriteGate::PerWrite)).await.unwrap().batch.id;
    first.confirm_batch(batch, &["b"]).await.unwrap();
    assert_eq!(
        crate::batches::endings(&second.confirm_batch(batch, &["a", "b"]).await.unwrap().batch),
        ["cancelled", "confirmed"]
    );

    let id = gate.stage("update", set_price(30, 20)).await.id;
    first.confirm(id).await.unwrap();
    assert_eq!(second.cancel(id, None).await.unwrap().pending_action.status, Status::Cancelled);
}

#[tokio::test]
async fn a_successor_inherits_no_votes_and_its_reviser_counts_as_the_requester() {
    let gate = Setup::default().set("agents.assistant", TWO_APPROVERS).start().await;
    let [first, second, third] = ["first", "second", "third"].map(|user| approver(&gate, user));
    let original = gate.stage("update", set_price(1, 100)).await.id;
    first.confirm(original).await.unwrap();
    let revised = second.revise(original, set_price(1, 80)).await.unwrap().pending_action;
    assert!(revised.approvals.is_empty());
    gate.edit("UPDATE products SET price = 11 WHERE id = 1").await;
    let refreshed = third.refresh(revised.id).await.unwrap().pending_action.id;

    refused(second.confirm(refreshed).await, Code::Forbidden);
    assert_eq!(third.confirm(refreshed).await.unwrap().pending_action.status, Status::Pending);
    assert_eq!(first.confirm(refreshed).await.unwrap().pending_action.status, Status::Confirmed);
}

#[tokio::test]
async fn the_stricter_of_the_staged_and_the_current_rule_holds() {
    let mut gate = Setup::default().set("tools.update", TWO_APPROVERS).start().await;
    let (was_strict, is_strict) =
        (gate.stage("update", set_price(1, 20)).await.id, gate.stage("delete", json!({"id": 2})).await.id);
    gate.reconfigure(Setup::default().set("tools.delete", TWO_APPROVERS)).await;
    for id in [was_strict, is_strict] {
        refused(gate.person().confirm(id).await, Code::Forbidden);
        assert_eq!(approver(&gate, "first").confirm(id).await.unwrap().pending_action.status, Status::Pending);
    }
}

#[tokio::test]
async fn a_rule_that_is_added_after_staging_puts_the_action_in_its_approvers_lists() {
    let grants =
        "[providers.shop.tables.products]\ntenant_column = 'tenant_id'\nselect = ['price']\nupdate = ['price']";
    let mut gate = Setup::default().toml(grants).sql_tools().start().await;
    let approver = |gate: &Cluster, feature| gate.client(Who::person("approver", &["ai_assistant.view", feature]));
    let cursor = approver(&gate, "none").wait_for_changes(None, Default::default()).await.unwrap().cursor;
    let update = gate.stage("update", set_price(1, 20)).await.id;
    let change = gate.stage("change", json!({"sql": "UPDATE products SET price = 20 WHERE id = 2"})).await.id;
    gate.stage("delete", json!({"id": 3})).await;

    let setup = gate.setup.clone().set("tools.update", "approval = { feature = 'prices.approve' }");
    gate.reconfigure(setup.set("providers.shop.tables.products", "approval = { feature = 'sql.approve' }")).await;
    for (feature, expected) in [("prices.*", vec![update]), ("sql.approve", vec![change]), ("other.approve", vec![])] {
        let approver = approver(&gate, feature);
        let listed = async || {
            approver.list(Default::default()).await.unwrap().actions.iter().map(|action| action.id).collect::<Vec<_>>()
        };
        assert_eq!(listed().await, expected);
        assert_eq!(approver.wait_for_changes(Some(&cursor), Default::default()).await.unwrap().action_ids, expected);
        for id in &expected {
            assert!(approver.confirm(*id).await.unwrap().ok);
        }
        assert_eq!(listed().await, expected);
    }
}
