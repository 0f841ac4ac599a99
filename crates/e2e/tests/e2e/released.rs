//! What each release stored and answered, which every later version must still read and serve.
//!
//! `fixtures/released/<version>` is written once, by `make fixtures`, and never edited.

use std::fs;
use std::path::Path;
use std::time::Duration;

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_types::{BatchRequest, Status, WriteGate};
use serde_json::{Map, Value, json};
use tokio::process::Command;

use crate::cli::printed;

const RELEASED: &str = "crates/e2e/fixtures/released";

/// Everything in `old` is in `new`. Objects may have gained fields.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                assert_kept(
                    value,
                    new.get(key).unwrap_or_else(|| panic!("{place} has lost {key}")),
                    &format!("{place}/{key}"),
                );
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, place));
        }
        _ => assert_eq!(old, new, "at {place}"),
    }
}

/// With the gateway's own address taken out.
async fn answer(gate: &Cluster, route: &str) -> Value {
    let (status, body) = gate.api(&Who::requester(), route, "").await;
    json!([status, serde_json::from_str::<Value>(&body.to_string().replace(&gate.gateway.url, "")).unwrap()])
}

async fn events_by_id(gate: &Cluster) -> Value {
    let events = gate.events().await.into_iter();
    events
        .map(|event| (event.payload["eventId"].as_str().unwrap().to_owned(), json!([event.subject, event.payload])))
        .collect()
}

async fn restore(url: &str, dump: &Path) {
    let empty = "DROP SCHEMA IF EXISTS countersign, public CASCADE; CREATE SCHEMA public";
    let mut psql = Command::new("psql");
    printed(
        psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--command", empty, "--file"])
            .arg(dump)
            .arg(url)
            .output()
            .await
            .unwrap(),
    );
}

#[tokio::test]
async fn what_each_release_stored_still_opens_answers_alike_and_runs() {
    let releases: Vec<_> = fs::read_dir(source(RELEASED)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let read = |name| fs::read_to_string(release.join(name)).unwrap();
        let mut gate = Cluster::start().await;
        futures::future::join_all(gate.nodes().map(Node::kill)).await;
        restore(&gate.postgres.url, &release.join("store.sql")).await;
        restore(&gate.shop_url, &release.join("shop.sql")).await;
        printed(gate.cli("", &["migrate"]).await);
        gate.reconfigure(Setup::with_config(read("countersign.toml"))).await;

        for (route, old) in serde_json::from_str::<Map<_, _>>(&read("answers.json")).unwrap() {
            assert_kept(&old, &answer(&gate, &route).await, &route);
        }
        for (query, total) in
            [("", gate.action_count().await), ("recordId=9007199254740993", 1), ("label=product+6", 2)]
        {
            assert_eq!(answer(&gate, &format!("GET /api/ai/search?{query}")).await[1]["total"], total, "{query}");
        }
        assert_eq!(gate.person().policy_history("assistant").await.unwrap()[0].user_id, "manager");
        printed(gate.cli("", &["events", "replay"]).await);
        assert_kept(&serde_json::from_str(&read("events.json")).unwrap(), &events_by_id(&gate).await, "events");

        // The keys, the versions and the receipts still mean what they meant.
        let before = gate.writes().await;
        for (call_id, product) in [("pending", 1), ("executing", 2)] {
            let again =
                gate.agent().prepare(request("update", set_price(product, 20)).call("chat", call_id)).await.unwrap();
            assert!(again.collapsed);
            let id = again.pending_action.id;
            gate.person().confirm(id).await.unwrap();
            assert_eq!(gate.person().wait(id).await.unwrap().pending_action.status, Status::Confirmed);
        }
        assert_eq!(gate.writes().await, [&[1], &before[..]].concat());
    }
}

