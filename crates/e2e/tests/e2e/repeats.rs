//! The same call again.

use std::collections::HashSet;

use countersign_e2e::*;
use countersign_types::{Code, JsonText, Status};
use futures::future::join_all;
use serde_json::json;

#[tokio::test]
async fn identical_prepares_at_once_make_one_action() {
    let gate = Cluster::start().await;
    let agent = gate.agent();
    for product in 1..=10 {
        let prepares = (0..8).map(|n| {
            agent.prepare(request("update", set_price(product, 20)).call("chat", format!("{product}-{}", n % 3)))
        });
        let answers: Vec<_> = join_all(prepares).await.into_iter().map(Result::unwrap).collect();
        assert_eq!(answers.iter().map(|answer| answer.pending_action.id).collect::<HashSet<_>>().len(), 1);
        assert_eq!(answers.iter().filter(|answer| !answer.collapsed).count(), 1);
    }
    assert_eq!(gate.action_count().await, 10);
}

#[tokio::test]
async fn spelling_makes_no_new_action_but_another_user_or_conversation_does() {
    let gate = Cluster::start().await;
    let first = gate.stage("update", set_price(1, 20)).await;
    let respelled = JsonText(r#"{"patch": {"price": 20.0}, "id": 1}"#.into());
    assert_eq!(gate.agent().prepare(request("update", respelled)).await.unwrap().pending_action.id, first.id);

    gate.client(Who::agent().with("sub", "colleague")).prepare(request("update", set_price(1, 20))).await.unwrap();
    gate.agent().prepare(request("update", set_price(1, 20)).call("another chat", "1")).await.unwrap();
    assert_eq!(gate.action_count().await, 3);
}

#[tokio::test]
async fn a_call_id_finds_its_action_in_any_state_and_only_with_its_input() {
    let gate = Cluster::start().await;
    let prepare = async |call_id: &str, name: &str| {
        gate.agent().prepare(request("create", json!({"values": {"name": name}})).call("chat", call_id)).await
    };
    let id = prepare("first", "new").await.unwrap().pending_action.id;
    assert!(prepare("collapsed", "new").await.unwrap().collapsed);
    gate.person().confirm(id).await.unwrap();
    gate.edit("UPDATE products SET price = 5 WHERE id = 10000").await;

    for call_id in ["first", "collapsed"] {
        let replayed = prepare(call_id, "new").await.unwrap();
        assert_eq!(
            (replayed.collapsed, replayed.pending_action.id, replayed.pending_action.status),
            (true, id, Status::Confirmed)
        );
        refused(prepare(call_id, "other").await, Code::CallIdReused);
    }
    assert_eq!((gate.action_count().await, gate.writes().await), (1, vec![10000]));

    let anew = prepare("third", "new").await.unwrap().pending_action;
    assert_eq!(
        (anew.status, anew.repeat_of, anew.repeat.unwrap().status),
        (Status::Pending, Some(id), Status::Confirmed)
    );
}

#[tokio::test]
async fn after_stale_version_the_same_call_gets_a_fresh_diff_and_its_waiter_follows() {
    let gate = Cluster::start().await;
    let (old, agent) = (gate.stage("update", set_price(1, 20)).await, gate.agent());
    gate.edit("UPDATE products SET price = 15 WHERE id = 1").await;
    refused(gate.person().confirm(old.id).await, Code::StaleVersion);

    let restage_and_confirm = gate.run("update", set_price(1, 20));
    let (waited, new) = tokio::join!(agent.wait(old.id), restage_and_confirm);
    assert_eq!((new.status, &new.field_diff[0].before), (Status::Confirmed, &json!("15.00")));
    assert_eq!(waited.unwrap().pending_action, new);
    let old = agent.get(old.id).await.unwrap();
    assert_eq!((old.status, old.superseded_by), (Status::Cancelled, Some(new.id)));
    assert_eq!(gate.subjects().await, ["ai.action.cancelled", "ai.action.confirmed"]);
}

#[tokio::test]
async fn an_ended_action_answers_for_its_repeat_while_its_records_are_as_it_left_them() {
    let gate = Cluster::start().await;
    let cancelled = gate.stage("update", set_price(3, 20)).await;
    gate.person().cancel(cancelled.id, Some("too dear")).await.unwrap();
    let ended = [
        gate.run("update", set_price(1, 20)).await,
        gate.run("delete", json!({"id": 2})).await,
        gate.run("create", json!({"values": {"name": "new"}})).await,
        cancelled,
    ];

    for action in &ended {
        let again = gate.agent().prepare(request(&action.tool_name, action.input.clone())).await.unwrap();
        assert_eq!((again.collapsed, again.pending_action.id), (true, action.id));
        assert!(
            again.model_message.contains("nothing ran again") && again.model_message.contains("new callId"),
            "{}",
            again.model_message
        );
    }

    gate.edit(
        "UPDATE products SET price = 7 WHERE id IN (1, 3, 10000); INSERT INTO products VALUES (2, 'acme', 'back')",
    )
    .await;
    for action in &ended {
        assert_eq!(gate.stage(&action.tool_name, action.input.clone()).await.repeat_of, Some(action.id));
    }
}

#[tokio::test]
async fn a_call_id_answers_with_its_action_after_the_policy_has_tightened() {
    let mut gate = Cluster::start().await;
    let call = |tool, input, id| request(tool, input).call("chat", id);
    let written =
        gate.agent().prepare(call("create", json!({"values": {"name": "new"}}), "1")).await.unwrap().pending_action.id;
    gate.person().confirm(written).await.unwrap();
    let replay = async |gate: &Cluster, refusal| {
        let again = gate.agent().prepare(call("create", json!({"values": {"name": "new"}}), "1")).await.unwrap();
        assert_eq!(
            (again.pending_action.id, again.pending_action.status, again.collapsed),
            (written, Status::Confirmed, true)
        );
        refused(gate.agent().prepare(call("create", json!({"values": {"name": "other"}}), "1")).await, refusal);
        refused(gate.agent().prepare(call("create", json!({"values": {"name": "new"}}), "2")).await, refusal);
    };
    let admin = gate.client(Who::person("admin", &["ai_assistant.settings.manage"]));
    admin.set_policy("assistant", countersign_types::MutationPolicy::ReadOnly, None).await.unwrap();
    replay(&gate, Code::ReadOnlyAgent).await;
    gate.reconfigure(Setup::default().replace(r#""create", "#, "")).await;
    replay(&gate, Code::ToolNotWhitelisted).await;
}
