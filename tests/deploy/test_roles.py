"""What each service's Postgres credentials can't do."""

import pytest
from callers import new_product
from psycopg.errors import InsufficientPrivilege

APPROVE = "UPDATE ai_pending_actions SET status = 'executing', resolved_by_user_id = 'you' WHERE id = '{pending}'"
EXPIRE_EARLY = "UPDATE ai_pending_actions SET status = 'expired', resolved_at = now() WHERE id = '{pending}'"
CANCEL = "UPDATE ai_pending_actions SET status = 'cancelled', resolved_at = now() WHERE id = '{pending}'"
FORGE_EVENT = "INSERT INTO ai_action_outbox (action_id) VALUES ('{pending}')"
FORGE_STEP = "INSERT INTO ai_action_history (action_id, tenant_id, step) VALUES ('{pending}', 'acme', '%s')"
LOOSEN_POLICY = "DELETE FROM ai_agent_policy_overrides"
STAGED_COLUMNS = """tenant_id, created_by_user_id, agent_id, tool_name, tier, write_gate, queue_mode, intent,
    normalized_input, records, field_diff, target_fingerprint, runs_in_runtime, skips_records, undoable, generation,
    batch_position, approved_by_name, bindings, revised_by_user_ids, expires_at"""


def stage_copy(column="call_id", value="NULL", created_at="statement_timestamp()"):
    return f"""INSERT INTO ai_pending_actions (id, idempotency_key, created_at, {column}, {STAGED_COLUMNS})
        SELECT gen_random_uuid(), gen_random_uuid(), {created_at}, {value}, {STAGED_COLUMNS}
        FROM ai_pending_actions WHERE id = '{{pending}}'"""


REFUSED = {
    "prepare approves": APPROVE,
    "prepare adds a vote": "UPDATE ai_pending_actions SET approvals = '[]' WHERE id = '{pending}'",
    "prepare stages with votes": stage_copy("approvals", "'[]'"),
    "prepare stages in the past": stage_copy(created_at="'2020-01-01'"),
    "prepare adds a call to a batch": stage_copy("batch_id", "'{batch}'"),
    "prepare extends a life": "UPDATE ai_pending_actions SET expires_at = 'infinity' WHERE id = '{pending}'",
    "prepare expires early": EXPIRE_EARLY,
    "prepare cancels with no successor": CANCEL,
    "prepare forges an approval step": FORGE_STEP % "approved",
    "prepare forges a staging step": FORGE_STEP % "staged",
    "prepare forges an event": FORGE_EVENT,
    "prepare borrows the owner's trigger": "SELECT ai_action_record_endings()",
    "prepare makes a table": "CREATE TEMPORARY TABLE ai_action_outbox ()",
    "prepare loosens a policy": LOOSEN_POLICY,
    "prepare removes an action": "DELETE FROM ai_pending_actions",
    "sweeper approves": APPROVE,
    "sweeper starts": "UPDATE ai_pending_actions SET status = 'executing' WHERE id = '{pending}'",
    "sweeper cancels": CANCEL,
    "sweeper expires early": EXPIRE_EARLY,
    "sweeper reads input": "SELECT normalized_input FROM ai_pending_actions",
    "sweeper forges a step": FORGE_STEP % "approved",
    "sweeper forges an event": FORGE_EVENT,
    "sweeper rewrites an event": "UPDATE ai_action_outbox SET domain_event = '[]'",
    "sweeper loosens a policy": LOOSEN_POLICY,
    "sweeper reads a session": "SELECT * FROM ai_sessions",
    "notifier approves": APPROVE,
    "notifier cancels": CANCEL,
    "notifier stages": stage_copy(),
    "notifier forges a step": FORGE_STEP % "approved",
    "notifier forges an event": FORGE_EVENT,
    "notifier loosens a policy": LOOSEN_POLICY,
    "notifier reads a session": "SELECT * FROM ai_sessions",
    "prepare reads a session": "SELECT * FROM ai_sessions",
    "execution stages": stage_copy(),
    "execution changes input": "UPDATE ai_pending_actions SET normalized_input = '[]' WHERE id = '{pending}'",
    "execution forges an event": FORGE_EVENT,
    "execution removes history": "DELETE FROM ai_action_history",
    "execution turns the triggers off": "ALTER TABLE ai_pending_actions DISABLE TRIGGER USER",
}


@pytest.fixture(scope="module")
def ids(callers):
    calls = [{"callId": "a", "toolName": "catalog.create_products", "input": new_product()}]
    body = {"calls": calls, "writeGate": "per-write", "conversationId": "roles"}
    return {
        "pending": callers.stage_product(),
        "batch": callers.call("catalog", "POST", "/batches", body)["batch"]["id"],
    }


@pytest.mark.parametrize("attempt", REFUSED)
def test_postgres_refuses(stack, ids, attempt):
    with stack.connect(attempt.split()[0]) as database, pytest.raises(InsufficientPrivilege):
        database.execute(REFUSED[attempt].format(**ids))


def test_prepare_may_stage_a_plain_copy(stack, ids):
    """So each refused copy above is refused for what it changes."""
    with stack.connect("prepare") as database, database.transaction(force_rollback=True):
        assert database.execute(stage_copy().format(**ids)).rowcount == 1


def test_the_sweeper_can_t_remove_what_is_recent(stack, callers):
    callers.decide(callers.stage_product(conversationId="recent", callId="recent"), "cancel")
    with stack.connect("sweeper") as database:
        for table in ["ai_action_outbox", "ai_action_calls", "ai_pending_actions", "ai_action_history"]:
            assert database.execute(f"DELETE FROM {table}").rowcount == 0


@pytest.mark.parametrize(
    ("service", "variable", "statement"),
    [
        ("prepare", "SHOP_READ_DATABASE_URL", "UPDATE products SET price = 0"),
        ("prepare", "SHOP_READ_DATABASE_URL", "INSERT INTO products (tenant_id, name, price) VALUES ('acme', 'x', 0)"),
        ("prepare", "SHOP_READ_DATABASE_URL", "DELETE FROM products"),
        ("prepare", "SHOP_READ_DATABASE_URL", "INSERT INTO countersign.receipts VALUES (gen_random_uuid())"),
        ("execution", "SHOP_DATABASE_URL", "UPDATE products SET tenant_id = 'globex'"),
        ("execution", "SHOP_DATABASE_URL", "DELETE FROM products"),
    ],
)
def test_the_target_refuses(stack, service, variable, statement):
    with stack.connect(service, variable) as database, pytest.raises(InsufficientPrivilege):
        database.execute(statement)