async fn dump(url: &str) -> String {
    let dumped = printed(Command::new("pg_dump").args(["--no-owner", "--no-privileges", url]).output().await.unwrap());
    // Older psql doesn't know \restrict, and older servers don't know this setting.
    let is_noise = |line: &str| {
        line.is_empty()
            || ["--", "\\restrict", "\\unrestrict", "SET transaction_timeout"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    dumped.lines().filter(|line| !is_noise(line)).map(|line| format!("{line}\n")).collect()
}

/// An action in every state, a batch, a revision and an override.
async fn fill(gate: &mut Cluster) -> Vec<String> {
    let (agent, person) = (gate.agent(), gate.person());
    let named = async |call_id, product| {
        agent.prepare(request("update", set_price(product, 20)).call("chat", call_id)).await.unwrap().pending_action.id
    };
    let pending = named("pending", 1).await;
    let partial = gate.stage("update", json!({"records": [set_price(3, 20), set_price(4, 20)]})).await.id;
    gate.edit("UPDATE products SET price = 11 WHERE id = 4").await;
    person.confirm(partial).await.unwrap();
    let created = gate.run("create", json!({"values": {"id": 9_007_199_254_740_993_i64, "name": "crab 🦀"}})).await.id;
    let failed = gate.run("update", set_price(5, UNLUCKY)).await.id;
    let superseded = gate.stage("update", set_price(6, 100)).await.id;
    let cancelled = person.revise(superseded, set_price(6, 80)).await.unwrap().pending_action.id;
    person.cancel(cancelled, Some("not now")).await.unwrap();
    let expired = gate.stage("delete", json!({"id": 7})).await.id;
    gate.make_overdue(expired).await;
    person.wait(expired).await.unwrap();
    let batch = BatchRequest::new("chat", vec![call("a", 8), call("b", 9)], WriteGate::PerWrite);
    let batch = agent.prepare_batch(batch).await.unwrap().batch.id;
    person.confirm_batch(batch, &["a"]).await.unwrap();
    let policy = "/api/ai/agents/assistant/mutation-policy";
    let manager = Who::person("manager", &["ai_assistant.settings.manage"]);
    gate.api(&manager, &format!("POST {policy}"), json!({"mutationPolicy": "destructive-confirm-required"})).await;
    sqlx::query("UPDATE ai_pending_actions SET expires_at = '2200-01-01' WHERE status = 'pending'")
        .execute(&gate.store)
        .await
        .unwrap();

    let ids = [pending, partial, created, failed, superseded, cancelled, expired];
    let gets = ids
        .iter()
        .flat_map(|id| ["", "/history", "/wait?waitSeconds=0"].map(|end| format!("GET /api/ai/actions/{id}{end}")));
    let repeats = [(partial, "confirm"), (failed, "confirm"), (cancelled, "cancel"), (expired, "confirm")];
    let repeats = repeats.map(|(id, verb)| format!("POST /api/ai/actions/{id}/{verb}"));
    gets.chain(repeats).chain([format!("GET /api/ai/batches/{batch}"), format!("GET {policy}")]).collect()
}

/// Leaves an action whose write is committed, and whose replica died before it could say so.
async fn leave_one_executing(gate: &mut Cluster) {
    let id = gate
        .agent()
        .prepare(request("update", set_price(2, 20)).call("chat", "executing"))
        .await
        .unwrap()
        .pending_action
        .id;
    let write = gate.hold_write(2).await;
    gate.person().confirm_with(id, Confirm { wait: Some(Duration::ZERO), ..Confirm::default() }).await.unwrap();
    gate.blocked("UPDATE ONLY public.products").await;
    let ending = Held::new(&gate.store, "LOCK ai_action_outbox").await;
    write.release().await;
    gate.blocked("execution_result = ").await;
    futures::future::join_all(gate.nodes().map(Node::kill)).await;
    crate::recovery::end_blocked_statements(gate).await;
    ending.release().await;
    sqlx::query("UPDATE ai_pending_actions SET lease_expires_at = now() WHERE status = 'executing'")
        .execute(&gate.store)
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "writes this version's fixtures; `make fixtures` runs it"]
async fn record_this_release() {
    let folder = source(RELEASED).join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(source(RELEASED)).unwrap();
    fs::create_dir(&folder).expect("a released version's fixtures are never written again");
    let write = |name: &str, text: String| fs::write(folder.join(name), text).unwrap();

    let mut gate = Setup::default().start().await;
    gate.edit("DELETE FROM products WHERE id > 9").await;
    let mut answers = Map::new();
    for route in fill(&mut gate).await {
        answers.insert(route.clone(), answer(&gate, &route).await);
    }
    write("answers.json", format!("{:#}\n", Value::Object(answers)));
    write("events.json", format!("{:#}\n", events_by_id(&gate).await));
    leave_one_executing(&mut gate).await;
    let states = gate.stored("SELECT count(DISTINCT status) FROM ai_pending_actions").await;
    assert_eq!(states, "6");
    write("store.sql", dump(&gate.postgres.url).await);
    write("shop.sql", dump(&gate.shop_url).await);
    write("countersign.toml", fs::read_to_string(gate.dir.path().join("countersign.toml")).unwrap());
}
