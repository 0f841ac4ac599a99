"""Everything that the services do still works on their own roles."""

import re
import subprocess

from callers import new_product
from compose_file import ROOT
from stack import PATH, wait_for


def make_overdue(stack, action):
    stack.sql("UPDATE ai_pending_actions SET expires_at = now() WHERE id = %s", [action])


def test_the_guide_s_commands_complete_a_lifecycle(stack, callers):
    section = (ROOT / "docs/deploying.md").read_text().split("### A first action")[1]
    script = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    environment = {"PATH": PATH, "ENV_FILE": str(stack.folder / ".env")}
    output = subprocess.check_output(["sh", "-ec", stack.local(script)], cwd=ROOT, env=environment, text=True)
    assert '"status":"confirmed"' in output
    assert stack.sql("SELECT FROM workspace.tables WHERE name = 'Orders'", database="workspace") == [()]


def test_a_module_s_write_reaches_the_subscriber_and_its_own_event_is_published(stack, callers):
    action = callers.create_table()
    assert callers.steps(action) == ["staged", "approved", "started", "confirmed"]
    published = "SELECT count(published_at) FROM ai_action_outbox WHERE action_id = %s"
    wait_for(lambda: stack.sql(published, [action]) == [(2,)])
    assert stack.sql("SELECT count > 0 FROM action_counts WHERE status = 'confirmed'", None, "subscriber") == [(True,)]


def test_check_accepts_the_writing_role(stack):
    result = stack.run("execution", ["countersign", "check", "--only", "providers"])
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_table_is_read_updated_and_put_back(stack, callers):
    assert "Hand grinder" in str(callers.call("catalog", "POST", "/tools/catalog.find_products/read", {"input": {}}))
    price = "SELECT price::text FROM products WHERE id = 2"
    action = callers.stage("catalog.update_products", {"id": 2, "patch": {"price": "60"}})
    callers.decide(action, "confirm")
    assert stack.sql(price, database="shop") == [("60.00",)]
    callers.decide(callers.decide(action, "undo")["id"], "confirm")
    assert stack.sql(price, database="shop") == [("54.00",)]


def test_a_batch_runs_in_part(callers):
    calls = [{"callId": name, "toolName": "catalog.create_products", "input": new_product()} for name in "abc"]
    body = {"calls": calls, "writeGate": "per-write", "conversationId": "batch"}
    batch = callers.call("catalog", "POST", "/batches", body)["batch"]["id"]
    decided = callers.call("person", "POST", f"/batches/{batch}/confirm", {"approvedCallIds": ["a", "c"]})
    assert [action["status"] for action in decided["batch"]["actions"]] == ["confirmed", "cancelled", "confirmed"]


def test_a_repeat_collapses_and_a_revision_supersedes(callers):
    product = new_product()
    first, repeat = (callers.stage("catalog.create_products", product, conversationId="c", callId=id) for id in "ab")
    assert repeat == first
    revision = callers.decide(first, "revise", {"input": new_product()})["id"]
    assert callers.decide(revision, "cancel", {"reason": "no"})["status"] == "cancelled"
    for action in [first, revision]:
        assert callers.steps(action) == ["staged", "cancelled"]
        callers.wait_until_counted(action)


def test_a_policy_is_tightened_and_cleared(callers):
    path = "/agents/catalog.assistant/mutation-policy"
    for _ in range(2):
        assert callers.call("person", "POST", path, {"mutationPolicy": "read-only"})["override"]
    assert not callers.call("person", "DELETE", path)["override"]
    history = callers.call("person", "GET", f"{path}/history")["entries"]
    assert [entry["mutationPolicy"] for entry in history] == [None, "read-only", "read-only"]


def test_a_record_that_is_left_out_stays_out_of_a_revision(callers):
    def prices(price):
        return {"records": [{"id": id, "patch": {"price": price}} for id in [1, 4]]}

    action = callers.stage("catalog.update_products", prices("70"))
    assert callers.call("person", "POST", f"/actions/{action}/selection", {"leaveOut": ["4"]})["leftOutRecordIds"]
    revision = callers.decide(action, "revise", {"input": prices("71")})
    assert revision["leftOutRecordIds"] == ["4"]
    assert callers.decide(revision["id"], "confirm")["executionResult"]["recordIds"] == ["1"]


def test_a_created_row_is_found_by_its_key_and_by_its_label(callers):
    action = callers.stage("catalog.create_products", {"values": {"name": "Samovar", "price": "1"}})
    key = callers.decide(action, "confirm")["executionResult"]["recordId"]
    for query in [f"recordId={key}&userId=you", "label=samovar"]:
        assert [found["id"] for found in callers.call("person", "GET", f"/search?{query}")["actions"]] == [action]


def test_each_service_can_expire_an_action(stack, callers):
    product = new_product()
    actions = [callers.stage("catalog.create_products", product), callers.stage_product(), callers.stage_product()]
    stack.stop("sweeper")
    for action in actions:
        make_overdue(stack, action)
    assert callers.stage("catalog.create_products", product) != actions[0]
    assert callers.send("person", "POST", f"/actions/{actions[1]}/confirm").json()["code"] == "expired"
    assert [callers.steps(action)[-1] for action in actions] == ["expired", "expired", "staged"]
    stack.start("sweeper")
    for action in actions:
        callers.wait_until_counted(action)
        assert callers.steps(action) == ["staged", "expired"]


def test_old_rows_are_pruned(stack, callers):
    action = callers.stage_product(conversationId="old", callId="old")
    callers.decide(action, "confirm")
    wait_for(lambda: stack.sql("SELECT FROM ai_action_outbox WHERE action_id = %s AND published_at < now()", [action]))
    # An id begins with its time.
    old, ago = "00" + action[2:], "now() - interval '9 days'"
    stack.sql(f"""
        SET session_replication_role = replica;
        UPDATE ai_pending_actions SET id = '{old}', resolved_at = {ago} WHERE id = '{action}';
        UPDATE ai_action_calls SET action_id = '{old}' WHERE action_id = '{action}';
        UPDATE ai_action_history SET action_id = '{old}', at = {ago} WHERE action_id = '{action}';
        UPDATE ai_action_outbox SET action_id = '{old}', published_at = {ago} WHERE action_id = '{action}'""")
    stack.sql(f"UPDATE countersign.receipts SET created_at = {ago} WHERE action_id = '{action}'", database="shop")

    with (stack.folder / "etc/countersign/countersign.toml").open("a") as config:
        config.write("[retention]\naction_days = 1\nreceipt_days = 2\nhistory_days = 2\n")
    for service in ["sweeper", "execution"]:
        stack.stop(service)
        stack.start(service)
    wait_for(lambda: not callers.steps(old))
    for table in ["ai_action_calls", "ai_action_outbox"]:
        assert not stack.sql(f"SELECT FROM {table} WHERE action_id = %s", [old])
    wait_for(lambda: not stack.sql("SELECT FROM countersign.receipts WHERE action_id = %s", [action], "shop"))


def test_the_setup_steps_can_run_again(stack, callers):
    for step in ["databases", "migrate", "grants"]:
        stack.start(step)
    assert callers.decide(callers.stage_product(), "confirm")["status"] == "confirmed"
