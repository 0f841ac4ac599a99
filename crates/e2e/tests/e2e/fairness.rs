//! One caller's load, or waiting, leaves room for the others, and for the end of an approved write.

use std::time::Duration;

use countersign_client::{Client, Confirm};
use countersign_e2e::*;
use countersign_types::{Code, Report, Search, Status};
use futures::future::{join_all, select_all};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::runtime::claimed;

const NOTES: &str = "CREATE TABLE notes (id int PRIMARY KEY, tenant_id text NOT NULL, body text);
                     INSERT INTO notes VALUES (1, 'acme', ''), (2, 'globex', '');";

fn with_notes() -> Setup {
    Setup::default()
        .sql(NOTES)
        .table_tool("notes.update", "table = 'notes'\ncolumns = ['body']\ntenant_column = 'tenant_id'")
}

async fn edit_note(gate: &Cluster, tenant: &str, id: i64) {
    let (agent, person) = (Who::agent().with("tenant", tenant), Who::requester().with("tenant", tenant));
    let call = request("notes.update", json!({"id": id, "patch": {"body": "new"}}));
    let staged = gate.client(agent).prepare(call).await.unwrap().pending_action;
    assert_eq!(gate.client(person).confirm(staged.id).await.unwrap().pending_action.status, Status::Confirmed);
}

#[tokio::test]
async fn calls_that_wait_for_a_locked_table_leave_connections_for_other_tables_and_tenants() {
    let gate = with_notes().start().await;
    let (agent, person) = (gate.agent(), gate.person());
    let mut ids = Vec::new();
    for product in 1..=30 {
        // An action of many records is rechecked on a connection of its own.
        let records: Vec<_> = (0..10).map(|n| set_price(product * 10 + n, 20)).collect();
        ids.push(gate.stage("update", json!({"records": records})).await.id);
    }
    agent.read("find", json!({})).await.unwrap();
    gate.run("update", set_price(1, 20)).await;

    let held = Held::new(&gate.shop, "LOCK products").await;
    let confirms = join_all(ids.iter().map(|id| person.confirm(*id)));
    let selects = join_all((0..30).map(|_| agent.read("find", json!({}))));
    let others = async {
        gate.blocked_at_least(22, "products").await;
        edit_note(&gate, "globex", 2).await;
        edit_note(&gate, "acme", 1).await;
        assert_eq!(gate.stored("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'").await, "22");
        held.release().await;
    };
    let (confirms, ..) = tokio::join!(confirms, selects, others);
    assert!(
        confirms
            .iter()
            .all(|answer| answer.as_ref().map_or_else(|error| error.code.is_transient(), |outcome| outcome.ok))
    );
}

#[tokio::test]
async fn one_tenant_cannot_take_every_request_of_a_process() {
    let gate = with_notes().toml("[limits]\nconcurrent_requests = 8").start().await;
    let agent = gate.agent();
    agent.read("find", json!({})).await.unwrap();
    let _held = Held::new(&gate.shop, "LOCK products").await;
    let mut selects: Vec<_> = (0..8).map(|_| Box::pin(agent.read("find", json!({})))).collect();
    let (first_answer, ..) = select_all(&mut selects).await;
    assert!(refused(first_answer, Code::Unavailable).message.contains("this tenant's share"));
    edit_note(&gate, "globex", 2).await;
}

#[tokio::test]
async fn a_tenant_with_its_share_of_one_service_cannot_fill_the_gateway_through_another() {
    let gate = with_notes().toml("[limits]\nconcurrent_requests = 8").start().await;
    let (agent, acme, globex) = (Who::agent(), Who::requester(), Who::requester().with("tenant", "globex"));
    gate.agent().read("find", json!({})).await.unwrap();
    let held = Held::new(&gate.shop, "LOCK products").await;
    let selects = join_all((0..7).map(|_| gate.api(&agent, "POST /api/ai/tools/find/read", json!({"input": {}}))));
    let others = async {
        gate.blocked_at_least(7, "products").await;
        let (status, refusal) = gate.api(&acme, "GET /api/ai/actions", "").await;
        assert!(status == 503 && refusal.to_string().contains("this tenant's share"), "{refusal}");
        assert_eq!(gate.api(&globex, "GET /api/ai/actions", "").await.0, 200);
        held.release().await;
    };
    assert!(tokio::join!(selects, others).0.iter().all(|(status, _)| *status == 200));
}

