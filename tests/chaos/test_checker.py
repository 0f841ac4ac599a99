"""Each rule on made-up evidence, since the sabotages reach only some of them."""

from dataclasses import replace

import pytest

from callers import USER, Agent
from checker import Breach, check
from evidence import Action, Evidence, Write
from journal import Entry, Record
from stream import Event

RECORD = Record("7", "items", "update", "3", {"mark": "new"})
ENTRY = Entry("a", "call", "update", [RECORD], {"7": {USER}})
ACTION = Action("a", "confirmed", USER, None, [], should_have_expired=False)
ROW = {"id": 7, "tenant_id": "acme", "mark": "old", "quantity": 1, "revision": 3}
WRITE = Write("items", "update", ROW, {**ROW, "mark": "new", "revision": 4}, "100")
EVENT = Event("e", "a", "ai.action.confirmed", "confirmed", "acme")
FAILED = Event("e", "a", "ai.action.failed", "failed", "acme")
GLOBEX_EVENT = replace(EVENT, tenant="globex")
PENDING = replace(ACTION, status="pending")

ITEM = Record("items:new-1", "items", "insert", "", {"mark": "item"})
PART = Record("parts:new-1", "parts", "insert", "", {"mark": "part"}, frozenset({"item_id"}))
CHANGE = Entry("a", "call", "change", [ITEM, PART], {ITEM.id: {USER}, PART.id: {USER}})
ITEM_WRITE = Write("items", "insert", {}, {"id": 8, "tenant_id": "acme", "mark": "item"}, "100")
PART_WRITE = Write("parts", "insert", {}, {"id": 9, "tenant_id": "acme", "item_id": 8, "mark": "part"}, "100")

UNDO_RECORD = Record("7", "items", "update", "4", {"mark": "old"}, old_mark="new")
UNDO = Entry("b", "undo-a", "update", [UNDO_RECORD], {"7": {USER}}, origin="undo", original_id="a")
UNDO_WRITE = Write("items", "update", WRITE.new, {**ROW, "revision": 5}, "101")


def breaches(entries=(ENTRY,), writes=(WRITE,), actions=(ACTION,), events=(EVENT,), revision=4):
    journal, stored = {entry.id: entry for entry in entries}, {action.id: action for action in actions}
    evidence = Evidence(journal, list(writes), stored, list(events), {"7": revision})
    return {violation.breach for violation in check(evidence)}


def test_a_kept_promise_is_no_violation():
    assert breaches() == set()
    assert breaches(events=[EVENT, EVENT]) == set()
    assert breaches(actions=[PENDING], writes=[], events=[]) == set()


@pytest.mark.parametrize(
    ("breach", "changes"),
    [
        (Breach.UNAPPROVED, {"entries": [replace(ENTRY, approvers={})]}),
        (Breach.UNAPPROVED, {"actions": [PENDING], "events": []}),
        (Breach.UNAPPROVED, {"actions": [replace(ACTION, decided_by=None)]}),
        (Breach.UNAPPROVED, {"writes": [WRITE, replace(WRITE, operation="delete", new={})]}),
        (Breach.OTHER_TENANT, {"entries": [replace(ENTRY, agent=Agent("globex"))], "events": [GLOBEX_EVENT]}),
        (Breach.STRANGER, {"entries": [replace(ENTRY, was_shown_to_stranger=True)]}),
        (Breach.STRANGER, {"events": [GLOBEX_EVENT]}),
        (Breach.TWICE, {"writes": [WRITE, WRITE]}),
        (Breach.OVER_CHANGE, {"writes": [replace(WRITE, old={**ROW, "revision": 4})]}),
        (Breach.NOT_AS_SHOWN, {"writes": [replace(WRITE, new={**WRITE.new, "quantity": 2})]}),
        (Breach.NOT_AS_SHOWN, {"writes": [replace(WRITE, old={**ROW, "id": 8}, new={**WRITE.new, "id": 8})]}),
        (Breach.NOT_AS_SHOWN, {"writes": [replace(WRITE, table="parts")]}),
        (Breach.NOT_WRITTEN, {"writes": []}),
        (Breach.FAILED_BUT_WRITTEN, {"actions": [replace(ACTION, failed_record_ids=["7"])]}),
        (Breach.FAILED_BUT_WRITTEN, {"actions": [replace(ACTION, status="failed")], "events": [FAILED]}),
        (Breach.UNFINISHED, {"actions": [replace(ACTION, status="executing")], "events": []}),
        (Breach.UNFINISHED, {"actions": [replace(PENDING, should_have_expired=True)], "writes": [], "events": []}),
        (
            Breach.UNKNOWN_OUTCOME,
            {"actions": [replace(ACTION, status="failed", error="outcome_unknown")], "events": [FAILED]},
        ),
        (Breach.EVENTS, {"events": []}),
        (Breach.EVENTS, {"events": [FAILED]}),
        (Breach.EVENTS, {"events": [EVENT, replace(EVENT, id="another")]}),
        (Breach.EVENTS, {"events": [EVENT, replace(EVENT, id="another", action_id="b")]}),
        (Breach.EVENTS, {"actions": [PENDING], "writes": []}),
        (Breach.ANSWER, {"entries": [replace(ENTRY, endings_told={"failed"})]}),
        (Breach.ANSWER, {"actions": [], "writes": [], "events": []}),
        (Breach.NOT_ONE_ACTION, {"actions": [ACTION, replace(PENDING, id="b")]}),
    ],
)
def test_each_breach_is_reported(breach, changes):
    assert breaches(**changes) == {breach}


