"""What reaches an HTTP API, and what comes back of its replies."""

import json
from base64 import b64encode
from urllib.parse import unquote

import pytest

from crm_gate import ADA, ADAS_FIELDS, SECRETS, Desk, changes, refusal
from scripted_api import reply

pytest_plugins = ["crm_fixtures"]
OF_ANY_REQUEST = {"accept", "content-length", "host", "user-agent"}


def test_a_tools_input_has_the_documents_schemas(desk):
    [tool] = [tool for tool in desk.agent.tools() if tool.name == "crm.update"]
    parts = tool.input_schema["properties"]
    assert (list(parts), tool.description.splitlines()[0]) == (["path", "query", "body"], "Change a contact")
    assert "created" not in parts["body"]["properties"]
    for input, field in [
        ({"id": "seven", "body": {}}, "/path/id"),
        ({"id": 7, "body": {"stage": "won"}}, "/body/stage"),
        ({"id": 7, "body": {"name": None}}, "/body/name"),
        ({"id": 7, "body": {}, "query": {"admin": True}}, "/query/admin"),
        ({"id": 7, "body": {}, "headers": {"x-tenant": "other"}}, "/headers"),
    ]:
        error = refusal(desk.stage, "crm.update", **input)
        assert (error.code, error.field) == ("invalid_input", field)


def test_the_request_on_the_card_is_the_one_that_arrives(crm, desk):
    crm.etag_format = '"{}"'
    action = desk.stage("crm.update", 7, query={"notify": True}, body={"name": "Zoë\n", "balance": 1})
    desk.run(action)
    [sent], shown = crm.writes, action.http_request
    assert (sent.method, sent.target, sent.body) == (shown.method, shown.target, shown.body)
    assert shown.target == "/contacts/7?notify=true"
    assert {
        name: sent.headers[name] for name in sent.headers.keys() - OF_ANY_REQUEST - {"authorization"}
    } == shown.headers


def test_only_the_write_carries_the_token_that_writes(crm, desk):
    desk.agent.read("crm.get", {"path": {"id": 7}})
    desk.run(desk.stage("crm.update", 7, body={"name": "Ada L."}))
    tokens = {(request.method, request.headers["authorization"]) for request in crm.requests}
    assert tokens == {("GET", "Bearer token-that-reads"), ("PATCH", "Bearer token-that-writes")}


@pytest.mark.parametrize(
    ("provider", "credentials"),
    [
        ("crm", {"authorization": "Bearer token-that-writes"}),
        ("basic", {"authorization": f"Basic {b64encode(b'gate:open-sesame').decode()}"}),
        ("header", {"x-api-key": "Key key-in-a-header", "x-app-secret": "secret-of-the-app"}),
    ],
)
def test_credentials_arrive_and_are_shown_nowhere_even_if_the_api_echoes_them(crm, desk, provider, credentials):
    crm.script = [lambda request: reply(401, request.headers)]
    action = desk.stage(f"{provider}.create", body={"name": "Bo"})
    assert "[credential]" in desk.run(action).error.message
    assert credentials.items() <= crm.writes[0].headers.items()
    shown = "".join(desk.ask("GET", f"actions/{action.id}{route}").text for route in ["", "/history", "/wait"])
    shown += "".join(log.read_text() for log in desk.gate.dir.glob("*.log"))
    assert [secret for secret in [*SECRETS.values(), *credentials.values()] if secret in shown] == []


def test_the_caller_is_passed_on_and_a_tool_of_one_tenant_serves_no_other(crm, desk):
    crm.records["/notes/1"] = {}
    with Desk(desk.gate, "globex") as other:
        other.run(other.stage("crm.update", 7, body={"name": "Ada L."}))
        other.agent.read("crm.note", {"path": {"id": 1}})
        assert refusal(other.stage, "basic.create", body={}).code == "tool_not_whitelisted"
    assert {request.headers["x-tenant"] for request in crm.requests} == {"globex"}
    assert crm.requests[-1].headers["x-caller"] == "assistant for you"


def test_a_read_runs_at_once_with_its_query_spelt_as_the_document_says(crm, desk):
    crm.on_read = lambda _: reply(200, [ADAS_FIELDS], link="</next>", **{"set-cookie": "session=1"})
    output = desk.agent.read("crm.list", {"query": {"tag": ["a&b", "c"], "fields": ["id", "name"]}})
    assert output == {"status": 200, "body": [ADAS_FIELDS], "headers": {"link": "</next>"}}
    assert crm.requests[0].target == "/contacts?tag=a%26b&tag=c&fields=id%2Cname"


def test_a_post_that_only_reads_runs_at_once_with_the_read_token(crm, desk):
    crm.script = [lambda _: reply(200, [])]
    assert desk.agent.read("crm.search", {"body": {"name": "A"}})["body"] == []
    assert crm.requests[0].headers["authorization"] == "Bearer token-that-reads"


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (307, "provider_error"),
        (401, "provider_error"),
        (404, "record_not_found"),
        (422, "invalid_input"),
        (503, "provider_unavailable"),
    ],
)
def test_a_refused_read_is_an_error_with_the_status(crm, desk, status, code):
    crm.on_read = lambda _: reply(status, location=f"{crm.url}/elsewhere")
    error = refusal(desk.agent.read, "crm.get", {"path": {"id": 7}})
    assert (error.code, str(status) in error.message, len(crm.requests)) == (code, True, 1)


