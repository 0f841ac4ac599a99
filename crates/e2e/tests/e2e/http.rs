//! The HTTP API's shapes, and its live stream.

use countersign_e2e::*;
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

    let doomed = gate.stage("update", set_price(2, UNLUCKY)).await.id;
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
async fn a_request_that_names_another_person_than_its_credentials_does_nothing() {
    let gate = Cluster::start().await;
    let id = gate.stage("update", set_price(1, 20)).await.id;
    for (shown, status) in [
        ("tenantId=acme&userId=colleague", 409),
        ("tenantId=globex&userId=requester", 409),
        ("tenantId=acme&userId=requester&organizationId=north", 409),
        ("tenantId=acme&userId=requester", 200),
    ] {
        assert!(gate.writes().await.is_empty());
        let confirm = gate.http(&format!("POST /api/ai/actions/{id}/confirm")).bearer_auth(Who::requester().token());
        assert_eq!(confirm.header("Countersign-Person", shown).send().await.unwrap().status(), status, "{shown}");
    }
}
