//! What a person left out stays out, until a person puts it back.

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_types::{BatchRequest, Code, WriteGate};
use serde_json::{Value, json};

use crate::follow_ups::expired;

fn prices(price: i64) -> Value {
    json!({"records": ([1, 2, 3].map(|id| set_price(id, price)))})
}

fn new_rows(names: &[&str]) -> Value {
    json!({"records": names.iter().map(|name| json!({"values": {"name": name}})).collect::<Value>()})
}

#[tokio::test]
async fn an_untick_outlives_a_run_a_refresh_that_lacks_its_record_and_a_revision() {
    let gate = Cluster::start().await;
    let (person, first) = (gate.person(), gate.stage("update", prices(20)).await.id);
    person.change_selection(first, &["2".into()], &[]).await.unwrap();
    gate.edit("UPDATE products SET price = 11 WHERE id = 3").await;
    person.confirm(first).await.unwrap();
    assert_eq!(gate.writes().await, [1]);

    let refreshed = person.refresh(first).await.unwrap().pending_action;
    assert_eq!((refreshed.records.len(), refreshed.left_out_record_ids.len()), (1, 0));
    let revised = person.revise(refreshed.id, prices(30)).await.unwrap().pending_action;
    assert_eq!(revised.left_out_record_ids, ["2"]);
    let again = person.revise(revised.id, set_price(2, 40)).await.unwrap().pending_action.id;
    refused(person.confirm(again).await, Code::ConfirmationRequired);

    assert!(person.change_selection(again, &[], &["2".into()]).await.unwrap().left_out_record_ids.is_empty());
    person.confirm(again).await.unwrap();
    assert_eq!((gate.writes().await, &gate.steps(again).await[1]), (vec![1, 2], &"put_back".into()));
}

#[tokio::test]
async fn an_unticked_new_row_is_known_by_its_values_and_not_its_place() {
    let gate = Cluster::start().await;
    let (person, staged) = (gate.person(), gate.stage("create", new_rows(&["a", "b", "c"])).await.id);
    person.change_selection(staged, &["new-2".into()], &[]).await.unwrap();
    let revised = person.revise(staged, new_rows(&["b", "c"])).await.unwrap().pending_action;
    assert_eq!(revised.left_out_record_ids, ["new-1"]);
    let ran = person.confirm(revised.id).await.unwrap().pending_action;
    assert_eq!(gate.value("SELECT string_agg(id || name, ' ') FROM products WHERE id >= 10000").await, "10000c");
    assert_eq!(ran.new_record_ids, [("new-2".into(), "10000".into())].into());
}

#[tokio::test]
async fn what_one_approver_refused_stays_out_of_a_refresh_and_of_the_agents_repeat() {
    let gate = Setup::default().set("tools.update", "approval = { feature = 'approve', count = 2 }").start().await;
    let [one, other] = ["one", "other"].map(|user| gate.client(Who::person(user, &["ai_assistant.view", "approve"])));
    let staged = gate.stage("update", prices(20)).await.id;
    one.confirm_with(staged, Confirm { record_ids: Some(vec!["1".into(), "3".into()]), wait: None }).await.unwrap();
    gate.edit("UPDATE products SET price = 11 WHERE id = 1").await;
    assert_eq!(other.refresh(staged).await.unwrap().pending_action.left_out_record_ids, ["2"]);
    gate.edit("UPDATE products SET price = 12 WHERE id = 1").await;
    let repeated = gate.stage("update", prices(20)).await;
    assert_eq!(repeated.left_out_record_ids, ["2"]);
    for approver in [one, other] {
        approver.confirm(repeated.id).await.unwrap();
    }
    assert_eq!(gate.writes().await, [1, 3]);
}

