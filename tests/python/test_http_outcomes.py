"""How a write to an HTTP API ends when the API refuses it, or doesn't say."""

import pytest

from crm_gate import ADA
from scripted_api import reply

pytest_plugins = ["crm_fixtures"]
WRITES = {
    "create": {"body": {"name": "Bo"}},
    "update": {"id": 7, "body": {"name": "Ada L."}},
    "delete": {"id": 7},
}


def always(status, **headers):
    return [lambda _: reply(status, **headers)] * 1000


@pytest.mark.parametrize("provider", ["crm", "keyed"])
@pytest.mark.parametrize("status", [400, 403, 409, 412, 422, 429])
def test_a_refusal_is_a_failure_with_the_apis_words(crm, desk, provider, status):
    crm.script = [lambda _: reply(status, {"message": "That name is taken"})]
    outcome = desk.run(desk.stage(f"{provider}.update", **WRITES["update"]))
    assert (outcome.status, outcome.error.code, len(crm.writes)) == ("failed", "provider_error", 1)
    assert "That name is taken" in outcome.model_message


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (301, "provider_error"),
        (302, "outcome_unknown"),
        (303, "outcome_unknown"),
        (307, "provider_error"),
        (308, "provider_error"),
    ],
)
def test_no_redirect_is_followed(crm, desk, status, code):
    crm.script = always(status, location=f"{crm.url}/elsewhere")
    outcome = desk.run(desk.stage("crm.create", **WRITES["create"]))
    assert (outcome.error.code, len(crm.requests)) == (code, 1)


@pytest.mark.parametrize("fault", ["500", "503", "lose_reply", "lose_request", "hang"])
def test_without_a_key_a_write_in_doubt_is_never_sent_again(crm, desk, fault):
    crm.script = always(int(fault)) if fault.isdigit() else [getattr(crm, fault)]
    tool = "hasty.create" if fault == "hang" else "crm.create"
    action = desk.stage(tool, **WRITES["create"])
    assert [desk.run(action).error.code for _ in range(2)] == ["outcome_unknown"] * 2
    assert desk.stage(tool, **WRITES["create"]).id == action.id
    assert len(crm.writes) == 1


def test_a_reply_that_breaks_off_after_its_status_is_a_success(crm, desk):
    crm.script = [lambda _: reply(201, '{"id": 1', **{"content-length": 100})]
    outcome = desk.run(desk.stage("crm.create", **WRITES["create"]))
    assert (outcome.status, outcome.output["truncated"]) == ("confirmed", True)


@pytest.mark.parametrize(("provider", "code"), [("down", "provider_unavailable"), ("keyed_down", "deadline_exceeded")])
def test_a_refused_connection_leaves_no_doubt(desk, provider, code):
    assert desk.run(desk.stage(f"{provider}.create", **WRITES["create"])).error.code == code


def test_with_a_key_a_doubt_stands_if_the_request_cannot_be_sent_again(crm, desk):
    def then_go_down(request):
        crm.serve(request)
        crm.on_read = lambda _: reply(503)

    crm.script = [then_go_down]
    assert desk.run(desk.stage("keyed.update", **WRITES["update"])).error.code == "outcome_unknown"
    assert len(crm.writes) == 1


@pytest.mark.parametrize("fault", ["lose_reply", "lose_request"])
@pytest.mark.parametrize("kind", WRITES)
def test_with_a_key_the_same_request_is_sent_again_and_applied_once(crm, desk, kind, fault):
    crm.etag_format, crm.script = '"{}"', [getattr(crm, fault)]
    action = desk.stage(f"keyed.{kind}", **WRITES[kind])
    assert desk.run(action).status == "confirmed"
    first, second = crm.writes
    assert (first, first.headers["idempotency-key"], len(crm.applied)) == (second, action.id, 1)


def test_with_a_key_a_first_request_that_is_still_running_is_waited_for(crm, desk):
    crm.script = [crm.lose_reply, lambda _: reply(409, "A request with this key is in progress")]
    assert desk.run(desk.stage("keyed.create", **WRITES["create"])).status == "confirmed"
    assert (len(crm.writes), len(crm.applied)) == (3, 1)


def test_with_a_key_asking_ends_at_the_deadline(crm, desk):
    crm.script = always(503)
    action = desk.stage("keyed.create", **WRITES["create"])
    assert desk.run(action).error.code == "outcome_unknown"
    assert len(crm.writes) > 1
    assert {write.headers["idempotency-key"] for write in crm.writes} == {action.id}


@pytest.mark.parametrize("status", [401, 404])
def test_a_refusal_that_may_come_before_the_key_is_looked_up_settles_nothing(crm, desk, status):
    crm.script = [crm.lose_reply, *always(status)]
    assert desk.run(desk.stage("keyed.create", **WRITES["create"])).error.code == "outcome_unknown"


@pytest.mark.parametrize("fault", ["lose_reply", "lose_request"])
def test_a_second_request_never_overwrites_someone_elses_change(crm, desk, fault):
    def then_someone_writes(request):
        getattr(crm, fault)(request)
        crm.records[ADA]["name"] = "Countess"

    crm.script = [then_someone_writes]
    assert desk.run(desk.stage("keyed.update", **WRITES["update"])).error.code == "outcome_unknown"
    assert (len(crm.writes), crm.records[ADA]["name"]) == (1, "Countess")


def test_a_second_request_does_not_put_back_a_field_that_the_first_left_as_it_was(crm, desk):
    def someone_writes_instead(_):
        crm.records[ADA] |= {"stage": "lead", "name": "Countess"}

    crm.script = [someone_writes_instead]
    outcome = desk.run(desk.stage("keyed.update", 7, body={"stage": "lead", "name": "Ada"}))
    assert (outcome.error.code, crm.records[ADA]["name"]) == ("outcome_unknown", "Countess")


@pytest.mark.parametrize(("write", "status"), [("create", 405), ("update", 400)])
def test_a_refusal_of_the_second_request_does_not_deny_the_first(crm, desk, write, status):
    crm.script = [crm.lose_reply, *always(status)]
    assert desk.run(desk.stage(f"keyed.{write}", **WRITES[write])).error.code == "outcome_unknown"


def test_a_second_request_is_not_sent_to_a_changed_record_that_shows_nothing_of_the_first(crm, desk):
    def someone_writes_instead(_):
        crm.records[ADA]["stage"] = "lead"

    crm.script = [someone_writes_instead]
    outcome = desk.run(desk.stage("keyed.update", 7, body={"balance": 5}))
    assert (outcome.status, crm.applied) == ("failed", [])
