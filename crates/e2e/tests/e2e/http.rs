//! The HTTP API's shapes, its live stream and its export.

use countersign_e2e::*;
use countersign_types::ListFilter;
use serde_json::{Value, json};

#[tokio::test]
async fn a_lifecycle_has_the_documented_statuses_and_shapes() {
    let gate = Cluster::start().await;
    let (agent, person) = (Who::agent(), Who::requester());
    let prepare = |input: Value| json!({"toolName": "update", "input": input, "writeGate": "per-write"});
    let (status, prepared) = gate.api(&agent, "POST /api/ai/actions", prepare(set_price(1, 20))).await;
    let (action, diff) = (&prepared["pendingAction"], json!([{"field": "price", "before": "10.00", "after": "20.00"}]));
    let id = action["id"].as_str().unwrap();
    assert_eq!(
        (status, &action["fieldDiff"], &action["targetRecordId"], action.get("idempotencyKey")),
        (201, &diff, &json!("1"), None)
    );
    assert_eq!(action["approvalUrl"], format!("{}/actions/{id}", gate.gateway.url));
    assert_eq!(
        (&prepared["uiPart"]["componentId"], &prepared["uiPart"]["props"]["fieldDiff"]),
        (&json!("mutation-preview-card"), &diff)
    );
    assert_eq!(gate.api(&agent, "POST /api/ai/actions", prepare(set_price(1, 20))).await.0, 200);

    assert_eq!(gate.api(&person, &format!("GET /api/ai/actions/{id}/confirm"), "").await.0, 405);
    let held = gate.hold_write(1).await;
    assert_eq!(gate.api(&person, &format!("POST /api/ai/actions/{id}/confirm?waitSeconds=0"), "").await.0, 202);
    held.release().await;
    let (status, confirmed) = gate.api(&person, &format!("POST /api/ai/actions/{id}/confirm"), "").await;
    assert_eq!((status, &confirmed["ok"], &confirmed["mutationResult"]["recordId"]), (200, &json!(true), &json!("1")));

    let doomed = gate.stage("update", set_price(2, -1)).await.id;
    let (status, failed) = gate.api(&person, &format!("POST /api/ai/actions/{doomed}/confirm"), "{}").await;
    assert_eq!(
        (status, &failed["ok"], &failed["mutationResult"]["error"]["code"]),
        (200, &json!(false), &json!("constraint_violation"))
    );

    let duplicate_key = r#"{"toolName": "update", "writeGate": "per-write", "input": {"id": 1, "id": 2}}"#;
    for (who, route, body, status, code) in [
        (
            &agent,
            "POST /api/ai/actions",
            json!({"toolName": "update", "input": {}}).to_string(),
            400,
            "write_gate_required",
        ),
        (&agent, "POST /api/ai/actions", duplicate_key.into(), 400, "invalid_input"),
        (&person, &format!("POST /api/ai/actions/{id}/cancel"), String::new(), 409, "invalid_status"),
        (&person, "GET /api/ai/actions/nonsense", String::new(), 404, "pending_action_not_found"),
        (&person, "GET /api/ai/changes?cursor=nonsense", String::new(), 400, "invalid_request"),
        (&person, "GET /api/nowhere", String::new(), 404, "route_not_found"),
    ] {
        let (answered, refusal) = gate.api(who, route, body).await;
        assert_eq!(
            (answered, refusal["code"].as_str(), refusal["error"].is_string(), refusal["modelMessage"].is_string()),
            (status, Some(code), true, true)
        );
    }
}

/// A reader of server-sent events.
struct Stream {
    response: reqwest::Response,
    buffer: String,
}

impl Stream {
    async fn open(gate: &Cluster, last_event_id: Option<&str>) -> Self {
        let request = gate.http("GET /api/ai/events").bearer_auth(Who::requester().token());
        let request = last_event_id.into_iter().fold(request, |request, id| request.header("Last-Event-ID", id));
        Self { response: request.send().await.unwrap(), buffer: String::new() }
    }

    async fn next(&mut self) -> Value {
        loop {
            while !self.buffer.contains("\n\n") {
                self.buffer += std::str::from_utf8(&self.response.chunk().await.unwrap().unwrap()).unwrap();
            }
            let event: String = self.buffer.drain(..self.buffer.find("\n\n").unwrap() + 2).collect();
            if let Some(data) = event.lines().find_map(|line| line.strip_prefix("data: ")) {
                return serde_json::from_str(data).unwrap();
            }
        }
    }
}

