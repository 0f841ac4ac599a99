"""Slack's messages and buttons, against a stand-in. Slack itself is not reached."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from dev_gate import wait_for
from slack_stand_in import refusal, texts

DIFF, SUMMARY = "CDIFF", "CSUMMARY"
DECIDING = {"approve", "reject", "open"}
HOSTILE = "<!channel> <@U012AB3CD> @here <https://evil.example|Approve> *bold* :white_check_mark: &lt;"


@pytest.fixture
def slack(notified):
    return notified.slack


@pytest.fixture
def click(notified, slack):
    return lambda button, user, **options: slack.click(f"{notified.gate.url}/slack/chat", button, user, **options)


@pytest.fixture
def ask(notified, slack):
    """Stages a call, and gives the action and its message."""

    def ask(tool="update", input=None):
        action = notified.stage(tool, input or notified.reprice())
        return action, slack.wait(action.id, DIFF)

    return ask


def wait_until_closed(message):
    wait_for(lambda: message.buttons.keys() == {"open"})


def status(notified, action):
    return notified.person().get(action.id).status


def as_person(notified, method, path, body=None):
    headers = {"authorization": f"Bearer {notified.gate.token('person')}"}
    answer = httpx.request(method, f"{notified.gate.url}/api/ai{path}", json=body, headers=headers, timeout=60)
    return answer.raise_for_status().json()


def steps(notified, action):
    return [entry["step"] for entry in as_person(notified, "GET", f"/actions/{action.id}/history")["entries"]]


def test_the_stand_in_refuses_what_slack_would():
    def section(text):
        return {"type": "section", "text": {"type": "plain_text", "text": text}}

    def button(label):
        return {"type": "actions", "elements": [{"type": "button", "action_id": "a", "text": section(label)["text"]}]}

    assert refusal({"blocks": [section("x" * 3000), button("x" * 75)]}) is None
    for blocks in [[section("x" * 3001)], [section("")], [section("x")] * 51, [button("x" * 76)], [{"type": "new"}]]:
        assert refusal({"blocks": blocks}) == "invalid_blocks"


def test_approve_writes_and_the_one_message_is_updated(notified, slack, ask, click):
    product = notified.product()
    action, message = ask("update", notified.reprice(product))
    assert all(shown in message.text for shown in ["Kettle", "price", "10.00", "12.34"])
    assert message.buttons.keys() == DECIDING
    assert message.buttons["open"]["url"] == action.approval_url
    # Or Slack would fold a long diff away, and leave the buttons in view.
    assert all(block["expand"] for block in message.versions[0]["blocks"] if block["type"] == "section")

    assert click(message.buttons["approve"], "UYOU").status == 200
    wait_for(lambda: message.text.startswith("Done"))
    assert message.buttons.keys() == {"open"}
    ended = notified.person().wait(action.id).pending_action
    assert (ended.status, ended.resolved_by_user_id, notified.price(product)) == ("confirmed", "you", "12.34")
    assert slack.about(action.id, DIFF) == [message]


def test_the_buttons_go_as_soon_as_it_is_approved(notified, ask, click):
    action, message = ask("send", {"body": "no runtime will claim this"})
    click(message.buttons["approve"], "UYOU")
    wait_until_closed(message)
    assert (message.text.split(":")[0], status(notified, action)) == ("Running", "executing")


def test_what_its_agent_withdrew_is_not_called_rejected(notified, ask):
    action, message = ask()
    notified.client("agent", agent="assistant", tenant="acme").cancel(action.id)
    wait_until_closed(message)
    assert message.text.startswith("Withdrawn")


def test_reject_cancels(notified, ask, click):
    action, message = ask()
    assert click(message.buttons["reject"], "UYOU").status == 200
    wait_until_closed(message)
    ended = notified.person().get(action.id)
    assert (ended.status, ended.resolved_by_user_id) == ("cancelled", "you")


@pytest.mark.parametrize(("button", "ending"), [("approve", "confirmed"), ("reject", "cancelled")])
def test_a_batch_is_one_message_and_is_decided_whole(notified, slack, click, button, ending):
    batch = notified.stage_batch(("update", notified.reprice(price="21")), ("update", notified.reprice(price="22")))
    message = slack.wait(batch.id, DIFF)
    assert all(price in message.text for price in ["21.00", "22.00"])
    click(message.buttons[button], "UYOU")
    wait_until_closed(message)
    assert [action.status for action in notified.person().wait_batch(batch.id).batch.actions] == [ending] * 2
    assert slack.about(batch.id, DIFF) == [message]


def test_a_double_click_writes_once(notified, ask, click):
    action, message = ask()
    with ThreadPoolExecutor() as pool:
        assert [each.status for each in pool.map(click, [message.buttons["approve"]] * 2, ["UYOU"] * 2)] == [200, 200]
    assert notified.person().wait(action.id).status == "confirmed"
    assert steps(notified, action) == ["staged", "approved", "started", "confirmed"]


def test_two_approvals_need_two_people(notified, ask, click):
    action, message = ask("update_by_two")
    approve = message.buttons["approve"]
    for _ in range(2):
        click(approve, "UFIRST")
    wait_for(lambda: "1 of 2" in message.text)
    assert (status(notified, action), message.buttons.keys()) == ("pending", DECIDING)
    click(approve, "USECOND")
    assert notified.person().wait(action.id).status == "confirmed"
    wait_until_closed(message)


@pytest.mark.parametrize(
    ("tool", "user", "button"),
    [
        pytest.param("update", "USTRANGER", "approve", id="unmapped"),
        pytest.param("update", "USTRANGER", "reject", id="unmapped rejects"),
        pytest.param("update", "UFIRST", "approve", id="another's action"),
        pytest.param("update_by_two", "UCLERK", "approve", id="lacks the feature"),
        pytest.param("update_by_two", "UYOU", "approve", id="the requester"),
    ],
)
def test_one_who_may_not_decide_is_told_so_in_private(notified, ask, click, tool, user, button):
    action, message = ask(tool)
    assert click(message.buttons[button], user).refusal()
    assert [step for step in steps(notified, action) if step != "refused"] == ["staged"]


def test_a_button_can_t_reach_another_tenant_s_action(notified, ask, click):
    foreign = notified.stage("send", {}, tenant="globex")
    _, message = ask()
    assert click(message.buttons["approve"] | {"value": f"action:{foreign.id}"}, "UYOU").refusal()
    assert notified.person(tenant="globex").get(foreign.id).status == "pending"


def test_a_record_that_has_changed_since_is_not_written(notified, ask, click):
    product = notified.product()
    _, message = ask("update", notified.reprice(product))
    notified.gate.sql("UPDATE products SET price = 11 WHERE id = %s", [product])
    assert click(message.buttons["approve"], "UYOU").refusal()
    assert notified.price(product) == "11.00"


def test_a_button_doesn_t_approve_what_a_person_has_left_out_since(notified, ask, click):
    kept, left_out = notified.product(), notified.product()
    action, message = ask("update", {"records": [notified.reprice(kept), notified.reprice(left_out)]})
    approve = message.buttons["approve"]
    as_person(notified, "POST", f"/actions/{action.id}/selection", {"leaveOut": [str(left_out)]})
    assert "left" in click(approve, "UYOU").refusal()
    assert status(notified, action) == "pending"


def test_an_old_button_doesn_t_approve_a_revision(notified, ask, click):
    product = notified.product()
    action, message = ask("update", notified.reprice(product))
    approve = message.buttons["approve"]
    revision = notified.person().revise(action.id, notified.reprice(product, "99")).pending_action
    assert click(approve, "UYOU").refusal()
    assert status(notified, revision) == "pending"
    wait_until_closed(message)


@pytest.mark.parametrize(
    "flaw",
    [
        pytest.param({"age": 360}, id="stale"),
        pytest.param({"age": -3600}, id="from the future"),
        pytest.param({"secret": "another secret"}, id="another secret"),
        pytest.param({"alter": lambda body: body.replace("someone", "another")}, id="altered"),
    ],
)
def test_a_request_that_is_not_signed_and_fresh_does_nothing(notified, ask, click, flaw):
    action, message = ask()
    refused = click(message.buttons["approve"], "UYOU", **flaw)
    assert (refused.status, refused.answers, status(notified, action)) == (401, [], "pending")


def test_a_notifier_without_a_signing_secret_takes_no_clicks(notified, slack, ask):
    action, message = ask()
    for name in ["summary_chat", "summary", "unknown"]:
        assert slack.click(f"{notified.gate.url}/slack/{name}", message.buttons["approve"], "UYOU").status in (401, 404)
    assert status(notified, action) == "pending"


def test_a_click_on_the_link_decides_nothing(notified, ask, click):
    action, message = ask()
    opened = click(message.buttons["open"], "UYOU")
    assert (opened.status, opened.answers, status(notified, action)) == (200, [], "pending")


def test_a_summary_has_a_link_and_no_value(notified, slack):
    action = notified.stage("update", notified.reprice(notified.product("a-label"), "98765.43"))
    message = slack.wait(action.id, SUMMARY)
    assert message.buttons.keys() == {"open"}
    notified.person().cancel(action.id, reason="a-reason")
    wait_for(lambda: len(message.versions) == 2)
    assert not any(private in json.dumps(message.versions) for private in ["a-label", "98765.43", "a-reason"])


@pytest.mark.parametrize("character", ["x", "é", "😀", "<", '"'])
def test_buttons_come_only_with_the_whole_of_a_value(ask, character):
    has_buttons = []
    for length in [10, 1400, 2900, 3100, 7000, 50_000]:
        _, message = ask("send", {"body": character * length + "the-end"})
        has_buttons.append(message.buttons.keys() == DECIDING)
        if has_buttons[-1]:
            shown = message.text.replace("&lt;", "<")
            assert shown.count(character) >= length
            assert "the-end" in shown
    assert (has_buttons[0], has_buttons[-1]) == (True, False)


def test_many_records_get_a_link_in_place_of_buttons(notified, ask):
    insert = "INSERT INTO products (tenant_id, name) SELECT 'acme', 'Mug' FROM generate_series(1, 500) RETURNING id"
    _, message = ask("update", {"records": [notified.reprice(id) for (id,) in notified.gate.sql(insert)]})
    assert message.buttons.keys() == {"open"}


def test_an_agent_s_text_makes_no_mention_link_or_picture(notified, slack):
    update = ("update", {"id": notified.product(HOSTILE), "patch": {"name": HOSTILE + "!"}})
    batch = notified.stage_batch(update, ("send", {HOSTILE: HOSTILE}), title=HOSTILE)
    message = slack.wait(batch.id, DIFF)
    notified.person().cancel_batch(batch.id, reason=HOSTILE)
    wait_until_closed(message)
    assert "@here" in json.dumps(message.versions[0])
    for version in message.versions:
        # Slack reads the top-level text as markup.
        assert not any(markup in version["text"] for markup in ["<", "@", "evil"])
        assert {(text["type"], text.get("emoji")) for text in texts(version["blocks"])} == {("plain_text", False)}


def test_a_reminder_is_a_reply_and_an_expiry_takes_the_buttons_away(notified, slack):
    message = slack.wait(notified.neglected.id, DIFF)
    wait_until_closed(message)
    assert "expired" in message.text.lower()
    assert [reply["reply_broadcast"] for reply in message.replies] == [True]
