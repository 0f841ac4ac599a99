"""What the card of a write to an HTTP API shows, its stale check, and its undo."""

import json

import pytest

from countersign import BatchCall, Binding
from crm_gate import ADA, ADAS_FIELDS, changes, refusal
from scripted_api import reply

pytest_plugins = ["crm_fixtures"]
STRONG, WEAK = '"{}"', 'W/"{}"'


def test_a_patch_shows_the_fields_that_it_changes_and_waits_for_approval(crm, desk):
    action = desk.stage("crm.update", 7, body={"name": "Ada", "email": None, "balance": 5})
    assert changes(action) == {"email": ("ada@example.com", None), "balance": (None, 5)}
    [record] = action.records
    assert (record.entity_type, record.record_id, record.label, action.intent.kind) == (
        "contacts",
        "7",
        "Ada",
        "update",
    )
    assert crm.writes == []
    assert desk.run(action).output == {"status": 200, "body": ADAS_FIELDS | {"email": None, "balance": 5}}


def test_a_put_also_shows_what_it_leaves_out(desk):
    action = desk.stage("crm.replace", 7, body={"name": "Ada L."})
    assert changes(action) == {
        "name": ("Ada", "Ada L."),
        "email": ("ada@example.com", None),
        "stage": ("customer", "lead"),
    }


@pytest.mark.parametrize(("tool", "input"), [("crm.rename", {"body": {"name": "Ada L."}}), ("keyed.replace", {})])
def test_a_put_shows_what_it_clears_though_its_schema_is_narrow_or_it_has_no_body(desk, tool, input):
    assert changes(desk.stage(tool, 7, **input))["email"] == ("ada@example.com", None)


def test_with_no_document_the_preview_reads_with_the_writes_query(crm, desk):
    desk.stage("keyed.update", 7, query={"space": "live"}, body={"name": "Ada L."})
    assert crm.requests[0].target.endswith("/contacts/7?space=live")


def test_an_etag_is_sent_only_to_the_path_that_gave_it(crm, desk):
    crm.etag_format = STRONG
    assert desk.stage("crm.archive", 7).http_request.headers.get("if-match") is None


def test_a_put_where_there_is_nothing_asks_that_there_still_be_nothing(crm, desk):
    first, second = (desk.stage("crm.replace", id, body={"name": "Bo"}) for id in (8, 9))
    assert changes(first) == {"name": (None, "Bo")}
    assert desk.run(first).status == "confirmed"
    assert crm.writes[0].headers["if-none-match"] == "*"
    crm.records["/contacts/9"] = {"name": "Cy"}
    assert refusal(desk.run, second).code == "stale_version"


def test_a_delete_shows_what_goes(crm, desk):
    action = desk.stage("crm.delete", 7)
    assert (action.tier, action.intent.kind) == ("danger", "delete")
    assert changes(action) == {name: (value, None) for name, value in ADAS_FIELDS.items()}
    assert desk.run(action).status == "confirmed"
    assert crm.records == {}


def test_a_post_to_a_collection_shows_the_new_record_and_gives_its_id(desk):
    action = desk.stage("crm.create", body={"name": "Bo"})
    assert (action.intent.kind, changes(action)) == ("create", {"name": (None, "Bo")})
    assert desk.run(action).pending_action.execution_result.record_id == "101"


def test_any_other_post_shows_the_record_and_claims_no_change(desk):
    action = desk.stage("crm.archive", 7)
    assert changes(action) == {name: (value, value) for name, value in ADAS_FIELDS.items()}
    assert "doesn't say what will change" in action.side_effects_summary
    assert desk.run(action).status == "confirmed"


def test_without_a_preview_the_card_says_that_nothing_is_checked(crm, desk):
    action = desk.stage("crm.update_unseen", 7, body={"name": "Ada L."})
    assert "Nothing checks" in action.side_effects_summary
    assert desk.run(action).status == "confirmed"
    assert [request.method for request in crm.requests] == ["PATCH"]


