//! Approvals that come when the process that staged the call is gone.

use std::sync::Mutex;
use std::time::Duration;

use countersign_e2e::*;
use countersign_types::{Action, BatchCall, BatchRequest, Claim, Code, JsonText, Status, WriteGate};
use serde_json::{Value, json};

use crate::runtime::offer;

const DOMAIN_STREAM: &str = "COUNTERSIGN_DOMAIN_EVENTS";

fn ids(actions: &[Action]) -> Vec<uuid::Uuid> {
    actions.iter().map(|action| action.id).collect()
}

#[tokio::test]
async fn an_approval_is_answered_unclaimed_and_its_event_outlasts_an_outage_of_nats() {
    // A confirm that waited for the runtime would outlast the test.
    let mut gate = Setup::default().toml("[timing]\nconfirm_wait_seconds = 3600").start().await;
    let payment = request("pay", json!({})).call("chat", "call").metadata(json!({"thread": 9_007_199_254_740_993_u64}));
    let id = gate.agent().prepare(payment).await.unwrap().pending_action.id;
    gate.nats.process.stop().await;
    let outcome = gate.person().confirm(id).await.unwrap();
    assert!(outcome.ok && !outcome.is_written() && outcome.pending_action.awaits_runtime);
    gate.person().confirm(id).await.unwrap();
    gate.run("update", set_price(1, 20)).await;

    gate.restart_nats().await;
    let [approved] = &gate.published(DOMAIN_STREAM).await[..] else { panic!("there must be one") };
    assert_eq!(approved.subject, "countersign.action.approved");
    let expected = json!({
        "eventId": approved.headers.get("Nats-Msg-Id").unwrap().as_str(), "pendingActionId": id, "tenantId": "acme",
        "organizationId": null, "userId": "requester", "agentId": "assistant", "toolName": "pay", "conversationId": "chat",
        "callId": "call", "batchId": null, "resolvedByUserId": "requester", "metadata": {"thread": 9_007_199_254_740_993_u64},
    });
    assert_eq!(approved.payload, expected);

    let outcome = gate.agent().run_when_approved(id, |_| vec![], async |_, _| Ok(json!("paid"))).await.unwrap();
    assert!(outcome.is_written() && !outcome.pending_action.awaits_runtime);
    let ended = gate.events().await.pop().unwrap().payload;
    assert_eq!((&ended["callId"], &ended["metadata"]), (&expected["callId"], &expected["metadata"]));
    assert_eq!(gate.person().domain_events(id).await.unwrap().events, []);
}

#[tokio::test]
async fn a_worker_runs_each_approved_call_once_for_its_requester_and_in_its_turn() {
    let gate = Cluster::start().await;
    let calls = [1, 2].map(|amount| BatchCall::new(amount.to_string(), "pay", json!({"amount": amount})));
    let batch =
        gate.agent().prepare_batch(BatchRequest::new("chat", calls.into(), WriteGate::PerWrite)).await.unwrap().batch;
    let elsewhere = |who: Who| gate.client(who.with("tenant", "globex").with("sub", "other"));
    let other = elsewhere(Who::agent()).prepare(request("pay", json!({"amount": 3}))).await.unwrap().pending_action;
    let waiting = gate.person().confirm_batch(batch.id, &["1", "2"]).await.unwrap().batch.actions;
    assert!(waiting.iter().all(|action| action.awaits_runtime) && !waiting[1].claimable);

    let (paid, stop, worker) =
        (Mutex::new(Vec::new()), tokio::sync::watch::Sender::new(false), gate.client(Who::worker()));
    let pay = async |Claim { input, pending_action, .. }| {
        paid.lock().unwrap().push(format!("{} for {}", input["amount"], pending_action.tenant_id));
        Ok(Value::Null)
    };
    let work = || {
        worker.run_worker(&["pay"], async |_| Ok(vec![]), &pay, async {
            _ = stop.subscribe().wait_for(|stop| *stop).await
        })
    };
    let decide = async {
        assert!(gate.agent().wait_batch(batch.id).await.unwrap().ok);
        elsewhere(Who::requester()).confirm(other.id).await.unwrap();
        assert!(worker.wait(other.id).await.unwrap().is_written());
        stop.send_replace(true);
        Ok(())
    };
    tokio::try_join!(work(), work(), decide).unwrap();
    assert_eq!(paid.into_inner().unwrap(), ["1 for acme", "2 for acme", "3 for globex"]);
}

#[tokio::test]
async fn a_worker_reaches_only_approved_runtime_actions_within_its_scope() {
    let gate = Cluster::start().await;
    let (pending, written) =
        (gate.stage("pay", json!({"amount": 1})).await.id, gate.run("update", set_price(1, 20)).await.id);
    let id = gate.stage("pay", json!({"amount": 2})).await.id;
    offer(&gate, id).await;
    let claimable = async |who: Who, tools: &[&str], except: &[uuid::Uuid]| {
        ids(&gate.client(who).wait_for_claimable(tools, except, Duration::ZERO).await.unwrap())
    };
    for who in [Who::worker(), Who::worker().with("tenant", "acme"), Who::agent()] {
        assert_eq!(claimable(who.clone(), &[], &[]).await, [id]);
        assert!(
            claimable(who.clone(), &["update"], &[]).await.is_empty() && claimable(who, &[], &[id]).await.is_empty()
        );
    }
    let outsiders = [("tenant", "globex"), ("agent", "other"), ("org", "north")];
    let agents =
        [("sub", "colleague"), ("tenant", "*"), ("org", "north")].map(|(claim, value)| Who::agent().with(claim, value));
    for who in outsiders.map(|(claim, value)| Who::worker().with(claim, value)).into_iter().chain(agents) {
        assert!(claimable(who.clone(), &[], &[]).await.is_empty());
        refused(gate.client(who).claim(id, "claim", vec![]).await, Code::PendingActionNotFound);
    }
    assert_eq!(gate.api(&Who::worker(), "GET /api/ai/claimable?tool=update", "").await.0, 400);
    for unreachable in [pending, written] {
        refused(gate.client(Who::worker()).get(unreachable).await, Code::PendingActionNotFound);
    }
    refused(gate.client(Who::worker().with("tenant", Value::Null)).get(id).await, Code::TenantScopeMissing);
}

