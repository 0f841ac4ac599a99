"""A Python module that keeps receipts, behind a real gate and called as the gate would."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import grpc
import httpx
import jwt
import psycopg
import pytest

from child_server import ChildServer
from countersign import Client, CountersignError
from countersign.module._wire import MESSAGES, SERVICE
from dev_gate import free_port, wait_for

SECRET, READ_SECRET = "w" * 32, "r" * 32
CONFIG = """
[providers.stock]
kind = "grpc"
url_env = "STOCK_URL"
secret_env = "STOCK_SECRET"
read_secret_env = "STOCK_READ_SECRET"

[tools]
"stock.count" = { provider = "stock", tier = "read" }
"stock.add" = { provider = "stock", tier = "write" }
"stock.add_each" = { provider = "stock", tier = "write" }

[agents.assistant]
mutation_policy = "confirm-required"
tools = ["stock.count", "stock.add", "stock.add_each"]
"""
TABLES = """
CREATE TABLE stock (tenant_id text, sku text, units int NOT NULL DEFAULT 0);
CREATE TABLE tags (name text UNIQUE DEFERRABLE INITIALLY DEFERRED)
"""


@pytest.fixture(scope="module")
def environment():
    return {"STOCK_URL": f"http://127.0.0.1:{free_port()}", "STOCK_SECRET": SECRET, "STOCK_READ_SECRET": READ_SECRET}


@pytest.fixture(scope="module")
def gate(start_gate, environment):
    return start_gate(CONFIG, sql=TABLES, env=environment)


@pytest.fixture(scope="module", autouse=True)
def module(gate, environment):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (environment | {"STOCK_DATABASE_URL": gate.database_url}).items():
            patch.setenv(name, value)
        with ChildServer("stock_module.py", port=environment["STOCK_URL"].rpartition(":")[2]) as server:
            yield server


@pytest.fixture(autouse=True)
def units(gate, tenant, agent):
    """Reads the units of the tenant's SKUs, a and b."""
    gate.sql("INSERT INTO stock VALUES (%s, 'a'), (%s, 'b')", [tenant, tenant])
    wait_until_reached(agent)
    return lambda: [n for (n,) in gate.sql("SELECT units FROM stock WHERE tenant_id = %s ORDER BY sku", [tenant])]


def wait_until_reached(agent):
    wait_for(lambda: agent.tools())


def stage(agent, skus, tool="stock.add", **input):
    return agent.prepare(tool, {"skus": skus, **input}, write_gate="per-write").pending_action


def run(person, action, **options):
    person.confirm(action.id, wait_seconds=0, **options)
    return person.wait(action.id, timeout=60)


def refusal(function, *arguments):
    with pytest.raises(CountersignError) as raised:
        function(*arguments)
    return raised.value


@pytest.fixture
def rpc(module, tenant):
    """Calls the module directly. Each call of one test is for the same action."""
    approval = {"actionId": str(uuid4()), "approvedBy": ["you"]}

    def call(method, *, secret=SECRET, claims=None, **fields):
        request_class, answer_class = MESSAGES[method]
        signed = {
            "aud": SERVICE,
            "exp": int(time.time()) + 60,
            "method": method,
            "tool": "stock.add",
            "requester": {"tenantId": tenant, "userId": "you", "agentId": "assistant"},
            "approval": approval,
            "digest": digest(fields) if "input_json" in fields else None,
        }
        token = jwt.encode(signed | (claims or {}), secret, "HS256" if secret else "none")
        send = channel.unary_unary(f"/{SERVICE}/{method}", request_class.SerializeToString, answer_class.FromString)
        return send(request_class(**fields), metadata=[("authorization", f"Bearer {token}")], timeout=60)

    with grpc.insecure_channel(f"127.0.0.1:{module.port}") as channel:
        yield call


def digest(fields):
    records = [record.get(key, "") for record in fields.get("records", []) for key in ("record_id", "version")]
    parts = [part.encode() for part in (fields["input_json"], *records)]
    return hashlib.sha256(b"".join(len(part).to_bytes(8, "big") + part for part in parts)).hexdigest()