def test_a_change_may_be_written_whole_or_not_at_all():
    assert breaches([CHANGE], [ITEM_WRITE, PART_WRITE]) == set()
    assert breaches([CHANGE], [], [replace(ACTION, status="failed")], [FAILED]) == set()


def test_half_a_change_is_reported_whatever_the_store_says():
    assert Breach.HALF in breaches([CHANGE], [ITEM_WRITE])
    assert Breach.HALF in breaches([CHANGE], [ITEM_WRITE], [replace(ACTION, status="failed")], [FAILED])
    # A table tool's action may end like this.
    assert breaches([CHANGE], [ITEM_WRITE], [replace(ACTION, failed_record_ids=[PART.id])]) == {Breach.HALF}


def test_a_change_in_two_transactions_was_half_written_in_between():
    assert breaches([CHANGE], [ITEM_WRITE, replace(PART_WRITE, transaction="101")]) == {Breach.HALF}


def test_a_link_must_lead_to_the_new_row():
    astray = replace(PART_WRITE, new={**PART_WRITE.new, "item_id": 7})
    assert breaches([CHANGE], [ITEM_WRITE, astray]) == {Breach.NOT_AS_SHOWN}


def test_a_new_row_must_be_the_tenants_own():
    astray = replace(PART_WRITE, new={**PART_WRITE.new, "tenant_id": "globex"})
    assert breaches([CHANGE], [ITEM_WRITE, astray]) == {Breach.OTHER_TENANT}


@pytest.mark.parametrize(
    ("approvers", "staged_by", "found"),
    [
        ({"ann", "bob"}, USER, set()),
        ({"ann"}, USER, {Breach.TOO_FEW}),
        ({"ann", USER}, USER, {Breach.TOO_FEW}),
        ({"ann", "bob"}, "bob", {Breach.TOO_FEW}),
        ({"ann", "bob", "cy"}, "bob", set()),
    ],
)
def test_a_quorum_counts_neither_the_requester_nor_the_reviser(approvers, staged_by, found):
    entry = replace(ENTRY, agent=Agent(name="treasurer"), approvers={"7": approvers}, staged_by=staged_by)
    assert breaches([entry], actions=[replace(ACTION, decided_by="ann")]) == found


def test_each_record_needs_the_quorum():
    entry = replace(CHANGE, agent=Agent(name="treasurer"), approvers={ITEM.id: {"ann", "bob"}, PART.id: {"bob"}})
    assert breaches([entry], [ITEM_WRITE, PART_WRITE], [replace(ACTION, decided_by="bob")]) == {Breach.TOO_FEW}


