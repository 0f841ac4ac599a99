//! A module that answers nonsense.

use countersign_e2e::*;
use countersign_proto::v1::tool_provider_service_server::{ToolProviderService, ToolProviderServiceServer};
use countersign_proto::{CallClaims, Method, bearer_token, v1};
use countersign_types::{Code, Status};
use serde_json::json;
use tonic::{Request, Response};

const SECRET: &str = "a secret that the gate and the module share";

type Answer<T> = Result<Response<T>, tonic::Status>;

/// Goes wrong in the way that the input's `fault` names.
struct Confused;

#[tonic::async_trait]
impl ToolProviderService for Confused {
    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Answer<v1::DescribeResponse> {
        let tool =
            CallClaims::verify(bearer_token(request.metadata()).unwrap(), SECRET, Method::Describe, None).unwrap().tool;
        let schema = if tool == "schemaless" { r#"{"type": 7}"# } else { "{}" };
        Ok(Response::new(v1::DescribeResponse { input_schema_json: schema.into(), intent: 2, ..Default::default() }))
    }

    async fn preview(&self, request: Request<v1::PreviewRequest>) -> Answer<v1::PreviewResponse> {
        let has = |fault| request.get_ref().input_json.contains(fault);
        let diff = v1::FieldDiff { after_json: if has("diff") { "{" } else { "1" }.into(), ..Default::default() };
        let record = v1::RecordChange {
            record_id: "a\0".into(),
            label: "\0".into(),
            field_diff: vec![diff],
            record_version: has("versions").then(|| "1".into()),
            ..Default::default()
        };
        Ok(Response::new(v1::PreviewResponse {
            records: vec![record; if has("twins") { 2 } else { 1 }],
            side_effects_summary: Some("\0".into()),
        }))
    }

    async fn get_versions(&self, _: Request<v1::GetVersionsRequest>) -> Answer<v1::GetVersionsResponse> {
        Ok(Response::new(Default::default()))
    }

    async fn execute(&self, request: Request<v1::ExecuteRequest>) -> Answer<v1::Receipt> {
        if request.get_ref().input_json.contains("crash") {
            return Err(tonic::Status::internal("\0"));
        }
        let event = |subject: &str, payload_json: String| v1::DomainEvent { subject: subject.into(), payload_json };
        let events = vec![
            event("ai.action.confirmed", "{}".into()),
            event("odd.thing", json!({"tenantId": "globex", "huge": "x".repeat(2 << 20)}).to_string()),
            event("odd.list", "[]".into()),
        ];
        let written = vec![v1::RecordVersion { record_id: "a\0".into(), version: Some("\0".into()) }];
        Ok(Response::new(v1::Receipt { output_json: "not JSON \0".into(), written, events, ..Default::default() }))
    }

    async fn run_read(&self, _: Request<v1::RunReadRequest>) -> Answer<v1::RunReadResponse> {
        Ok(Response::new(v1::RunReadResponse { output_json: "{".into() }))
    }

    async fn settle(&self, _: Request<v1::SettleRequest>) -> Answer<v1::Receipt> {
        Err(tonic::Status::unimplemented("it keeps no receipts"))
    }
}

#[tokio::test]
async fn nonsense_is_refused_before_approval_and_never_leaves_an_action_stuck_after() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let setup = Setup::default()
        .variable("ODD_URL", &format!("http://{}", listener.local_addr().unwrap()))
        .variable("ODD_SECRET", SECRET);
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(
        ToolProviderServiceServer::new(Confused),
        tonic::transport::server::TcpIncoming::from(listener),
    ));
    let setup = setup.toml("[providers.odd]\nkind = 'grpc'\nurl_env = 'ODD_URL'\nsecret_env = 'ODD_SECRET'");
    let tools = [("schemaless", "write"), ("odd", "write"), ("peek", "read")];
    let gate = tools
        .iter()
        .fold(setup, |setup, (name, tier)| setup.tool(name, &format!("provider = 'odd'\ntier = '{tier}'")))
        .start()
        .await;

    for (tool, fault) in [("schemaless", ""), ("odd", "diff"), ("odd", "twins")] {
        refused(gate.agent().prepare(request(tool, json!({"fault": fault}))).await, Code::ProviderError);
    }
    refused(gate.agent().read("peek", json!({})).await, Code::ProviderError);
    refused(gate.person().confirm(gate.stage("odd", json!({"fault": "versions"})).await.id).await, Code::ProviderError);
    assert!(gate.run("odd", json!({"fault": "crash"})).await.failure().unwrap().is(Code::OutcomeUnknown));

    let ran = gate.run("odd", json!({})).await;
    assert_eq!((ran.status, &ran.execution_result.unwrap().output), (Status::Confirmed, &json!(r"not JSON \u0000")));
    assert_eq!(gate.subjects().await, ["ai.action.confirmed", "ai.action.failed"]);
    let payload = gate.published("COUNTERSIGN_DOMAIN_EVENTS").await.remove(0).payload;
    assert_eq!((&payload["tenantId"], &payload["truncatedFields"]), (&json!("acme"), &json!(["huge"])));
    eventually("the history says what was dropped", || async {
        gate.steps(ran.id).await.contains(&"event_dropped".into())
    })
    .await;
}