@pytest.mark.parametrize("id", ["", ".", "..", "..;", "%2e%2e", "../contacts/7", "a/b", "a\\b", "a\r\nb", ["a"]])
def test_an_argument_that_would_leave_the_path_is_refused(crm, desk, id):
    for error in [
        refusal(desk.agent.read, "crm.note", {"path": {"id": id}}),
        refusal(desk.stage, "crm.merge", id, body={}),
    ]:
        assert (error.code, error.field) == ("invalid_input", "/path/id")
    assert crm.requests == []


@pytest.mark.parametrize("id", ["a?b=c", "a#b", "a%2Fb", "a b", "ada@example.com", "Zoë", "{id}"])
def test_any_other_argument_stays_in_its_segment(crm, desk, id):
    crm.on_read = lambda _: reply(200)
    desk.agent.read("crm.note", {"path": {"id": id}})
    [request] = crm.requests
    assert [unquote(segment) for segment in request.path.split("/")] == ["", "notes", id]


def test_arguments_cannot_name_another_operation_or_method(desk):
    assert "another operation" in refusal(desk.stage, "crm.delete_customer", path={"customer": "all"}).message
    assert refusal(desk.stage, "keyed.create", query={"_method": "DELETE"}).field == "/query/_method"


def test_big_integers_stay_exact(crm, desk):
    id, before, after = 2**63 + 1, 2**53 + 1, 2**64 - 1
    crm.records[f"/contacts/{id}"] = {"balance": before}
    action = desk.stage("crm.update", id, body={"balance": after})
    assert changes(action) == {"balance": (before, after)}
    assert desk.run(action).output["body"] == {"balance": after}
    desk.run(desk.undo(action))
    assert desk.agent.read("crm.get", {"path": {"id": id}})["body"] == {"balance": before}


def test_a_number_that_would_be_rounded_is_not_sent_or_put_back_as_something_else(crm, desk):
    assert refusal(desk.stage, "crm.update", 7, body={"balance": 10**30 + 1}).code == "invalid_input"
    crm.records["/notes/1"] = {"wei": 10**30 + 1}
    action = desk.stage("crm.merge", 1, body={"wei": 1})
    assert changes(action) == {"wei": (str(10**30 + 1), 1)}
    desk.run(action)
    assert refusal(desk.undo, action).code == "not_undoable"


def test_a_reply_past_64_mib_is_not_read_to_its_end(crm, desk):
    crm.on_read = lambda _: (200, {}, b"x" * (65 << 20))
    assert "too large" in refusal(desk.stage, "crm.delete", 7).message


def test_a_long_reply_is_cut_and_is_no_ground_for_a_preview(crm, desk):
    crm.records[ADA]["name"] = long = "a" * 200_000
    output = desk.agent.read("crm.get", {"path": {"id": 7}})
    assert len(json.dumps(output)) < 25_000
    assert output["truncated"]
    assert refusal(desk.stage, "crm.delete", 7).code == "limit_exceeded"
    crm.script = [lambda _: reply(201, long)]
    result = desk.run(desk.stage("crm.create", body={})).pending_action.execution_result
    assert (result.error, result.truncated) == (None, True)


@pytest.mark.parametrize(
    "body",
    [b"<p>Done</p>", b"\xff\x00", b'{"a": "\\u0000"}', b'{"a": "\\ud800"}', b"[" * 500 + b"]" * 500],
    ids=lambda body: repr(body[:16]),
)
def test_a_write_is_confirmed_whatever_its_reply_holds(crm, desk, body):
    crm.script = [lambda _: (201, {}, body)]
    assert desk.run(desk.stage("crm.create", body={})).output["status"] == 201


def test_a_form_is_spelt_as_stripe_has_it_and_undone_with_empty_values(crm, desk):
    before = crm.records["/customers/cus_1"] = {"name": "Ada", "metadata": {"plan": "free"}, "items": []}
    body = {"name": "A & B", "metadata": {"seats": "3"}, "items": [{"price": "p_1", "quantity": 2}]}
    action = desk.stage("crm.update_customer", path={"customer": "cus_1"}, body=body)
    assert changes(action)["metadata"] == ({"plan": "free"}, {"plan": "free", "seats": "3"})

    def apply(_):
        before.update({name: after for name, (_, after) in changes(action).items()})
        return reply(200, before)

    crm.script = [apply]
    desk.run(action)
    [sent] = crm.writes
    assert sent.headers["content-type"] == "application/x-www-form-urlencoded"
    assert sent.body == "name=A+%26+B&metadata[seats]=3&items[0][price]=p_1&items[0][quantity]=2"
    assert desk.undo(action).http_request.body == "name=Ada&metadata[seats]=&items="


def test_defaults_are_shown_as_the_servers_and_not_sent(crm, desk):
    body = {"address": {"city": "Oslo"}}
    action = desk.stage("crm.create", body=body)
    assert action.server_defaults == {"/body/stage": "lead", "/body/address/title": ""}
    desk.run(action)
    assert json.loads(crm.writes[0].body) == body


def test_a_patch_claims_no_default_for_a_field_that_it_leaves_alone(desk):
    assert desk.stage("crm.update", 7, body={"name": "Ada L."}).server_defaults == {}


def test_an_object_sent_as_json_text_is_taken_as_the_object(crm, desk):
    body = {"name": '{"stays": "text"}', "address": {"city": "Oslo"}}
    desk.run(desk.stage("crm.update", path='{"id": 7}', body=json.dumps(body)))
    assert json.loads(crm.writes[0].body) == body
