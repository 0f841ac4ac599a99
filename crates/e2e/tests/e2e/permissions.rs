//! Who may do what: every RPC and every route against every kind of caller.

use std::collections::BTreeSet;

use countersign_e2e::*;
use countersign_types::{BatchRequest, Code, Report, WriteGate};
use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::{Value, json};

use crate::bad_input::raw_call;

const GOLDEN: &str = include_str!("../../fixtures/permissions.txt");

fn callers() -> [Option<Who>; 8] {
    let everything = ["*"];
    [
        None,
        Some(Who::agent().with("features", json!(everything))),
        Some(Who::requester()),
        Some(Who::person("colleague", &["ai_assistant.view"])),
        Some(Who::person("auditor", &["ai_assistant.view", "ai_assistant.audit"])),
        Some(Who::person("requester", &everything).with("tenant", "globex")),
        Some(Who::agent().with("tenant", "globex").with("features", json!(everything))),
        Some(Who::worker().with("features", json!(everything))),
    ]
}

/// A request that would succeed for the right caller, on an action or a batch of its own.
struct Attempt {
    id: String,
    message: Value,
    body: Value,
}

async fn attempt(gate: &Cluster, rpc: &str, product: i64) -> Attempt {
    let input = set_price(product, 30);
    let id = match rpc {
        "Confirm" | "Cancel" | "Get" | "History" | "Wait" | "Revise" | "Refresh" | "ChangeSelection"
        | "ListDomainEvents" => gate.stage("update", set_price(product, 20)).await.id.to_string(),
        "Undo" => gate.run("update", set_price(product, 20)).await.id.to_string(),
        "Claim" | "Renew" | "Report" => crate::runtime::claimed(gate, json!({"amount": product})).await.to_string(),
        "RecordFinding" => {
            let id = crate::runtime::claimed(gate, json!({"amount": product})).await;
            gate.agent().report(id, "claim", Report::Error(Code::OutcomeUnknown.failure("no answer"))).await.unwrap();
            id.to_string()
        }
        "ConfirmBatch" | "CancelBatch" | "GetBatch" | "WaitBatch" | "ChangeBatchSelection" => {
            let request = BatchRequest::new(product.to_string(), vec![call("a", product)], WriteGate::PerWrite);
            gate.agent().prepare_batch(request).await.unwrap().batch.id.to_string()
        }
        "Read" => "find".into(),
        _ => "assistant".into(),
    };
    let same = |body: Value| (body.clone(), body);
    let (mut message, body) = match rpc {
        "Read" => (json!({"toolName": "find", "inputJson": "{}"}), json!({"input": {}})),
        "Prepare" => (
            json!({"toolName": "pay", "inputJson": input.to_string(), "writeGate": 1}),
            json!({"toolName": "pay", "input": input, "writeGate": "per-write"}),
        ),
        "PrepareBatch" => (
            json!({"conversationId": product.to_string(), "writeGate": 1, "calls": [{"callId": "a", "toolName": "pay", "inputJson": "{}"}]}),
            json!({"conversationId": product.to_string(), "writeGate": "per-write", "calls": [{"callId": "a", "toolName": "pay", "input": {}}]}),
        ),
        "Revise" => (json!({"inputJson": input.to_string()}), json!({"input": input})),
        "ConfirmBatch" => same(json!({"approvedCallIds": ["a"]})),
        "Claim" | "Renew" => same(json!({"claimId": "claim"})),
        "Report" => (json!({"claimId": "claim", "outputJson": "1"}), json!({"claimId": "claim", "output": 1})),
        "RecordFinding" => same(json!({"written": true})),
        "SetPolicy" => (json!({"mutationPolicy": 3}), json!({"mutationPolicy": "confirm-required"})),
        "PrepareWithMetadata" => {
            (json!({"request": {"toolName": "pay", "inputJson": "{}", "writeGate": 1}}), json!({}))
        }
        "PrepareBatchWithMetadata" => {
            let calls = json!([{"callId": "a", "toolName": "pay", "inputJson": "{}"}]);
            (json!({"request": {"conversationId": product.to_string(), "writeGate": 1, "calls": calls}}), json!({}))
        }
        "FindCall" => same(json!({"conversationId": "chat", "callId": "a"})),
        "Wait" | "WaitBatch" | "WaitForClaimable" => (json!({"waitSeconds": 0}), json!({})),
        _ => same(json!({})),
    };
    for field in ["actionId", "batchId", "agentId"] {
        message[field] = json!(id);
    }
    Attempt { id, message, body }
}

fn short(code: &str) -> &str {
    match code {
        "unauthenticated" => "401",
        "forbidden" => "403",
        "pending_action_not_found" => "404",
        other => other,
    }
}