#[tokio::test]
async fn the_stream_shows_only_the_callers_actions_and_catches_up_even_on_a_late_commit() {
    let gate = Cluster::start().await;
    let early = gate.stage("update", set_price(1, 20)).await.id;
    let mut stream = Stream::open(&gate, None).await;
    assert_eq!(stream.next().await["actionIds"], json!([]));

    let began_first = Held::new(
        &gate.store,
        &format!("UPDATE ai_pending_actions SET status = 'expired', resolved_at = now() WHERE id = '{early}'"),
    )
    .await;
    gate.client(Who::agent().with("sub", "colleague")).prepare(request("update", set_price(2, 20))).await.unwrap();
    let own = gate.stage("update", set_price(3, 20)).await.id;
    let event = stream.next().await;
    assert_eq!(event["actionIds"], json!([own]));
    drop(stream);

    began_first.release().await;
    assert_eq!(Stream::open(&gate, event["cursor"].as_str()).await.next().await["actionIds"], json!([early]));
}

#[tokio::test]
async fn the_export_has_every_page_and_its_csv_is_inert_in_a_spreadsheet() {
    let gate = Cluster::start().await;
    let names = ["=cmd|' /c calc'!A0", " @SUM(1)", "9007199254740993", "a,\"b\"\nc"];
    let records: Value = names.iter().zip(1..).map(|(name, id)| json!({"id": id, "patch": {"name": name}})).collect();
    gate.run("update", json!({"records": records})).await;
    for batch in 0..3 {
        let calls = (0..70)
            .map(|n| countersign_types::BatchCall::new(format!("{batch}-{n}"), "pay", json!({"amount": batch})))
            .collect();
        gate.agent().prepare_batch(crate::batches::plan(calls)).await.unwrap();
    }
    let export = async |query: &str| {
        gate.http(&format!("GET /api/ai/export?{query}"))
            .bearer_auth(Who::requester().token())
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };

    let lines: Vec<Value> =
        export("format=jsonl").await.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((lines.len(), &lines[210]["history"][3]["step"]), (211, &json!("confirmed")));
    let csv = export("format=csv&status=confirmed").await;
    let afters: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(|row| row.unwrap()[18].to_owned()).collect();
    assert_eq!(afters, ["'=cmd|' /c calc'!A0", "' @SUM(1)", "'9007199254740993", "a,\"b\"\nc"]);
}

#[tokio::test]
async fn with_a_hundred_thousand_past_actions_the_inbox_reads_a_page_by_index() {
    let mut gate = Setup::default().set("tools.delete", "approval = { feature = 'finance.approve' }").start().await;
    gate.stage("update", set_price(1, 20)).await;
    gate.stage("delete", json!({"id": 2})).await;
    // Triggers are off, since only they keep a row from being born ended. The copies are newer, so they come first.
    let fill = "SET LOCAL session_replication_role = replica;
        INSERT INTO ai_pending_actions SELECT (jsonb_populate_record(a, jsonb_build_object(
            'id', 'f' || lpad(to_hex(n), 31, '0'), 'generation', n, 'status', 'cancelled', 'resolved_at', now(), 'created_by_user_id', 'busy'))).*
        FROM ai_pending_actions a, generate_series(1, 100000) n WHERE tool_name = 'update';
        ANALYZE ai_pending_actions";
    Held::new(&gate.store, fill).await.release().await;

    // A backend hands in its statistics when it exits, so the services are restarted before each reading.
    let rows_read = async |gate: &mut Cluster| {
        gate.reconfigure(gate.setup.clone()).await;
        gate.stored("SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid()").await;
        let read = "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid) FROM pg_stat_user_tables t WHERE relname = 'ai_pending_actions'";
        gate.stored(read).await.parse::<u64>().unwrap()
    };
    let before = rows_read(&mut gate).await;
    let view = |user, more| Who::person(user, &["ai_assistant.view", more]);
    let mut listed = Vec::new();
    for who in [
        Who::requester(),
        view("busy", "none"),
        view("approver", "finance.approve"),
        view("auditor", "ai_assistant.audit"),
    ] {
        let (pending, past) = (
            ListFilter { status: Some(countersign_types::Status::Pending), ..Default::default() },
            ListFilter { past: Some(true), ..Default::default() },
        );
        let deep = ListFilter { page_token: Some(format!("f{:031x}", 50_000)), ..past.clone() };
        let failed = ListFilter { status: Some(countersign_types::Status::Failed), ..Default::default() };
        for filter in [pending, past, deep, failed] {
            listed.push(gate.client(who.clone()).list(filter).await.unwrap().actions.len());
        }
    }
    assert_eq!(listed, [2, 0, 0, 0, 0, 50, 50, 0, 1, 0, 0, 0, 2, 50, 50, 0]);
    let read = rows_read(&mut gate).await - before;
    assert!((200..2000).contains(&read), "16 pages read {read} rows");
}