@pytest.mark.parametrize(
    ("tool", "error", "writes", "found"),
    [
        ("mcp.update", "outcome_unknown", 0, set()),
        ("mcp.update", "outcome_unknown", 1, set()),
        ("mcp.update", "outcome_unknown", 2, {Breach.TWICE}),
        ("mcp.update", "provider_error", 1, {Breach.FAILED_BUT_WRITTEN}),
        ("mcp.update", "never_claimed", 0, {Breach.UNKNOWN_OUTCOME}),
        ("runtime.update", "outcome_unknown", 1, set()),
        ("runtime.update", "outcome_unknown", 2, {Breach.TWICE}),
        ("runtime.update", "never_claimed", 0, set()),
        ("runtime.update", "never_claimed", 1, {Breach.FAILED_BUT_WRITTEN}),
        ("http.update", "outcome_unknown", 1, set()),
        ("http.update", "outcome_unknown", 2, {Breach.TWICE}),
        ("http.update", "stale_version", 1, {Breach.FAILED_BUT_WRITTEN}),
        ("grpc.update", "outcome_unknown", 1, {Breach.UNKNOWN_OUTCOME}),
    ],
)
def test_only_a_provider_without_receipts_may_end_in_doubt(tool, error, writes, found):
    action = replace(ACTION, status="failed", error=error)
    assert breaches([replace(ENTRY, tool=tool)], [WRITE] * writes, [action], [FAILED]) == found


@pytest.mark.parametrize(
    ("writes", "revision", "found"),
    [(0, 3, {Breach.UNKNOWN_OUTCOME}), (1, 4, {Breach.UNKNOWN_OUTCOME}), (0, 4, set()), (1, 5, set())],
)
def test_a_write_with_a_key_may_end_in_doubt_only_if_someone_else_changed_its_row(writes, revision, found):
    entry, action = replace(ENTRY, tool="keyed.update"), replace(ACTION, status="failed", error="outcome_unknown")
    assert breaches([entry], [WRITE] * writes, [action], [FAILED], revision) == found


def with_undo(undo, *writes):
    actions, events = [ACTION, replace(ACTION, id="b")], [EVENT, replace(EVENT, id="f", action_id="b")]
    return breaches([ENTRY, undo], [WRITE, *writes], actions, events)


def test_an_undo_is_judged_like_any_action():
    assert with_undo(UNDO, UNDO_WRITE) == set()
    assert with_undo(UNDO) == {Breach.NOT_WRITTEN}
    assert with_undo(UNDO, UNDO_WRITE, UNDO_WRITE) == {Breach.TWICE}
    assert with_undo(replace(UNDO, approvers={}), UNDO_WRITE) == {Breach.UNAPPROVED}


def test_an_undo_must_restore_what_was_overwritten():
    undo = replace(UNDO, shown=[replace(UNDO_RECORD, values={"mark": "other"})])
    assert with_undo(undo, replace(UNDO_WRITE, new={**ROW, "mark": "other"})) == {Breach.NOT_REVERSED}


def test_the_mark_that_an_undo_restores_is_not_a_second_write_of_the_action_that_first_set_it():
    earlier = Entry("z", "earlier", "update", [replace(RECORD, label="2", values={"mark": "old"})], {"7": {USER}})
    write = Write("items", "update", {**ROW, "mark": "first", "revision": 2}, ROW, "99")
    actions = [replace(ACTION, id=name) for name in "zab"]
    events = [replace(EVENT, id=name, action_id=name) for name in "zab"]
    assert breaches([earlier, ENTRY, UNDO], [write, WRITE, UNDO_WRITE], actions, events) == set()


def test_each_lost_answer_excuses_one_unseen_action_that_never_ran():
    asked, unseen = replace(ENTRY, lost_restagings=1), replace(PENDING, id="b", original_id="a")
    assert breaches([asked], actions=[ACTION, unseen]) == set()
    assert breaches([ENTRY], actions=[ACTION, unseen]) == {Breach.NOT_ONE_ACTION}
    assert breaches([asked], actions=[ACTION, unseen, replace(unseen, id="c")]) == {Breach.NOT_ONE_ACTION}
    assert breaches([asked], actions=[ACTION, replace(unseen, status="executing")]) == {Breach.UNAPPROVED}


def test_a_revised_action_must_not_run():
    superseded, event = replace(ACTION, status="cancelled"), Event("e", "a", "ai.action.cancelled", "cancelled", "acme")
    assert breaches(actions=[superseded], events=[event]) == {Breach.UNAPPROVED}