#[tokio::test]
async fn every_rpc_and_route_answers_each_caller_as_the_golden_table_says() {
    let gate = Cluster::start().await;
    let pool = DescriptorPool::decode(countersign_proto::DESCRIPTORS).unwrap();
    // The gate calls ToolProviderService, and doesn't serve it.
    let served = pool.services().filter(|service| service.name() != "ToolProviderService");
    // The gateway passes no call on to the internal one.
    let served = served.filter(|service| service.package_name() == "countersign.v1");
    let internal = gate.http("POST /countersign.internal.v1.GatewayService/OpenSession").send().await.unwrap();
    assert_eq!(internal.status(), 404);
    let methods: Vec<_> = served.flat_map(|service| service.methods().collect::<Vec<_>>()).collect();
    let (mut seen_rpcs, mut seen_routes, mut product) = (BTreeSet::new(), BTreeSet::new(), 0);

    for line in GOLDEN.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let columns: Vec<_> = line.split('|').map(str::trim).collect();
        let (rpc, route, expected) = (columns[0], columns[1], &columns[2..]);
        let (mut over_grpc, mut over_http) = (Vec::new(), Vec::new());
        for who in callers() {
            let token = who.map(|who| who.token());
            if let Some(method) = methods.iter().find(|method| method.name() == rpc) {
                product += 1;
                let lenient = prost_reflect::DeserializeOptions::new().deny_unknown_fields(false);
                let message = DynamicMessage::deserialize_with_options(
                    method.input(),
                    attempt(&gate, rpc, product).await.message,
                    &lenient,
                )
                .unwrap();
                let answer =
                    raw_call(&gate, token.clone(), &format!("{}/{rpc}", method.parent_service().name()), message).await;
                over_grpc
                    .push(answer.map_or_else(|error| short(&error.code.to_string()).to_owned(), |()| "yes".into()));
                seen_rpcs.insert(rpc);
            }
            if !route.is_empty() {
                product += 1;
                let Attempt { id, body, .. } = attempt(&gate, rpc, product).await;
                let query = if route.ends_with("wait") || route.ends_with("claimable") {
                    "?waitSeconds=0"
                } else if route.ends_with("export") {
                    "?format=csv"
                } else {
                    ""
                };
                let request = gate.http(&(route.replace("{id}", &id).replace("{name}", &id) + query));
                let request = if route.starts_with("POST") { request.json(&body) } else { request };
                let response =
                    token.into_iter().fold(request, |request, token| request.bearer_auth(token)).send().await.unwrap();
                let refusal =
                    if response.status().is_success() { None } else { Some(response.json::<Value>().await.unwrap()) };
                over_http.push(refusal.map_or("yes".into(), |body| short(body["code"].as_str().unwrap()).to_owned()));
                seen_routes.insert(route.to_owned());
            }
        }
        for answers in [over_grpc, over_http].iter().filter(|answers| !answers.is_empty()) {
            assert_eq!(answers, expected, "{rpc} {route}");
        }
    }

    assert_eq!(seen_rpcs, methods.iter().map(|method| method.name()).collect(), "each RPC needs a row");
    let document: Value = gate.http("GET /openapi.json").send().await.unwrap().json().await.unwrap();
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(document.pointer(reference).is_some(), "the document lacks {reference}");
    }
    let paths = document["paths"].as_object().unwrap().iter();
    let routes = paths.flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(seen_routes, routes.collect(), "each route needs a row");
}

#[tokio::test]
async fn a_list_and_a_search_hold_exactly_what_get_would_show() {
    let rule = "approval = { feature = 'finance.approve' }";
    let gate = Setup::default()
        .set("tools.delete", rule)
        .toml("[agents.other]\nmutation_policy = 'confirm-required'\ntools = ['pay']")
        .start()
        .await;
    let agents = [
        Who::agent(),
        Who::agent().with("org", "north"),
        Who::agent().with("sub", "colleague"),
        Who::agent().with("agent", "other"),
        Who::agent().with("tenant", "globex"),
    ];
    let mut ids = vec![gate.stage("delete", json!({"id": 1})).await.id];
    for who in &agents {
        ids.push(gate.client(who.clone()).prepare(request("pay", json!({}))).await.unwrap().pending_action.id);
    }
    let auditor = Who::person("auditor", &["ai_assistant.audit"]);
    let people = [
        Who::requester(),
        Who::requester().with("org", "north"),
        Who::person("approver", &["ai_assistant.view", "finance.*"]),
        auditor.clone(),
        auditor.with("org", "north"),
    ];

    let mut seen = Vec::new();
    for who in agents.into_iter().chain(people) {
        let client = gate.client(who);
        let listed = client.list(Default::default()).await.unwrap().actions;
        let found = client.search(Default::default()).await.unwrap();
        assert_eq!((&found.actions, found.total as usize), (&listed, listed.len()));
        let mut row = String::new();
        for id in &ids {
            let is_visible = client.get(*id).await.is_ok();
            assert_eq!(listed.iter().any(|action| action.id == *id), is_visible);
            row.push(if is_visible { 'x' } else { '.' });
        }
        seen.push(row);
    }
    assert_eq!(
        seen,
        ["xx....", "..x...", "...x..", "....x.", ".....x", "xxx.x.", "..x...", "x.....", "xxxxx.", "..x..."]
    );
}
