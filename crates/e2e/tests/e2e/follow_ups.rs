//! An action that has ended knows what came of it.

use std::time::Duration;

use countersign_e2e::*;
use countersign_types::{Code, FollowUp, Report, Status};
use serde_json::{Value, json};
use uuid::Uuid;

fn new_row(name: &str) -> Value {
    json!({"values": {"name": name}})
}

pub async fn expired(gate: &Cluster, id: Uuid) -> Uuid {
    gate.make_overdue(id).await;
    assert_eq!(gate.person().wait(id).await.unwrap().pending_action.status, Status::Expired);
    id
}

#[tokio::test]
async fn an_expired_insert_that_was_staged_again_is_written_once_and_its_agent_is_told() {
    let gate = Cluster::start().await;
    let ask = async || gate.agent().prepare(request("create", new_row("a")).call("chat", "call")).await.unwrap();
    let (person, first) = (gate.person(), expired(&gate, ask().await.pending_action.id).await);
    let cursor = person.wait_for_changes(None, Duration::ZERO).await.unwrap().cursor;
    let second = person.refresh(first).await.unwrap().pending_action.id;
    assert!(person.wait_for_changes(Some(&cursor), Duration::ZERO).await.unwrap().action_ids.contains(&first));
    let third = person.refresh(expired(&gate, second).await).await.unwrap().pending_action.id;
    person.confirm(third).await.unwrap();

    assert_eq!(person.get(first).await.unwrap().restaged, Some(FollowUp::new(third, Status::Confirmed)));
    let again = person.refresh(first).await.unwrap();
    assert_eq!((again.collapsed, again.pending_action.id), (true, third));
    refused(person.revise(first, new_row("b")).await, Code::InvalidStatus);
    assert_eq!(gate.agent().wait(first).await.unwrap().pending_action.id, third);
    let told = ask().await.model_message;
    assert!(told.contains(&format!("{third}, which is confirmed")) && !told.contains("nothing was written"), "{told}");
    assert_eq!(gate.writes().await.len(), 1);
}

#[tokio::test]
async fn a_repeat_of_an_expired_call_warns_of_the_revision_that_was_written() {
    let gate = Cluster::start().await;
    let (person, first) = (gate.person(), expired(&gate, gate.stage("create", new_row("a")).await.id).await);
    let revised = person.revise(first, new_row("b")).await.unwrap().pending_action.id;
    person.confirm(revised).await.unwrap();
    let again = gate.stage("create", new_row("a")).await;
    assert_eq!((again.repeat_of, again.repeat.unwrap().status), (Some(revised), Status::Confirmed));
}

#[tokio::test]
async fn of_many_who_revise_an_expired_action_at_once_one_succeeds_until_that_is_cancelled() {
    let gate = Cluster::start().await;
    let (person, first) = (gate.person(), expired(&gate, gate.stage("create", new_row("a")).await.id).await);
    let revisions = futures::future::join_all((0..8).map(|n| person.revise(first, new_row(&n.to_string())))).await;
    let staged: Vec<_> = revisions.into_iter().flatten().collect();
    assert_eq!((staged.len(), gate.action_count().await), (1, 2));
    person.cancel(staged[0].pending_action.id, None).await.unwrap();
    assert!(!person.refresh(first).await.unwrap().collapsed);
}

#[tokio::test]
async fn an_undo_says_what_it_leaves_and_its_original_what_was_undone() {
    let gate = Cluster::start().await;
    let written = gate.run("update", json!({"records": [set_price(1, 20), set_price(2, 20)]})).await.id;
    gate.edit("UPDATE products SET price = 11 WHERE id = 2").await;
    let (person, undo) = (gate.person(), gate.person().undo(written).await.unwrap().pending_action);
    assert_eq!((undo.origin.unwrap().not_undone_count, person.get(written).await.unwrap().undone_record_count), (1, 0));
    person.confirm(undo.id).await.unwrap();
    let listed = person.list(Default::default()).await.unwrap().actions.pop().unwrap();
    assert_eq!((listed.undo, listed.undone_record_count), (Some(FollowUp::new(undo.id, Status::Confirmed)), 1));
}

#[tokio::test]
async fn a_finding_goes_into_the_history_of_an_unknown_outcome_and_makes_no_event() {
    let gate = Cluster::start().await;
    let (person, id) = (gate.person(), crate::runtime::claimed(&gate, json!({"amount": 1})).await);
    refused(person.record_finding(id, true, None).await, Code::InvalidStatus);
    gate.agent().report(id, "claim", Report::Error(Code::OutcomeUnknown.failure("no answer"))).await.unwrap();
    let arguments = ["actions", "finding", &id.to_string(), "--written", "yes", "--note", "the bank has it"];
    crate::cli::printed(gate.cli(&Who::requester().token(), &arguments).await);

    let last = person.history(id).await.unwrap().pop().unwrap();
    assert_eq!(
        (&*last.step, last.user_id.as_deref(), last.reason.as_deref(), last.detail),
        ("checked", Some("requester"), Some("the bank has it"), json!({"written": true}))
    );
    assert_eq!(gate.subjects().await, ["ai.action.failed"]);
}
