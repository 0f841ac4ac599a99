//! Each limit at a hundred times its size, and more requests than a process will take.

use std::time::Duration;

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_types::{BatchCall, BatchRequest, Code, JsonText, Report, Status, WriteGate};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MIB: usize = 1 << 20;

/// A limit on the address space would prove little, since the allocator reserves a gibibyte at the start.
fn assert_peak_memory_under(gate: &mut Cluster, mebibytes: f64) {
    for node in gate.nodes() {
        assert!(!node.process.has_exited());
        assert!(node.memory("VmHWM") < mebibytes, "{} took {} MiB", node.url, node.memory("VmHWM"));
    }
}

#[tokio::test]
async fn a_hundred_times_each_limit_is_refused_in_little_memory() {
    // The preview's and the result's limits are a 32nd of their defaults, which keeps the test quick.
    let limits = format!("[limits]\npreview_bytes = {0}\nresult_bytes = {0}\npending_actions = 3", MIB / 4);
    let huge_row = "UPDATE products SET details = to_jsonb(repeat('x', 25 << 20)) WHERE id = 9;";
    let mut gate = Setup::default().toml(&limits).sql(huge_row).start().await;
    let agent = gate.agent();
    let details = |json: String| request("update", JsonText(format!(r#"{{"id": 1, "patch": {{"details": {json}}}}}"#)));

    for (call, limit) in [
        (details(format!("\"{}\"", "x".repeat(100 * MIB))), "limit"),
        (details("[".repeat(6400) + &"]".repeat(6400)), "input_depth"),
        (
            request("delete", json!({"records": (0..100_000).map(|_| json!({"id": 1})).collect::<Value>()})),
            "limits.records",
        ),
        (request("update", json!({"id": 9, "patch": {"details": 1}})), "preview_bytes"),
    ] {
        let error = refused(agent.prepare(call).await, Code::LimitExceeded);
        assert!(error.message.contains(limit), "{error}");
    }
    let calls = (1..=10_000).map(|n| call(&n.to_string(), n)).collect();
    refused(agent.prepare_batch(BatchRequest::new("chat", calls, WriteGate::PerWrite)).await, Code::LimitExceeded);
    let (status, _) = gate.api(&Who::agent(), "POST /api/ai/actions", " ".repeat(33 * MIB)).await;
    assert_eq!((status, gate.action_count().await), (413, 0));

    let payment = gate.stage("pay", json!({"amount": 1})).await.id;
    gate.person().confirm_with(payment, Confirm { wait: Some(Duration::ZERO), ..Confirm::default() }).await.unwrap();
    agent.wait_until_claimable(payment, Duration::from_secs(60)).await.unwrap();
    assert!(agent.claim(payment, "claim", Vec::new()).await.unwrap().granted);
    let outcome = agent.report(payment, "claim", Report::Output(json!("x".repeat(25 * MIB)).into())).await.unwrap();
    assert!(outcome.ok && outcome.mutation_result.unwrap().truncated);

    let mut staged = 0;
    for product in 100..400 {
        match agent.prepare(request("update", set_price(product, 20))).await {
            Ok(_) => staged += 1,
            Err(error) => assert_eq!(error.code, Code::TooManyPending),
        }
    }
    assert_eq!(staged, 3);
    assert_peak_memory_under(&mut gate, 256.0);
}

#[tokio::test]
async fn memory_follows_the_answer_and_not_the_rows_that_are_read() {
    let large_rows = "UPDATE products SET details = to_jsonb(repeat('x', 1 << 20)) WHERE id <= 300;";
    let setup = Setup::default().sql(large_rows).set("agents.assistant", "max_danger_records = 300");
    let setup =
        setup.table_tool("wide.delete", "table = 'products'\ncolumns = ['details']\ntenant_column = 'tenant_id'");
    let mut gate = setup.replace("label_column = \"name\"", "version_columns = ['price']").start().await;

    let page = gate.agent().read("find", json!({"limit": 300})).await.unwrap();
    assert_eq!((page["records"].as_array().unwrap().len(), &page["nextOffset"]), (7, &json!(7)));
    assert_eq!(page["truncated"], true);
    let prices: Value = (1..=300).map(|id| set_price(id, 20)).collect();
    assert_eq!(gate.run("update", json!({"records": prices})).await.execution_result.unwrap().record_ids.len(), 300);
    let mixed: Value =
        (2..=30).map(|id| set_price(id, 30)).chain([json!({"id": 1, "patch": {"details": 1}})]).collect();
    assert_eq!(gate.stage("update", json!({"records": mixed})).await.records.len(), 30);
    let ids: Value = (1..=300).map(|id| json!({"id": id})).collect();
    refused(gate.agent().prepare(request("wide.delete", json!({"records": ids}))).await, Code::LimitExceeded);
    assert_peak_memory_under(&mut gate, 256.0);
}

#[tokio::test]
async fn a_small_batch_cannot_gather_previews_without_end() {
    let large_rows = "UPDATE products SET details = to_jsonb(repeat('x', 7 << 20)) WHERE id <= 12;";
    let gate = Setup::default().sql(large_rows).start().await;
    let call = |id: i64| BatchCall::new(id.to_string(), "update", json!({"id": id, "patch": {"details": 1}}));
    let batch = BatchRequest::new("chat", (1..=12).map(call).collect(), WriteGate::PerWrite);
    assert!(refused(gate.agent().prepare_batch(batch).await, Code::LimitExceeded).message.contains("split the batch"));
}

#[tokio::test]
async fn the_relay_carries_a_backlog_that_takes_several_portions() {
    let gate = Cluster::start().await;
    gate.run("update", set_price(1, 20)).await;
    // Triggers are off, since only they keep a row from being born ended.
    let backlog = "SET LOCAL session_replication_role = replica;
        WITH copies AS (
            INSERT INTO ai_pending_actions SELECT copy.* FROM ai_pending_actions a, generate_series(1, 5) n, json_populate_record(a,
                json_build_object('id', gen_random_uuid(), 'generation', n, 'execution_result',
                                  json_build_object('recordIds', '[]'::json, 'truncated', false, 'output', repeat('x', n << 19)))) copy
            RETURNING id)
        INSERT INTO ai_action_outbox (action_id) SELECT id FROM copies";
    Held::new(&gate.store, backlog).await.release().await;
    assert_eq!(gate.events().await.len(), 6);
}

#[tokio::test]
async fn a_burst_of_large_requests_is_shed_and_not_held() {
    let mut gate = Cluster::start().await;
    let (agent, input) = (gate.agent(), JsonText(" ".repeat(20 * MIB)));
    for answer in join_all((0..30).map(|_| agent.prepare(request("update", input.clone())))).await {
        assert!([Code::Unavailable, Code::LimitExceeded].contains(&answer.unwrap_err().code));
    }
    assert_peak_memory_under(&mut gate, 384.0);
    assert_eq!(gate.run("update", set_price(1, 20)).await.status, Status::Confirmed);
}

#[tokio::test]
async fn uploads_that_stall_leave_room_for_ordinary_requests() {
    let gate = Cluster::start().await;
    let mut stalled = Vec::new();
    for _ in 0..3 {
        let mut socket = TcpStream::connect(gate.gateway.url.trim_start_matches("http://")).await.unwrap();
        let head = "POST /api/ai/actions HTTP/1.1\r\nhost: gate\r\nauthorization: Bearer x\r\n\
            content-type: application/grpc\r\ncontent-length: 100\r\n\r\n\0\x02\0\0\0";
        socket.write_all(head.as_bytes()).await.unwrap();
        stalled.push(socket);
    }
    // Two fill the room, so the answer to the third shows that they are in.
    let answers = stalled.iter_mut().map(|socket| Box::pin(socket.read_u8()));
    futures::future::select_all(answers).await.0.unwrap();
    let body = json!({"toolName": "update", "input": set_price(1, 20), "writeGate": "per-write"});
    assert_eq!(gate.api(&Who::agent(), "POST /api/ai/actions", body).await.0, 201);
}

#[tokio::test]
async fn requests_past_the_limit_get_a_retryable_error_while_waits_and_health_go_on() {
    let gate = Setup::default().toml("[limits]\nconcurrent_requests = 1").start().await;
    let (first, second) =
        (gate.stage("update", set_price(1, 20)).await.id, gate.stage("update", set_price(2, 20)).await.id);
    let (person, held) = (gate.person(), Held::new(&gate.shop, "LOCK products").await);
    let crowd = async {
        gate.blocked("").await;
        assert!(refused(person.confirm(second).await, Code::Unavailable).message.contains("concurrent_requests"));
        let answer = gate.http(&format!("POST /api/ai/actions/{second}/confirm")).bearer_auth(Who::requester().token());
        let answer = answer.send().await.unwrap();
        assert!(answer.status() == 503 && answer.headers().contains_key("retry-after"));
        assert!(is_ready(&gate.execution[0].url).await);
        assert_eq!(person.wait_at_most(second, Duration::ZERO).await.unwrap().pending_action.status, Status::Pending);
        held.release().await;
    };
    assert!(tokio::join!(person.confirm(first), crowd).0.unwrap().ok);
    assert!(person.confirm(second).await.unwrap().ok);
    assert_eq!(gate.writes().await, [1, 2]);
}

#[tokio::test]
async fn runs_that_outlive_their_confirms_are_bounded() {
    let gate = Setup::default().toml("[limits]\nconcurrent_requests = 1").start().await;
    let (person, held) = (gate.person(), Held::new(&gate.shop, "SELECT FROM products FOR UPDATE").await);
    let mut running = Vec::new();
    let refusal = loop {
        let id = gate.stage("update", set_price(running.len() as i64 + 1, 20)).await.id;
        match person.confirm_with(id, Confirm { wait: Some(Duration::ZERO), ..Confirm::default() }).await {
            Ok(_) => running.push(id),
            Err(error) => break error,
        }
        assert!(running.len() <= 8);
    };
    assert!(refusal.code.is_transient() && refusal.message.contains("writes are running"), "{refusal}");
    held.release().await;
    for id in &running {
        assert!(person.wait(*id).await.unwrap().ok);
    }
    assert_eq!(gate.writes().await.len(), running.len());
}
