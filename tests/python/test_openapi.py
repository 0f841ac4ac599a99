"""The gateway never answers 500, or anything that its OpenAPI document doesn't describe."""

from contextlib import closing
from uuid import uuid4

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES_PER_OPERATION = 20
ACTION, BATCH, POLICY = "/api/ai/actions/{id}", "/api/ai/batches/{id}", "/api/ai/agents/{id}/mutation-policy"


def first_event_only(response, **_):
    """An event stream never ends by itself."""
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        with closing(response):
            lines = response.iter_lines(chunk_size=1)
            response._content = b"\n".join(iter(lambda: next(lines), b"")) + b"\n\n"


class Api:
    """Sends cases as one tenant's agent or person, and checks every answer."""

    def __init__(self, gate, schema, session):
        tenant = str(uuid4())
        self.schema, self.session, self.succeeded = schema, session, set()
        self.tokens = {
            "agent": gate.token("agent", tenant=tenant, agent="assistant"),
            "person": gate.token("person", tenant=tenant),
        }

    def send(self, caller, case):
        if any(parameter.name == "waitSeconds" for parameter in case.operation.query):
            query = case.query or {}
            # A wait that the gate would refuse stays as it is.
            if str(query.get("waitSeconds") or 0).strip("[]'+").isdigit():
                case.query = {**query, "waitSeconds": 0}
        response = case.call(session=self.session, headers={"Authorization": f"Bearer {self.tokens[caller]}"})
        case.validate_response(response, checks=CHECKS)
        if response.status_code < 300:
            self.succeeded.add(case.operation.label)
        return response

    def ok(self, caller, method, path, body=None, query=None, **path_parameters):
        content = {} if body is None else {"body": body, "media_type": "application/json"}
        case = self.schema[path][method].Case(path_parameters=path_parameters, query=query, **content)
        response = self.send(caller, case)
        assert response.status_code < 300, response.text
        return response.json() if response.headers.get("content-type") == ["application/json"] else None

    def stage(self, tool, input, **more):
        body = {"toolName": tool, "input": input, "writeGate": "per-write", **more}
        return self.ok("agent", "POST", "/api/ai/actions", body)["pendingAction"]["id"]

    def stage_batch(self):
        calls = [{"callId": name, "toolName": "catalog.create", "input": {"values": {"name": name}}} for name in "ab"]
        body = {"calls": calls, "writeGate": "per-write", "conversationId": str(uuid4())}
        return self.ok("agent", "POST", "/api/ai/batches", body)["batch"]["id"]

    def stage_refund(self):
        record = {"recordId": "A", "fieldDiff": [{"field": "paid", "before": 9, "after": 0}]}
        return self.stage("billing.refund", {"order": str(uuid4())}, preview={"records": [record]})

    def ended(self, action):
        return self.session.get(
            f"{self.schema.get_base_url().rstrip('/')}/api/ai/actions/{action}/wait",
            headers={"Authorization": f"Bearer {self.tokens['agent']}"},
        ).json()


@pytest.fixture(scope="module")
def hasty_gate(start_gate, shop):
    # A batch's confirm has no `waitSeconds`.
    return start_gate(shop["config"] + "[timing]\nconfirm_wait_seconds = 0", sql=shop["sql"])


@pytest.fixture(scope="module")
def schema(hasty_gate):
    return schemathesis.openapi.from_url(f"{hasty_gate.url}/openapi.json")


@pytest.fixture
def api(hasty_gate, schema):
    with requests.Session() as session:
        session.hooks["response"].append(first_event_only)
        yield Api(hasty_gate, schema, session)


def operations(schema):
    return [result.ok() for result in schema.get_all_operations()]