#[tokio::test]
async fn confirms_that_wait_for_a_runtime_leave_room_for_its_claims_and_for_new_work() {
    let gate = Setup::default().toml("[limits]\nconcurrent_requests = 2").start().await;
    let (agent, person) = (gate.agent(), Who::requester());
    let (mut ids, mut confirms) = (Vec::new(), Vec::new());
    for amount in 0..6 {
        let id = gate.stage("pay", json!({"amount": amount})).await.id;
        confirms.push(tokio::spawn(
            gate.http(&format!("POST /api/ai/actions/{id}/confirm?waitSeconds=60")).bearer_auth(person.token()).send(),
        ));
        assert!(agent.wait_until_claimable(id, Duration::from_secs(60)).await.unwrap().pending_action.claimable);
        ids.push(id);
    }
    for id in ids {
        let claim = gate.api(&Who::agent(), &format!("POST /api/ai/actions/{id}/claim"), json!({"claimId": "c"})).await;
        assert_eq!(claim.1["granted"], true, "{claim:?}");
        assert!(agent.report(id, "c", Report::Output(json!(1).into())).await.unwrap().ok);
    }
    assert!(join_all(confirms).await.into_iter().all(|answer| answer.unwrap().unwrap().status() == 200));
}

#[tokio::test]
async fn a_runtime_ends_its_write_while_new_work_and_waits_fill_the_process() {
    let gate = Setup::default().toml("[limits]\nconcurrent_requests = 1\nconcurrent_waits = 1").start().await;
    let (agent, person) = (gate.agent(), gate.person());
    let (payment, update) =
        (gate.stage("pay", json!({"amount": 1})).await.id, gate.stage("update", set_price(1, 20)).await.id);
    let mut waits = [(); 2].map(|()| Box::pin(agent.wait_at_most(update, Duration::from_secs(60))));
    refused(select_all(&mut waits).await.0, Code::Unavailable);

    let approved = person.confirm_with(payment, Confirm::default()).await.unwrap();
    assert_eq!(approved.pending_action.status, Status::Executing);
    eventually("a wait finds the offer", || async {
        agent.wait_until_claimable(payment, Duration::ZERO).await.unwrap().pending_action.claimable
    })
    .await;
    let held = Held::new(&gate.shop, "LOCK products").await;
    let runtime = async {
        gate.blocked("").await;
        refused(agent.get(payment).await, Code::Unavailable);
        assert!(agent.claim(payment, "c", Vec::new()).await.unwrap().granted);
        agent.renew(payment, "c").await.unwrap();
        assert!(agent.report(payment, "c", Report::Output(json!(1).into())).await.unwrap().ok);
        held.release().await;
    };
    assert!(tokio::join!(person.confirm(update), runtime).0.unwrap().ok);
}

#[tokio::test]
async fn reads_that_the_store_holds_up_leave_connections_for_other_tenants_and_for_approved_writes() {
    let gate = Cluster::start().await;
    let (agent, payment) = (gate.agent(), claimed(&gate, json!({"amount": 1})).await);
    let person_of = |tenant| gate.client(Who::requester().with("tenant", tenant));
    let searches_of = |tenant| -> Vec<_> {
        let search = async |person: Client| person.search(Search::default()).await;
        (0..16).map(|_| tokio::spawn(search(person_of(tenant)))).collect()
    };
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%ai_action_search%'";
    let _held = Held::new(&gate.store, "LOCK ai_action_search").await;

    let abandoned = searches_of("acme");
    gate.blocked_at_least(8, "ai_action_search").await;
    abandoned.iter().for_each(JoinHandle::abort);
    let _again = searches_of("acme");
    person_of("globex").list(Default::default()).await.unwrap();
    assert_eq!(gate.stored(waiting).await, "8");

    let _others = ["globex", "initech", "umbrella"].map(searches_of);
    gate.blocked_at_least(12, "ai_action_search").await;
    agent.renew(payment, "claim").await.unwrap();
    assert_eq!(gate.stored(waiting).await, "12");
}