ADD_A = {"input_json": '{"skus": ["a"]}', "records": [{"record_id": "a"}]}
TOMBSTONE = {"code": "deadline_exceeded", "message": "too late"}


def test_a_write_is_previewed_and_then_made_once(gate, agent, person, tenant, units):
    action = stage(agent, ["a"])
    [diff] = action.records[0].field_diff
    assert (diff.before, diff.after, units()) == (0, 1, [0, 0])
    outcome = run(person, action)
    assert outcome.output == {"big": 2**53 + 1, "price": "1.10", "by": ["you"]}
    assert agent.read("stock.count", {"skus": ["a", "b"]}) == {"a": 1, "b": 0}

    headers = {"Authorization": f"Bearer {gate.token('person', tenant=tenant)}"}
    [event] = httpx.get(f"{gate.url}/api/ai/actions/{action.id}/events", headers=headers).json()["events"]
    assert (event["subject"], event["payload"]["skus"]) == ("stock.added", ["a"])


def test_a_description_is_the_docstring_or_made_for_the_requester(agent, tenant):
    described = {tool.name: tool.description for tool in agent.tools()}
    assert "Adds one unit of each." in described["stock.add"]
    assert f"Counts the stock of {tenant}." in described["stock.count"]


def test_refusals_reach_the_agent(agent, units):
    empty = refusal(stage, agent, ["a", ""])
    assert (empty.code, empty.field) == ("invalid_input", "/skus/1")
    missing = refusal(stage, agent, ["é" * 9000])
    assert (missing.code, "there is no éé" in missing.message) == ("record_not_found", True)
    assert "read-only" in refusal(agent.read, "stock.count", {"skus": ["a"], "fault": "write"}).message
    assert units() == [0, 0]


def test_a_stale_record_is_refused_at_the_confirm(gate, agent, person, tenant, units):
    action = stage(agent, ["a"])
    gate.sql("UPDATE stock SET units = 5 WHERE tenant_id = %s", [tenant])
    assert refusal(person.confirm, action.id).code == "stale_version"
    assert units() == [5, 5]


@pytest.mark.parametrize(("tool", "written", "after"), [("stock.add", [], [0, 5]), ("stock.add_each", ["a"], [1, 5])])
def test_a_change_that_commits_during_the_write_makes_its_record_stale(gate, rpc, tenant, units, tool, written, after):
    input_json = '{"skus": ["a", "b"]}'
    shown = rpc("Preview", input_json=input_json).records
    records = [{"record_id": one.record_id, "version": one.record_version} for one in shown]
    with ThreadPoolExecutor() as threads, psycopg.connect(gate.database_url) as other:
        other.execute("UPDATE stock SET units = 5 WHERE tenant_id = %s AND sku = 'b'", [tenant])
        running = threads.submit(rpc, "Execute", claims={"tool": tool}, input_json=input_json, records=records)
        wait_for(lambda: gate.sql("SELECT 1 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"))
    receipt = running.result()
    assert [(one.record_id, one.error.code) for one in receipt.failed_records] == [("b", "stale_version")]
    assert ([one.record_id for one in receipt.written], receipt.HasField("error")) == (written, not written)
    assert units() == after


def test_a_record_that_a_person_left_out_is_skipped(agent, person, units):
    assert run(person, stage(agent, ["a", "b"], "stock.add_each"), record_ids=["b"]).status == "confirmed"
    assert units() == [0, 1]


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("refuse", "out_of_season", "not now"),
        ("bug", "provider_error", "KeyError"),
        ("deferred", "provider_error", "tags_name_key"),
        ("none", "recalled", "recalled"),
    ],
)
def test_a_write_that_fails_is_rolled_back(agent, person, units, fault, code, words):
    error = run(person, stage(agent, ["a"], fault=fault)).error
    assert (error.code, words in error.message, "password" in error.message) == (code, True, False)
    assert units() == [0, 0]


def test_a_kill_between_the_commit_and_the_answer_writes_once(module, agent, person, units):
    action = stage(agent, ["a"], fault="kill")
    person.confirm(action.id, wait_seconds=0)
    assert module.process.wait(60) == 9
    assert (units(), person.get(action.id).status) == ([1, 0], "executing")
    module.stop()
    module.start()
    outcome = person.wait(action.id, timeout=120)
    assert (outcome.status, outcome.output["big"], units()) == ("confirmed", 2**53 + 1, [1, 0])