def test_every_operation_has_a_success_that_fits_the_document(api):
    created = api.stage("catalog.create", {"values": {"name": "Kettle"}})
    api.ok("person", "POST", f"{ACTION}/confirm", id=created)
    product = api.ended(created)["mutationResult"]["recordId"]

    update = api.stage("catalog.update", {"id": product, "patch": {"price": "12"}})
    revision = {"input": {"id": product, "patch": {"price": "11"}}}
    update = api.ok("person", "POST", f"{ACTION}/revise", revision, id=update)["pendingAction"]["id"]
    update = api.ok("person", "POST", f"{ACTION}/refresh", id=update)["pendingAction"]["id"]
    api.ok("person", "POST", f"{ACTION}/selection", {"leaveOut": [product]}, id=update)
    api.ok("person", "POST", f"{ACTION}/confirm", {"recordIds": [product]}, id=update)
    assert api.ended(update)["ok"]
    api.ok("person", "GET", f"{ACTION}/events", id=update)
    undo = api.ok("person", "POST", f"{ACTION}/undo", id=update)["pendingAction"]["id"]
    api.ok("person", "POST", f"{ACTION}/cancel", {"reason": "It was right."}, id=undo)

    actions = [created, update, undo]
    errors = [{"error": {"code": code, "message": "Too late."}} for code in ["closed", "outcome_unknown"]]
    for report in [{"output": None}, {"output": [2**63]}, *errors]:
        actions.append(refund := api.stage_refund())
        api.ok("person", "POST", f"{ACTION}/confirm", id=refund)
        api.ok("agent", "GET", "/api/ai/claimable", query={"tools": "billing.refund"})
        while not api.ok("agent", "POST", f"{ACTION}/claim", {"claimId": "c"}, id=refund)["granted"]:
            api.ok("agent", "GET", f"{ACTION}/wait", query={"untilClaimable": "true"}, id=refund)
        api.ok("agent", "POST", f"{ACTION}/renew", {"claimId": "c"}, id=refund)
        api.ok("agent", "POST", f"{ACTION}/report", {"claimId": "c", **report}, id=refund)
    api.ok("person", "POST", f"{ACTION}/finding", {"written": False, "note": "No such refund."}, id=refund)
    for action in actions:
        for route in ["", "/wait", "/history"]:
            api.ok("person", "GET", ACTION + route, id=action)

    for decision, body in [("confirm", {"approvedCallIds": ["a"]}), ("cancel", {})]:
        batch = api.stage_batch()
        api.ok("person", "POST", f"{BATCH}/selection", {"leaveOut": ["b"]}, id=batch)
        api.ok("person", "POST", f"{BATCH}/{decision}", body, id=batch)
        api.ok("agent", "GET", BATCH, id=batch)
        api.ok("agent", "GET", f"{BATCH}/wait", id=batch)

    api.ok("agent", "GET", "/api/ai/requester")
    api.ok("agent", "GET", "/api/ai/tools")
    api.ok("agent", "POST", "/api/ai/tools/{name}/read", {"input": {}}, name="catalog.find")
    api.ok("person", "POST", POLICY, {"mutationPolicy": "read-only", "notes": "Stocktaking."}, id="assistant")
    for route in ["actions", "search", "agents", "me", "changes", "events"]:
        api.ok("person", "GET", f"/api/ai/{route}")
    for method in ["GET", "DELETE"]:
        api.ok("person", method, POLICY, id="assistant")
    api.ok("person", "GET", f"{POLICY}/history", id="assistant")
    for file_format in ["csv", "jsonl"]:
        api.ok("person", "GET", "/api/ai/export", query={"format": file_format})

    assert api.succeeded == {operation.label for operation in operations(api.schema)}


def real_path_parameters(api, path):
    if path.startswith(ACTION):
        approved = api.stage_refund()
        api.ok("person", "POST", f"{ACTION}/confirm", id=approved)
        created = api.stage("catalog.create", {"values": {"name": str(uuid4())}})
        return [{"id": action} for action in [api.stage_refund(), approved, created]]
    if path.startswith(BATCH):
        return [{"id": api.stage_batch()}]
    if path.startswith(POLICY):
        return [{"id": "assistant"}]
    return [{"name": "catalog.find"}, {"name": "catalog.update"}] if "{name}" in path else []


def name_a_real_tool(body, tool):
    """Without one, no generated input gets as far as validation and the preview."""
    calls = body.get("calls") if isinstance(body, dict) else None
    for call in calls if isinstance(calls, list) else [body]:
        if isinstance(call, dict) and isinstance(call.get("toolName"), str):
            call["toolName"] = tool


def fuzz(api, caller, operation):
    real = real_path_parameters(api, operation.path)
    has_input = operation.body or operation.query or operation.path_parameters
    modes = list(GenerationMode) if has_input else [GenerationMode.POSITIVE]

    @seed(1)
    @settings(
        max_examples=EXAMPLES_PER_OPERATION,
        # Requests change the gate, so a failing one can't be shrunk by sending it again.
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        case=st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]),
        path_parameters=st.sampled_from([*real, *real, None]),
        tool=st.sampled_from(["billing.refund", "catalog.create", None]),
    )
    def check(case, path_parameters, tool):
        if path_parameters:
            case.path_parameters = dict(path_parameters)
        if tool:
            name_a_real_tool(case.body, tool)
        api.send(caller, case)

    check()


@pytest.mark.parametrize("caller", ["agent", "person"])
def test_generated_requests_get_answers_that_fit_the_document(api, caller, subtests):
    # Policies come last, because an override may forbid the staging that the others need.
    for operation in sorted(operations(api.schema), key=lambda operation: operation.path == POLICY):
        with subtests.test(operation.label):
            fuzz(api, caller, operation)
