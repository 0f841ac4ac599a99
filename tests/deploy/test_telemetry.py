import json
import re

from compose_file import ROOT
from receiver import attributes
from stack import GATE_PORTS, wait_for

EXECUTION, PREPARE = "/countersign.v1.ExecutionService", "/countersign.v1.PrepareService"


def test_one_trace_runs_from_the_gateway_to_the_subscriber_and_links_to_its_prepare(callers, receiver):
    action = callers.create_table()

    def span(service, matches):
        return wait_for(lambda: [span for of, span in receiver.spans() if of == service and matches(span)])[0]

    provider = span("countersign-execution", lambda span: attributes(span).get("action_id") == action)
    confirm = span("countersign-execution", lambda span: span.span_id == provider.parent_span_id)
    gateway = span("countersign-gateway", lambda span: span.span_id == confirm.parent_span_id)
    subscriber = span("subscriber", lambda span: span.parent_span_id == confirm.span_id)
    trace = [gateway, confirm, provider, subscriber]
    names = ["POST /api/ai/actions/{id}/confirm", f"{EXECUTION}/Confirm", "provider", "count"]
    assert [span.name for span in trace] == names
    assert len({span.trace_id for span in trace}) == 1

    (link,) = confirm.links
    prepare = span("countersign-prepare", lambda span: (span.trace_id, span.span_id) == (link.trace_id, link.span_id))
    assert prepare.name == f"{PREPARE}/Prepare"


def test_metrics_arrive_under_the_names_that_the_alerts_and_the_docs_use(stack, callers, receiver):
    stale = callers.stage("catalog.update_products", {"id": 3, "patch": {"stock": 1}})
    stack.sql("UPDATE products SET stock = 2 WHERE id = 3", database="shop")
    assert callers.send("person", "POST", f"/actions/{stale}/confirm").status_code == 412
    # An action whose replica died just after it had called a provider that keeps no receipts.
    in_doubt = callers.stage_product()
    stack.sql(
        """UPDATE ai_pending_actions SET status = 'executing', resolved_by_user_id = 'you', attempts = 1,
           lease_expires_at = now(), deadline_at = now() + interval '1 hour' WHERE id = %s""",
        [in_doubt],
    )
    callers.create_table()
    shed_a_request(stack, callers)

    documents = (ROOT / "deploy/prometheus/alerts.yml").read_text() + (ROOT / "docs/observability.md").read_text()
    names = set(re.findall(r"(?<=[`( ])countersign_[a-z_]+", documents))
    wait_for(lambda: {name for name, _ in receiver.series()} == names)
    for series in [
        ("countersign_actions_ended_total", {"status": "failed", "code": "outcome_unknown"}),
        ("countersign_actions_ended_total", {"status": "confirmed", "code": ""}),
        ("countersign_records_stale_total", {"found_at": "recheck"}),
        ("countersign_decision_duration_seconds_bucket", {"decision": "approved"}),
    ]:
        wait_for(lambda series=series: series in receiver.series())


def shed_a_request(stack, callers):
    file = stack.folder / "etc/countersign/countersign.toml"
    config = file.read_text()
    stack.stop("gateway")
    file.write_text(config + "[limits]\nconcurrent_waits = 0\n")
    stack.start("gateway")
    file.write_text(config)
    assert callers.send("person", "GET", "/changes").status_code == 503
    stack.stop("gateway")
    stack.start("gateway")


def test_logs_are_json_and_neither_they_nor_spans_hold_a_token_or_input(stack, callers, receiver):
    private = "a-private-value"
    for tool, tool_input in [
        ("catalog.create_products", {"values": {"name": private, "price": "1"}}),
        ("workspace.create_table", {"name": private}),
    ]:
        action = callers.stage(tool, tool_input)
        callers.decide(action, "confirm")
    breaks_a_check = {"values": {"name": private, "price": "-1"}}
    for tool_input in [breaks_a_check, {"values": {"name": "x", "price": private}}, {private: 1}]:
        body = {"toolName": "catalog.create_products", "input": tool_input, "writeGate": "per-write"}
        assert callers.send("catalog", "POST", "/actions", body).is_client_error
    forged = callers.tokens["person"] + "A"
    assert callers.http.get("/actions", headers={"authorization": f"Bearer {forged}"}).status_code == 401
    wait_for(lambda: any(attributes(span).get("action_id") == action for _, span in receiver.spans()))

    logs = [stack.log(name) for name in GATE_PORTS]
    for log in logs:
        lines = [json.loads(line) for line in log.splitlines()]
        assert any(line["message"] == "listening" for line in lines)
        assert all({"timestamp", "level", "target"} <= line.keys() for line in lines)
    told = "".join(logs).encode() + b"".join(body for _, body in receiver.received)
    secrets = [value for name, value in stack.variables.items() if not name.endswith("_URL")]
    for secret in [private, *callers.tokens.values(), *secrets]:
        assert secret.encode() not in told