def test_attempts_at_the_same_time_share_one_receipt(rpc, units):
    with ThreadPoolExecutor(6) as threads:
        receipts = list(threads.map(lambda _: rpc("Execute", **ADD_A), range(6)))
    assert receipts == [rpc("Settle", tombstone=TOMBSTONE)] * 6
    assert (receipts[0].HasField("error"), units()) == (False, [1, 0])


def test_the_gate_settles_a_write_that_stays_in_doubt(start_gate, environment, gate, rpc, tenant, units):
    hasty = start_gate(f"{CONFIG}\n[timing]\ndeadline_seconds = 2\nlease_seconds = 1", env=environment)
    with (
        Client(hasty.url, hasty.token("agent", tenant=tenant, agent="assistant")) as agent,
        Client(hasty.url, hasty.token("person", tenant=tenant)) as person,
    ):
        action = stage(agent, ["a"], fault="busy")
        assert run(person, action).error.code == "deadline_exceeded"
    late = rpc("Execute", claims={"approval": {"actionId": action.id, "approvedBy": ["you"]}}, **ADD_A)
    assert (late.error.code, units()) == ("deadline_exceeded", [0, 0])


def test_receipts_are_stored_as_the_rust_module_stores_them(gate, rpc):
    stored = {
        "error": None,
        "written": [{"recordId": "a", "version": "7"}],
        "failedRecords": [{"recordId": "b", "error": {"code": "stale_version", "message": "changed"}}],
        "output": {"n": 1},
        "events": [{"subject": "stock.added", "payload": {}}],
    }
    theirs, ours = ({"actionId": str(uuid4()), "approvedBy": []} for _ in range(2))
    gate.sql("INSERT INTO countersign.receipts VALUES (%s, %s)", [theirs["actionId"], json.dumps(stored)])
    receipt = rpc("Execute", claims={"approval": theirs}, **ADD_A)
    assert (receipt.written[0].version, receipt.failed_records[0].record_id) == ("7", "b")

    rpc("Settle", claims={"approval": ours}, tombstone=TOMBSTONE)
    [(kept,)] = gate.sql("SELECT receipt FROM countersign.receipts WHERE action_id = %s", [ours["actionId"]])
    assert kept == {"error": TOMBSTONE, "written": [], "failedRecords": [], "output": None, "events": []}


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"secret": "x" * 32}, "UNAUTHENTICATED"),
        ({"secret": None}, "UNAUTHENTICATED"),
        ({"secret": READ_SECRET}, "UNAUTHENTICATED"),
        ({"claims": {"exp": 1}}, "UNAUTHENTICATED"),
        ({"claims": {"aud": "another"}}, "UNAUTHENTICATED"),
        ({"claims": {"method": "Preview"}}, "UNAUTHENTICATED"),
        ({"claims": {"digest": None}}, "UNAUTHENTICATED"),
        ({"claims": {"digest": digest(ADD_A | {"input_json": "{}"})}}, "UNAUTHENTICATED"),
        ({"claims": {"digest": digest(ADD_A | {"records": []})}}, "UNAUTHENTICATED"),
        ({"claims": {"approval": None}}, "PERMISSION_DENIED"),
        ({"claims": {"requester": None}}, "PERMISSION_DENIED"),
        ({"claims": {"tool": "stock.count"}}, "UNIMPLEMENTED"),
    ],
)
def test_a_token_that_is_not_for_this_write_runs_nothing(rpc, units, options, status):
    with pytest.raises(grpc.RpcError) as raised:
        rpc("Execute", **options, **ADD_A)
    assert (raised.value.code().name, units()) == (status, [0, 0])


def test_the_read_secret_reads_but_reaches_no_write(rpc):
    assert rpc("GetVersions", secret=READ_SECRET, record_ids=["a", "gone"]).versions[1].HasField("version") is False
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        rpc("Settle", secret=READ_SECRET, tombstone=TOMBSTONE)
    with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
        rpc("RunRead", secret=READ_SECRET, input_json=ADD_A["input_json"])
