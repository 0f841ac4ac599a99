//! Each ended action has one event.

use countersign_e2e::*;
use countersign_types::{Report, Status};
use serde_json::{Value, json};

#[tokio::test]
async fn an_event_has_its_fields_its_id_and_the_confirms_trace() {
    let gate = Setup::default().set("tools.update", "entity = 'catalog.product'").start().await;
    let agent = gate.client(Who::agent().with("org", "north"));
    let id = agent.prepare(request("update", set_price(1, 20)).call("chat", "1")).await.unwrap().pending_action.id;
    let trace_id = "4bf92f3577b34da6a3ce929d0e0e4736";
    let action = gate
        .person()
        .with_traceparent(&format!("00-{trace_id}-00f067aa0ba902b7-01"))
        .confirm(id)
        .await
        .unwrap()
        .pending_action;

    let [event] = &gate.events().await[..] else { panic!("there should be one event") };
    let event_id = event.headers.get("Nats-Msg-Id").unwrap().as_str();
    assert!(event.headers.get("traceparent").unwrap().as_str().contains(trace_id));
    let expected = json!({
        "eventId": event_id, "category": "system", "entity": "ai_pending_action", "pendingActionId": id,
        "agentId": "assistant", "toolName": "update", "status": "confirmed", "tenantId": "acme", "organizationId": "north",
        "userId": "requester", "conversationId": "chat", "callId": "1", "metadata": {},
        "resolvedByUserId": "requester", "resolvedAt": json!(action)["resolvedAt"],
        "executionResult": {"recordId": "1", "recordIds": ["1"]},
    });
    assert_eq!(event.payload, expected);

    let [domain] = &gate.published("COUNTERSIGN_DOMAIN_EVENTS").await[..] else {
        panic!("there should be one domain event")
    };
    assert_eq!(domain.subject, "catalog.product.updated");
    let payload = &domain.payload;
    assert_eq!(
        json!([payload["recordId"], payload["fields"], payload["tenantId"], payload["pendingActionId"]]),
        json!(["1", ["price"], "acme", id])
    );
}

#[tokio::test]
async fn while_nats_is_down_actions_end_and_their_events_arrive_later() {
    let mut gate = Cluster::start().await;
    gate.nats.process.stop().await;
    let (action, replicas) = (gate.stage("update", set_price(1, 20)).await, gate.replicas());
    let (waited, confirmed) = tokio::join!(replicas[1].wait(action.id), replicas[0].confirm(action.id));
    assert_eq!(
        [waited.unwrap().pending_action.status, confirmed.unwrap().pending_action.status],
        [Status::Confirmed; 2]
    );

    gate.restart_nats().await;
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
}

#[tokio::test]
async fn replay_restores_what_the_stream_lost_under_the_same_ids() {
    let gate = Cluster::start().await;
    gate.run("update", set_price(1, 20)).await;
    gate.run("update", set_price(2, 20)).await;
    let payloads = async || gate.events().await.into_iter().map(|event| event.payload).collect::<Vec<_>>();
    let before = payloads().await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(&gate.nats.url).await.unwrap());
    jetstream.delete_stream(ACTION_STREAM).await.unwrap();

    for _ in 0..2 {
        assert!(gate.cli("", &["events", "replay"]).await.status.success());
        assert_eq!(payloads().await, before);
    }
    let tailed = gate.cli("", &["events", "tail", "--all", "--count", "2", "--json"]).await.stdout;
    assert_eq!(
        serde_json::Deserializer::from_slice(&tailed).into_iter::<Value>().map(Result::unwrap).collect::<Vec<_>>(),
        before
    );
}

#[tokio::test]
async fn a_result_too_large_for_a_message_or_the_store_is_cut_and_blocks_nothing() {
    let gate = Cluster::start().await;
    for (amount, mebibytes) in [(1, 2), (2, 9)] {
        let id = crate::runtime::claimed(&gate, json!({"amount": amount})).await;
        let result = gate
            .agent()
            .report(id, "claim", Report::Output(json!("x".repeat(mebibytes << 20)).into()))
            .await
            .unwrap()
            .mutation_result
            .unwrap();
        assert_eq!((result.truncated, result.error), (mebibytes > 8, None));
    }
    gate.run("update", set_price(1, 20)).await;

    let mut cut: Vec<_> =
        gate.events().await.iter().map(|event| event.payload["truncatedFields"].to_string()).collect();
    cut.sort();
    assert_eq!(cut, [r#"["executionResult.output"]"#, r#"["executionResult.output"]"#, "null"]);
}

#[tokio::test]
async fn an_integer_beyond_a_floats_reach_is_exact_everywhere() {
    const BIG: i64 = 9007199254740993;
    let gate = Setup::default()
        .sql("INSERT INTO products VALUES (9007199254740992, 'acme', 'a', 10), (9007199254740993, 'acme', 'b', 10);")
        .start()
        .await;
    let action = gate.run("update", json!({"id": BIG, "patch": {"details": {"n": BIG}}})).await;

    assert_eq!((&action.input["id"], &action.field_diff[0].after), (&json!(BIG), &json!({"n": BIG})));
    assert_eq!(gate.api(&Who::requester(), &format!("GET /api/ai/actions/{}", action.id), "").await.1, json!(action));
    assert_eq!(gate.events().await[0].payload["executionResult"]["recordId"], BIG.to_string());
    assert_eq!(gate.writes().await, [BIG]);
    assert_eq!(gate.value(&format!("SELECT details ->> 'n' FROM products WHERE id = {BIG}")).await, BIG.to_string());
}