#[tokio::test]
async fn decisions_that_wait_for_a_locked_action_leave_connections_for_other_tenants() {
    let gate = with_notes().start().await;
    let (id, person) = (gate.stage("update", set_price(1, 20)).await.id, gate.person());
    let held = Held::new(&gate.store, "SELECT FROM ai_pending_actions FOR UPDATE").await;
    let decide = async |person: Client, id, confirms| match confirms {
        true => person.confirm(id).await,
        false => person.cancel(id, None).await,
    };
    let decisions: Vec<_> = (0..32).map(|n| tokio::spawn(decide(person.clone(), id, n % 2 == 0))).collect();
    gate.blocked_at_least(8, "ai_pending_actions").await;

    edit_note(&gate, "globex", 2).await;
    gate.client(Who::requester().with("tenant", "globex")).list(Default::default()).await.unwrap();
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()";
    eventually("the tenant holds half of the connections", || async { gate.stored(waiting).await == "8" }).await;
    held.release().await;
    assert!(join_all(decisions).await.into_iter().any(|decided| decided.unwrap().is_ok()));
}

#[tokio::test]
async fn one_tenant_cannot_hold_all_the_room_for_large_requests() {
    let gate = with_notes().toml("[limits]\nrequest_bytes = 1_000_000").start().await;
    let (agent, text) = (gate.agent(), "x".repeat(300_000));
    gate.run("update", set_price(1, 20)).await;
    let _held = Held::new(&gate.shop, "LOCK products").await;
    let (call, mut held_up) = (request("update", json!({"id": 1, "patch": {"details": text}})), Vec::new());
    for count in 1..=5 {
        let (agent, call) = (agent.clone(), call.clone());
        held_up.push(tokio::spawn(async move { agent.prepare(call).await }));
        gate.blocked_at_least(count, "").await;
    }
    assert!(refused(agent.prepare(call).await, Code::Unavailable).message.contains("large requests"));
    let call = request("notes.update", json!({"id": 2, "patch": {"body": text}}));
    gate.client(Who::agent().with("tenant", "globex")).prepare(call).await.unwrap();
}

#[tokio::test]
async fn an_answer_that_streams_keeps_its_place_in_the_gateway() {
    let gate = Setup::default().toml("[limits]\nconcurrent_requests = 1").start().await;
    let person = Who::requester();
    gate.stage("pay", json!({"amount": 1})).await;
    let open = async |route| gate.http(route).bearer_auth(person.token()).send().await.unwrap();
    let events = open("GET /api/ai/events").await;
    let held = Held::new(&gate.store, "LOCK ai_action_history").await;
    let export = open("GET /api/ai/export?format=jsonl").await;
    assert!(events.status() == 200 && export.status() == 200);
    // The prepare service, which would answer this, is idle.
    let tools = async || gate.api(&Who::agent(), "GET /api/ai/tools", "").await.0;
    assert_eq!(tools().await, 503);
    held.release().await;
    assert_eq!(export.text().await.unwrap().lines().count(), 1);
    eventually("the place is free again", || async { tools().await == 200 }).await;
}

#[tokio::test]
async fn a_large_input_that_is_wrong_throughout_holds_up_no_other_request() {
    let schema = json!({"properties": {"tags": {"items": {"type": "integer"}}}});
    let setup =
        Setup::default().tool("tag", &format!("provider = 'runtime'\ntier = 'write'\ninput_schema = '{schema}'"));
    let gate = setup.variable("TOKIO_WORKER_THREADS", "1").start().await;
    let (agent, other) = (gate.agent(), gate.client(Who::agent().with("tenant", "globex")));
    // The null and the text may be a model's habits, which only a list of all errors can show.
    let wrong: Value = std::iter::repeat_n(json!([[]]), 200_000).chain([json!(null), json!("[]")]).collect();
    let mut answered_meanwhile = 0;
    let refusal = tokio::select! {
        refusal = agent.prepare(request("tag", json!({"tags": wrong}))) => refusal,
        () = async { loop { answered_meanwhile += usize::from(other.requester().await.is_ok()) } } => unreachable!(),
    };
    assert_eq!(refused(refusal, Code::InvalidInput).field.unwrap(), "/tags/0");
    assert!(answered_meanwhile > 40, "{answered_meanwhile}");
}