def test_a_write_by_filter_must_match_one_record(crm, desk):
    input = {"query": {"id": "eq.7"}, "body": {"name": "Ada L."}}
    for rows, code in [([], "record_not_found"), ([ADAS_FIELDS] * 2, "invalid_input")]:
        crm.records["/rows"] = rows
        assert refusal(desk.stage, "crm.filter", **input).code == code
    crm.records["/rows"] = [ADAS_FIELDS]
    assert refusal(desk.stage, "crm.filter", body=input["body"]).field == "/query/id"
    assert changes(desk.stage("crm.filter", **input)) == {"name": ("Ada", "Ada L.")}
    assert {request.target for request in crm.requests} == {"/rows?id=eq.7"}


def test_nothing_is_staged_for_a_missing_record_or_for_no_change(desk):
    assert refusal(desk.stage, "crm.update", 8, body={"name": "Bo"}).code == "record_not_found"
    assert refusal(desk.stage, "crm.delete", 8).code == "record_not_found"
    assert refusal(desk.stage, "crm.update", 7, body={"name": "Ada"}).code == "no_change"


@pytest.mark.parametrize(("etag", "words"), [(STRONG, "If-Match"), (WEAK, "read again"), (None, "read again")])
def test_the_card_says_which_stale_check_is_made(crm, desk, etag, words):
    crm.etag_format = etag
    expected = crm.etag(ADA) if etag == STRONG else None
    action = desk.stage("crm.update", 7, body={"name": "Ada L."})
    assert words in action.side_effects_summary
    assert desk.run(action).status == "confirmed"
    [write] = crm.writes
    assert write.headers.get("if-match") == action.http_request.headers.get("if-match") == expected


@pytest.mark.parametrize("etag", [STRONG, None])
def test_a_record_that_changed_before_the_confirm_is_stale_and_can_be_refreshed(crm, desk, etag):
    crm.etag_format = etag
    action = desk.stage("crm.update", 7, body={"name": "Ada L."})
    crm.records[ADA]["name"] = "Countess"
    assert (refusal(desk.run, action).code, crm.writes) == ("stale_version", [])
    fresh = desk.person.get(desk.ask("POST", f"actions/{action.id}/refresh").json()["pendingAction"]["id"])
    assert changes(fresh) == {"name": ("Countess", "Ada L.")}
    assert desk.run(fresh).status == "confirmed"


def test_a_412_is_stale_version(crm, desk):
    def change_first(request):
        crm.records[ADA]["name"] = "Countess"
        return crm.serve(request)

    crm.etag_format, crm.script = STRONG, [change_first]
    outcome = desk.run(desk.stage("crm.update", 7, body={"name": "Ada L."}))
    assert (outcome.error.code, len(crm.writes), crm.applied) == ("stale_version", 1, [])


@pytest.mark.parametrize(
    ("later", "code"), [(reply(200, {"name": "Bo"}), "stale_version"), (reply(503), "provider_unavailable")]
)
def test_the_record_is_read_again_after_the_confirm(crm, desk, later, code):
    action = desk.stage("crm.update", 7, body={"name": "Ada L."})
    at_confirm = [reply(200, ADAS_FIELDS)]
    crm.on_read = lambda _: at_confirm.pop() if at_confirm else later
    assert (desk.run(action).error.code, crm.writes) == (code, [])


def test_neither_an_ignored_field_nor_the_order_of_fields_makes_a_record_stale(crm, desk):
    action = desk.stage("crm.update_busy", 7, body={"name": "Ada L."})
    crm.records[ADA] = {"seen": "just now"} | dict(reversed(ADAS_FIELDS.items()))
    assert desk.run(action).status == "confirmed"


@pytest.mark.parametrize("etag", [STRONG, None])
@pytest.mark.parametrize("tool", ["crm.update", "crm.replace"])
def test_undo_stages_the_inverse_of_an_update(crm, desk, tool, etag):
    crm.etag_format = etag
    action = desk.stage(tool, 7, body={"name": "Ada L.", "stage": "lead"})
    desk.run(action)
    undo = desk.undo(action)
    assert (changes(undo)["name"], len(crm.writes)) == (("Ada L.", "Ada"), 1)
    assert desk.run(undo).status == "confirmed"
    assert crm.records[ADA] == ADAS_FIELDS


