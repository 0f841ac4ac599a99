//! Bad input gets its code, and leaves nothing stored.

use countersign_e2e::*;
use countersign_proto::{from_status, lazy_channel, v1};
use countersign_types::{BatchCall, BatchRequest, Code, JsonText, PrepareRequest, WriteGate};
use serde_json::{Value, json};

fn details(json: &str) -> PrepareRequest {
    request("update", JsonText(format!(r#"{{"id": 1, "patch": {{"details": {json}}}}}"#)))
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn repricing(count: i64) -> PrepareRequest {
    request("update", json!({"records": (1..=count).map(|id| set_price(id, 20)).collect::<Value>()}))
}

#[tokio::test]
async fn each_kind_of_bad_input_is_refused_with_its_code_and_its_field() {
    let gate = Setup::default()
        .sql("UPDATE products SET details = to_jsonb(repeat('x', 9 << 20)) WHERE id = 9;")
        .start()
        .await;
    let agent = gate.agent();
    let update = |input: Value| request("update", input);
    let mut no_conversation = update(set_price(1, 20));
    no_conversation.call_id = Some("1".into());

    for (call, code, field, cause) in [
        (details(r#"{"a": 1, "a": 2}"#), Code::InvalidInput, "/patch/details/a", "twice"),
        (details(r#""a\u0000""#), Code::InvalidInput, "/patch/details", "NUL"),
        (details(r#"["\ud800"]"#), Code::InvalidInput, "/patch/details/0", "surrogate"),
        (details("0.12345678901234567890"), Code::InvalidInput, "/patch/details", "send it as a string"),
        (details("{"), Code::InvalidInput, "", "not valid JSON"),
        (details(&nested(63)), Code::LimitExceeded, "/patch/details/0", "input_depth"),
        (details(&format!("\"{}\"", "x".repeat(1 << 20))), Code::LimitExceeded, "", "input_bytes"),
        (details(&format!("\"{}\"", "x".repeat(33 << 20))), Code::LimitExceeded, "", "limit"),
        (update(json!({"id": 9, "patch": {"details": 1}})), Code::LimitExceeded, "", "preview_bytes"),
        (repricing(1001), Code::LimitExceeded, "", "limits.records"),
        (update(json!([])), Code::InvalidInput, "", "object"),
        (update(json!({"id": 1})), Code::InvalidInput, "", "either id and patch, or records"),
        (
            update(json!({"id": 1, "patch": {"tenant_id": "globex"}})),
            Code::InvalidInput,
            "/patch/tenant_id",
            "no such field",
        ),
        (update(json!({"id": 1, "patch": {"name": null}})), Code::InvalidInput, "/patch/name", "string"),
        (
            update(json!({"records": [set_price(1, 2), set_price(2, 1 << 40), set_price(3, 2)]})),
            Code::InvalidInput,
            "/records/1/patch/price",
            "overflow",
        ),
        (
            update(json!({"records": [set_price(1, 2), set_price(1, 3)]})),
            Code::OverlappingRecords,
            "/records/1",
            "twice",
        ),
        (update(set_price(4242, 20)), Code::RecordNotFound, "/id", "4242"),
        (update(set_price(5000, 20)), Code::RecordNotFound, "/id", "5000"),
        (update(json!({"id": 1, "patch": {"price": "10.001"}})), Code::NoChange, "", "already"),
        (request("undeclared", json!({})), Code::ToolNotWhitelisted, "", "undeclared"),
        (request("find", json!({})), Code::NotAWrite, "", "Read"),
        (no_conversation, Code::InvalidRequest, "", "conversationId"),
        (update(set_price(1, 20)).call("a\0", "1"), Code::InvalidRequest, "", "NUL"),
    ] {
        let error = refused(agent.prepare(call).await, code);
        assert!(
            error.field.as_deref().unwrap_or_default().starts_with(field) && error.message.contains(cause),
            "{error:?}"
        );
    }
    let calls = (1..=101).map(|n| call(&n.to_string(), n)).collect();
    refused(agent.prepare_batch(BatchRequest::new("chat", calls, WriteGate::PerWrite)).await, Code::LimitExceeded);
    let plan = |second| BatchRequest::new("chat", vec![call("a", 1), second], WriteGate::PlanReviewed).title("plan");
    let payment = || BatchCall::new("b", "pay", json!({}));
    let unreadable = payment().bind("/$serde_json::private::RawValue", "a", "/recordId");
    refused(agent.prepare_batch(plan(unreadable)).await, Code::InvalidInput);
    let overbound = (0..1001).fold(payment(), |call, n| call.bind(&format!("/{n}"), "a", "/recordId"));
    refused(agent.prepare_batch(plan(overbound)).await, Code::LimitExceeded);
    refused(agent.read("update", set_price(1, 20)).await, Code::ApprovalRequired);

    let rows = "SELECT (SELECT count(*) FROM ai_pending_actions) + (SELECT count(*) FROM ai_action_history) + (SELECT count(*) FROM ai_action_calls)";
    assert_eq!((gate.stored(rows).await, gate.writes().await), ("0".into(), vec![]));
}

#[tokio::test]
async fn input_just_inside_each_limit_runs() {
    let gate = Cluster::start().await;
    for call in [details(&nested(62)), details(&format!("\"{}\"", "x".repeat((1 << 20) - 35))), repricing(1000)] {
        let id = gate.agent().prepare(call).await.unwrap().pending_action.id;
        assert!(gate.person().confirm(id).await.unwrap().ok);
    }
    assert_eq!(gate.writes().await.len(), 1002);
}

#[tokio::test]
async fn too_many_pending_actions_are_refused_until_one_is_decided() {
    let gate = Setup::default().toml("[limits]\npending_actions = 2").start().await;
    let first = gate.stage("update", set_price(1, 20)).await;
    gate.stage("update", set_price(2, 20)).await;
    refused(gate.agent().prepare(request("update", set_price(3, 20)).call("chat", "3")).await, Code::TooManyPending);
    assert_eq!(gate.stage("update", set_price(1, 20)).await.id, first.id);

    gate.person().cancel(first.id, None).await.unwrap();
    assert!(!gate.agent().prepare(request("update", set_price(3, 20)).call("chat", "3")).await.unwrap().collapsed);
}

#[tokio::test]
async fn a_reason_is_kept_whole_or_refused() {
    let gate = Cluster::start().await;
    let id = gate.stage("update", json!({"id": 1, "patch": {"name": "crab 🦀"}})).await.id;
    refused(gate.person().cancel(id, Some("a\0")).await, Code::InvalidRequest);
    refused(gate.person().cancel(id, Some(&"🦀".repeat(501))).await, Code::InvalidRequest);
    let (status, body) =
        gate.api(&Who::requester(), &format!("POST /api/ai/actions/{id}/cancel"), r#"{"reason": "\ud800"}"#).await;
    assert_eq!((status, &body["code"]), (400, &json!("invalid_request")));

    let reason = "🦀".repeat(500);
    let outcome = gate.person().cancel(id, Some(&reason)).await.unwrap();
    assert!(outcome.model_message.contains(&reason));
    assert_eq!(outcome.pending_action.field_diff[0].after, "crab 🦀");
    assert_eq!(gate.events().await[0].payload["reason"], reason);
}

/// A confirm from a client that thinks it can send input along.
#[derive(prost::Message)]
struct ConfirmWithInput {
    #[prost(string, tag = 1)]
    action_id: String,
    #[prost(string, tag = 15)]
    input_json: String,
}

pub async fn raw_call(
    gate: &Cluster,
    token: Option<String>,
    path: &str,
    message: impl prost::Message + 'static,
) -> countersign_types::Result<()> {
    let mut grpc = tonic::client::Grpc::new(lazy_channel(&gate.gateway.url).unwrap());
    let mut request = tonic::Request::new(message);
    if let Some(token) = token {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    grpc.ready().await.unwrap();
    let answer = grpc
        .unary(request, format!("/countersign.v1.{path}").parse().unwrap(), tonic_prost::ProstCodec::<_, ()>::default())
        .await;
    answer.map(drop).map_err(|status| from_status(&status))
}

#[tokio::test]
async fn a_decision_that_is_missing_zero_or_carries_input_writes_nothing() {
    let gate = Cluster::start().await;
    let action_id = gate.stage("update", set_price(1, 100)).await.id.to_string();
    let batch_id = gate
        .agent()
        .prepare_batch(BatchRequest::new("chat", vec![call("a", 2)], WriteGate::PerWrite))
        .await
        .unwrap()
        .batch
        .id
        .to_string();
    let person = || Some(Who::requester().token());

    let with_input = ConfirmWithInput { action_id: action_id.clone(), input_json: set_price(1, 999).to_string() };
    refused(raw_call(&gate, person(), "ExecutionService/Confirm", with_input).await, Code::InvalidRequest);
    let no_records =
        v1::ConfirmRequest { action_id: action_id.clone(), only: Some(Default::default()), wait_seconds: None };
    refused(raw_call(&gate, person(), "ExecutionService/Confirm", no_records).await, Code::InvalidRequest);
    refused(raw_call(&gate, person(), "ExecutionService/Confirm", ()).await, Code::PendingActionNotFound);
    let no_calls = v1::ConfirmBatchRequest { batch_id: batch_id.clone(), ..Default::default() };
    refused(raw_call(&gate, person(), "ExecutionService/ConfirmBatch", no_calls).await, Code::InvalidRequest);
    let no_gate = v1::PrepareRequest {
        tool_name: "update".into(),
        input_json: set_price(3, 20).to_string(),
        ..Default::default()
    };
    refused(
        raw_call(&gate, Some(Who::agent().token()), "PrepareService/Prepare", no_gate).await,
        Code::WriteGateRequired,
    );

    let of_action = [
        r#"{"input": {"price": 999}}"#,
        r#"{"recordIds": null}"#,
        r#"{"recordIds": []}"#,
        r#"{"approved": "false"}"#,
        "null",
        "false",
        "[]",
    ];
    let of_batch =
        ["", "{}", r#"{"approvedCallIds": null}"#, r#"{"approvedCallIds": "false"}"#, r#"{"approvedCallIds": []}"#];
    for (route, bodies) in [
        (format!("POST /api/ai/actions/{action_id}/confirm"), &of_action[..]),
        (format!("POST /api/ai/batches/{batch_id}/confirm"), &of_batch),
    ] {
        for body in bodies {
            assert_eq!(gate.api(&Who::requester(), &route, body).await.0, 400, "{body}");
        }
    }
    let misplaced = format!("POST /api/ai/actions/{action_id}/confirm?recordIds=1");
    assert_eq!(gate.api(&Who::requester(), &misplaced, "").await.0, 400);
    assert_eq!((gate.action_count().await, gate.writes().await), (2, vec![]));
}

#[tokio::test]
async fn an_unknown_field_is_refused_at_any_depth() {
    let gate = Cluster::start().await;
    let id = crate::runtime::claimed(&gate, json!({"amount": 1})).await;
    let pay =
        |record| json!({"toolName": "pay", "input": {}, "writeGate": "per-write", "preview": {"records": [record]}});
    for (route, body, field) in [
        (String::new(), pay(json!({"recordId": "1", "recordVerson": "7"})), "records.0.recordVerson"),
        (String::new(), pay(json!({"recordId": "1", "fieldDiff": [{"field": "a", "afetr": 1}]})), "fieldDiff.0.afetr"),
        (
            format!("/{id}/claim"),
            json!({"claimId": "c", "versions": [{"recordId": "1", "verison": "7"}]}),
            "versions.0.verison",
        ),
        (
            format!("/{id}/report"),
            json!({"claimId": "claim", "error": {"code": "x", "message": "", "retry": true}}),
            "retry",
        ),
    ] {
        let (status, answer) = gate.api(&Who::agent(), &format!("POST /api/ai/actions{route}"), body).await;
        assert!(status == 400 && answer["error"].as_str().unwrap().contains(field), "{answer}");
    }
}
