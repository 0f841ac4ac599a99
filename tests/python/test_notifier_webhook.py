"""What a webhook says, and of which actions. The endpoint verifies each signature."""

import json
from datetime import datetime

import pytest

STAGED, EXPIRING, ENDORSED = (f"countersign.action.{name}" for name in ["staged", "expiring", "endorsed"])
APPROVED = "countersign.action.approved"
CONFIRMED, FAILED, CANCELLED, EXPIRED = (f"ai.action.{end}" for end in ["confirmed", "failed", "cancelled", "expired"])


@pytest.fixture
def hook(notified):
    return notified.hooks["summary"]


def test_an_action_is_told_of_when_it_is_staged_and_when_it_ends(notified, hook):
    action = notified.stage("update", notified.reprice())
    data = hook.wait(STAGED, action.id)
    assert data["approvalUrl"] == action.approval_url
    assert (data["tenantId"], data["agentId"], data["userId"]) == ("acme", "assistant", "you")
    assert datetime.fromisoformat(data["expiresAt"]) == action.expires_at
    assert data["summary"] == "Update 1 record in products"
    assert [(call["toolName"], call["recordCount"]) for call in data["actions"]] == [("update", 1)]

    notified.person().confirm(action.id)
    assert hook.wait(CONFIRMED, action.id)["resolvedByUserId"] == "you"
    assert hook.types(action.id) == [STAGED, CONFIRMED]
    for message in hook.messages(action.id):
        assert message.keys() == {"type", "timestamp", "data"}
        assert datetime.fromisoformat(message["timestamp"]) < action.expires_at
    # The standard signs the id, the time and the body joined by full stops.
    assert not any("." in attempt.id for attempt in hook.attempts)


def test_an_action_that_ends_at_once_is_still_told_of_in_order(notified, hook):
    action = notified.stage("send", {})
    notified.person().cancel(action.id)
    hook.wait(CANCELLED, action.id)
    assert hook.types(action.id) == [STAGED, CANCELLED]


def test_a_failure_has_its_code(notified, hook):
    product = notified.product()
    action = notified.stage("update", notified.reprice(product))
    notified.gate.sql(f"""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not %', NEW.price; END $$;
        CREATE TRIGGER refuse BEFORE UPDATE ON products FOR EACH ROW WHEN (NEW.id = {product})
        EXECUTE FUNCTION refuse()""")
    error = notified.person().confirm(action.id).pending_action.execution_result.error
    data = hook.wait(FAILED, action.id)
    assert [(call["status"], call["errorCode"]) for call in data["actions"]] == [("failed", error.code)]
    assert "not 12.34" not in json.dumps(data)
    notified.gate.sql("DROP FUNCTION refuse CASCADE")


def test_a_revision_names_its_successor(notified, hook):
    product = notified.product()
    action = notified.stage("update", notified.reprice(product))
    revision = notified.person().revise(action.id, notified.reprice(product, "13")).pending_action
    assert hook.wait(CANCELLED, action.id)["supersededBy"] == revision.id
    assert hook.wait(STAGED, revision.id)["approvalUrl"] == revision.approval_url


def test_an_approval_is_told_of_only_while_more_are_needed(notified, hook):
    action = notified.stage("update_by_two", notified.reprice())
    notified.person("first").confirm(action.id, wait_seconds=0)
    data = hook.wait(ENDORSED, action.id)
    assert (data["approvals"], data["approvalsNeeded"]) == (1, 2)
    notified.person("second").confirm(action.id)
    hook.wait(CONFIRMED, action.id)
    assert hook.types(action.id) == [STAGED, ENDORSED, CONFIRMED]


def test_a_runtime_s_approval_is_told_of_with_what_a_resume_needs(notified, hook):
    action = notified.stage("send", {"body": "later"}, call_id="call", metadata={"thread": 7})
    notified.person().confirm(action.id, wait_seconds=0)
    data = hook.wait(APPROVED, action.id)
    [call] = data["actions"]
    assert (data["conversationId"], call["callId"], call["metadata"]) == (action.conversation_id, "call", {"thread": 7})
    assert hook.types(action.id) == [STAGED, APPROVED]


def test_a_batch_is_one_message_and_has_one_ending(notified, hook):
    batch = notified.stage_batch(*(("update", notified.reprice()) for _ in range(3)))
    first = batch.actions[0].id
    data = hook.wait(STAGED, first)
    assert (data["batchId"], data["approvalUrl"]) == (batch.id, batch.approval_url)

    notified.person().confirm_batch(batch.id, approved_call_ids=["1", "2"])
    calls = [(call["callId"], call["status"]) for call in hook.wait(CONFIRMED, first)["actions"]]
    assert calls == [("0", "cancelled"), ("1", "confirmed"), ("2", "confirmed")]
    assert [hook.types(action.id) for action in batch.actions] == [[STAGED, CONFIRMED], [], []]


def test_values_labels_titles_and_reasons_leave_only_with_the_diff(notified):
    update = ("update", notified.reprice(notified.product("a-label"), "98765.43"))
    batch = notified.stage_batch(update, ("send", {"body": "an-input"}), title="a-title")
    notified.person().cancel_batch(batch.id, reason="a-reason")
    private, first = ["a-label", "98765.43", "an-input", "a-title", "a-reason"], batch.actions[0].id
    for name, expected in [("summary", []), ("diff", private)]:
        notified.hooks[name].wait(CANCELLED, first)
        told = json.dumps(notified.hooks[name].messages(first))
        assert [word for word in private if word in told] == expected


def test_a_notifier_hears_of_its_own_tenant_only(notified, hook):
    foreign, own = notified.stage("send", {}, tenant="globex"), notified.stage("send", {})
    assert notified.hooks["diff"].wait(STAGED, foreign.id)["tenantId"] == "globex"
    notified.person().cancel(own.id)
    hook.wait(CANCELLED, own.id)
    assert hook.types(foreign.id) == []


def test_both_filters_must_match_and_one_call_of_a_batch_is_enough(notified):
    notified.stage("send", {})
    notified.stage("update", notified.reprice(), agent="other")
    single = notified.stage("send", {}, agent="other")
    batch = notified.stage_batch(("update", notified.reprice()), ("send", {}), agent="other")
    notified.person().cancel_batch(batch.id)
    hook, first = notified.hooks["filtered"], batch.actions[0].id
    hook.wait(STAGED, single.id)
    assert len(hook.wait(CANCELLED, first)["actions"]) == 2
    assert {attempt.message["data"]["pendingActionId"] for attempt in hook.attempts} == {single.id, first}


def test_a_reminder_comes_before_an_expiry_unless_it_is_turned_off(notified):
    action = notified.neglected.id
    for name, expected in [("summary", [STAGED, EXPIRING, EXPIRED]), ("diff", [STAGED, EXPIRED])]:
        notified.hooks[name].wait(EXPIRED, action)
        assert notified.hooks[name].types(action) == expected