#[tokio::test]
async fn a_call_is_found_by_its_id_through_a_collapse_and_a_revision_and_keeps_its_metadata() {
    let gate = Cluster::start().await;
    let (agent, person) = (gate.agent(), gate.person());
    let stage = async |call_id, page| {
        let call = request("update", set_price(1, 20)).call("chat", call_id).metadata(json!({"page": page}));
        agent.prepare(call).await.unwrap().pending_action
    };
    let first = stage("a", 1).await;
    assert_eq!(stage("b", 2).await, first);
    let revised = person.revise(first.id, set_price(1, 30)).await.unwrap().pending_action;
    assert_eq!((revised.call_id.as_deref(), json!(revised.metadata)), (Some("a"), json!({"page": 1})));
    person.confirm(revised.id).await.unwrap();
    let undo = person.undo(revised.id).await.unwrap().pending_action;
    let another = person.revise(revised.id, set_price(1, 40)).await.unwrap().pending_action;
    assert!([undo, another].iter().all(|action| action.call_id.is_none() && action.metadata.is_empty()));

    for client in [&agent, &person] {
        assert_eq!(ids(&client.find_call("chat", "a").await.unwrap()), [revised.id, first.id]);
        assert_eq!(ids(&client.find_call("chat", "b").await.unwrap()), [revised.id, first.id]);
        assert_eq!(client.find_call("another", "a").await.unwrap(), []);
    }
    for stranger in [Who::agent().with("sub", "colleague"), Who::requester().with("tenant", "globex")] {
        assert_eq!(gate.client(stranger).find_call("chat", "a").await.unwrap(), []);
    }
    let (status, found) = gate.api(&Who::agent(), "GET /api/ai/actions?conversationId=chat&callId=a", "").await;
    assert_eq!((status, &found["actions"][0]["id"]), (200, &json!(revised.id)));
    for query in ["callId=a", "conversationId=chat&callId=a&status=pending", "conversationId=chat&callId=%00"] {
        assert_eq!(gate.api(&Who::agent(), &format!("GET /api/ai/actions?{query}"), "").await.0, 400, "{query}");
    }
}

#[tokio::test]
async fn metadata_is_a_small_object_of_its_own_call() {
    let gate = Cluster::start().await;
    let stage = async |text: String| gate.agent().prepare(request("pay", json!({})).metadata(JsonText(text))).await;
    for text in ["[]", r#"{"a": "\u0000"}"#, r#"{"a": 1, "a": 2}"#] {
        refused(stage(text.into()).await, Code::InvalidRequest);
    }
    refused(stage(json!({"a": "x".repeat(4096)}).to_string()).await, Code::LimitExceeded);

    let call = |id, metadata| json!({"callId": id, "toolName": "pay", "input": {}, "metadata": metadata});
    let calls = [call("a", Value::Null), call("b", json!({"step": 2}))];
    let body = json!({"conversationId": "chat", "writeGate": "per-write", "calls": calls});
    let actions = gate.api(&Who::agent(), "POST /api/ai/batches", body).await.1["batch"]["actions"].take();
    assert_eq!(json!([actions[0]["metadata"], actions[1]["metadata"]]), json!([{}, {"step": 2}]));
}

#[tokio::test]
async fn domain_events_have_their_stream_before_any_write_and_can_be_read_by_their_action() {
    let module =
        "kind = 'grpc'\nurl_env = 'ORDERS_URL'\nsecret_env = 'ORDERS_SECRET'\nevent_subjects = ['shop.order.placed']";
    let setup = Setup::default()
        .set("tools.update", "entity = 'catalog.product'")
        .toml(&format!("[providers.orders]\n{module}"));
    let gate =
        setup.variable("ORDERS_URL", "http://127.0.0.1:1").variable("ORDERS_SECRET", &"s".repeat(32)).start().await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(&gate.nats.url).await.unwrap());
    for subject in ["catalog.product.updated", "shop.order.placed"] {
        let is_covered =
            || async { jetstream.stream_by_subject(subject).await.is_ok_and(|name| name == DOMAIN_STREAM) };
        eventually("a subscriber finds the stream", is_covered).await;
    }

    let action = gate.run("update", set_price(1, 20)).await;
    assert_eq!(action.status, Status::Confirmed);
    let (page, published) =
        (gate.person().domain_events(action.id).await.unwrap(), gate.published(DOMAIN_STREAM).await);
    let ([event], [published]) = (&page.events[..], &published[..]) else { panic!("{page:?}") };
    assert_eq!((&event.subject, json!(event.event_id)), (&published.subject, published.payload["eventId"].clone()));
    assert_eq!((&event.payload["recordId"], page.truncated), (&json!("1"), false));
}