def test_a_merge_patch_is_shown_and_undone_key_by_key(crm, desk):
    before = crm.records["/notes/1"] = {"style": {"color": "red", "size": 1}}
    action = desk.stage("crm.merge", 1, body={"style": {"size": None, "bold": True}})
    assert changes(action) == {"style": (before["style"], {"color": "red", "bold": True})}
    desk.run(action)
    desk.run(desk.undo(action))
    assert crm.records["/notes/1"] == before


def test_undo_leaves_a_later_change_alone(crm, desk):
    action = desk.stage("crm.update", 7, body={"name": "Ada L."})
    desk.run(action)
    crm.records[ADA]["name"] = "Countess"
    assert refusal(desk.undo, action).code == "stale_version"


@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("crm.create", {"body": {"name": "Bo"}}),
        ("crm.delete", {"id": 7}),
        ("crm.archive", {"id": 7}),
        ("crm.update_unseen", {"id": 7, "body": {"name": "Ada L."}}),
        ("crm.update", {"id": 7, "body": {"password": "never shown"}}),
    ],
)
def test_what_has_no_known_inverse_offers_no_undo(desk, tool, input):
    action = desk.stage(tool, **input)
    assert desk.run(action).status == "confirmed"
    assert desk.ask("GET", f"actions/{action.id}").json()["undoable"] is False
    assert refusal(desk.undo, action).code == "not_undoable"


def test_a_plan_binds_a_new_records_id_into_a_path_and_a_body(crm, desk):
    def bound(pointer):
        return [Binding(pointer=pointer, from_call_id="new", result_pointer="/output/body/id")]

    calls = [
        BatchCall(call_id="new", tool_name="crm.create", input={"body": {"name": "Bo"}}),
        BatchCall(call_id="path", tool_name="crm.update", input={"body": {"balance": 1}}, bindings=bound("/path/id")),
        BatchCall(
            call_id="body",
            tool_name="crm.update",
            input={"path": {"id": 7}, "body": {}},
            bindings=bound("/body/balance"),
        ),
    ]
    plan = desk.agent.prepare_batch(
        calls, write_gate="plan-reviewed", conversation_id=desk.conversation, title="Add Bo"
    ).batch
    shown = [(action.http_request.target, json.loads(action.http_request.body)) for action in plan.actions[1:]]
    assert shown == [("/contacts/{id}", {"balance": 1}), (ADA, {"balance": "{balance}"})]
    desk.person.confirm_batch(plan.id, approved_call_ids=[call.call_id for call in calls])
    assert [action.status for action in desk.agent.wait_batch(plan.id).batch.actions] == ["confirmed"] * 3
    assert (crm.records["/contacts/101"]["balance"], crm.records[ADA]["balance"]) == (1, 101)


def test_a_batch_cannot_write_one_record_through_two_tools(desk):
    input = {"path": {"id": 7}, "body": {"name": "Ada L."}}
    calls = [BatchCall(call_id=tool, tool_name=tool, input=input) for tool in ["crm.update", "crm.replace"]]
    error = refusal(desk.agent.prepare_batch, calls, write_gate="per-write", conversation_id=desk.conversation)
    assert error.code == "overlapping_records"


@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("crm.create", {"body": {"name": "Bo"}}),
        ("crm.update", {"id": 7, "body": {"name": "Ada L."}}),
        ("crm.archive", {"id": 7}),
        ("crm.delete", {"id": 7}),
    ],
)
def test_a_repeated_call_or_confirm_sends_nothing_more(crm, desk, tool, input):
    action = desk.stage(tool, **input)
    assert desk.stage(tool, **input).id == action.id
    assert [desk.run(action).status for _ in range(2)] == ["confirmed"] * 2
    assert desk.stage(tool, **input).id == action.id
    assert len(crm.writes) == 1


def test_a_repeat_after_someone_elses_change_is_a_new_action(crm, desk):
    first = desk.stage("crm.update", 7, body={"name": "Ada L."})
    desk.run(first)
    crm.records[ADA]["name"] = "Countess"
    again = desk.stage("crm.update", 7, body={"name": "Ada L."})
    assert (again.repeat_of, changes(again)) == (first.id, {"name": ("Countess", "Ada L.")})