#[tokio::test]
async fn unticks_that_are_made_at_once_all_count_and_bad_ones_change_nothing() {
    let gate = Cluster::start().await;
    let (replicas, id) = (gate.replicas(), gate.stage("update", prices(20)).await.id);
    let ids = ["1", "2", "3"].map(|id| [id.to_owned()]);
    let unticks = ids.iter().zip(replicas.iter().cycle()).map(|(one, person)| person.change_selection(id, one, &[]));
    futures::future::try_join_all(unticks).await.unwrap();
    let person = gate.person();
    refused(person.change_selection(id, &[], &["1".into(), "9".into()]).await, Code::InvalidRequest);
    refused(person.change_selection(id, &ids[0], &ids[0]).await, Code::InvalidRequest);
    assert_eq!(person.get(id).await.unwrap().left_out_record_ids, ["1", "2", "3"]);
    gate.make_overdue(id).await;
    refused(person.change_selection(id, &[], &ids[0]).await, Code::Expired);
}

#[tokio::test]
async fn a_call_that_was_left_out_stays_out_of_the_batch_that_replaces_its_own() {
    let gate = Cluster::start().await;
    let stage = async |ids: [&str; 2]| {
        let request = BatchRequest::new("chat", vec![call(ids[0], 1), call(ids[1], 2)], WriteGate::PerWrite);
        gate.agent().prepare_batch(request).await.unwrap().batch
    };
    gate.person().change_batch_selection(stage(["a", "b"]).await.id, &["b".into()], &[]).await.unwrap();
    gate.edit("UPDATE products SET price = 11 WHERE id = 1").await;
    let later = stage(["c", "d"]).await.actions;
    assert_eq!(
        later.iter().map(|call| (call.call_id.as_deref(), call.call_left_out)).collect::<Vec<_>>(),
        [(Some("c"), false), (Some("d"), true)]
    );
}

#[tokio::test]
async fn an_untick_that_comes_during_a_confirm_or_a_revision_is_not_lost() {
    let gate = Cluster::start().await;
    let person = gate.person();
    let untick = async |id, held: Held| {
        gate.blocked("").await;
        person.change_selection(id, &["2".into()], &[]).await.unwrap();
        held.release().await;
    };
    let hold = async || Held::new(&gate.shop, "LOCK products").await;

    let (id, held) = (gate.stage("update", prices(20)).await.id, hold().await);
    let all = Confirm { record_ids: Some(vec!["1".into(), "2".into(), "3".into()]), wait: None };
    refused(tokio::join!(person.confirm_with(id, all), untick(id, held)).0, Code::ConfirmationRequired);

    person.change_selection(id, &[], &["2".into()]).await.unwrap();
    let held = hold().await;
    tokio::join!(person.confirm(id), untick(id, held)).0.unwrap();
    assert_eq!(gate.writes().await, [1, 3]);

    let id = gate.stage("update", prices(30)).await.id;
    let untick = format!(
        r#"UPDATE ai_pending_actions SET left_out = '{{"record_ids": ["2"], "revision": 1}}' WHERE id = '{id}'"#
    );
    let held = Held::new(&gate.store, &untick).await;
    let (revised, ()) = tokio::join!(person.revise(id, prices(40)), async {
        gate.blocked("superseded_by").await;
        held.release().await;
    });
    assert_eq!(revised.unwrap().pending_action.left_out_record_ids, ["2"]);
}

#[tokio::test]
async fn an_untick_on_a_later_version_holds_for_an_old_card_and_for_the_agent() {
    let gate = Cluster::start().await;
    let (person, first) = (gate.person(), expired(&gate, gate.stage("update", prices(20)).await.id).await);
    let second = person.revise(first, prices(30)).await.unwrap().pending_action.id;
    person.change_selection(second, &["2".into()], &[]).await.unwrap();
    assert_eq!(gate.stage("update", prices(20)).await.id, first, "nothing is staged beside the revision");
    expired(&gate, second).await;

    let third = person.revise(first, prices(40)).await.unwrap().pending_action;
    assert_eq!(third.left_out_record_ids, ["2"]);
    assert_eq!(person.refresh(second).await.unwrap().pending_action.id, third.id);
    expired(&gate, third.id).await;
    assert_eq!(gate.stage("update", prices(20)).await.left_out_record_ids, ["2"]);
}
