"""Each rule on made-up evidence, since the sabotages reach only some of them."""

from dataclasses import replace

import pytest

from api import USER
from checker import Breach, check
from driver import Entry, Record
from evidence import Action, Evidence, Write
from stream import Event

RECORD = Record("7", "items", "update", "3", {"mark": "new"})
ENTRY = Entry("a", "call", "update", [RECORD], {"7"})
ACTION = Action("a", "confirmed", USER, None, [], should_have_expired=False)
ROW = {"id": 7, "mark": "old", "quantity": 1, "revision": 3}
WRITE = Write("items", "update", ROW, {**ROW, "mark": "new", "revision": 4}, "100")
EVENT = Event("e", "a", "ai.action.confirmed", "confirmed")
FAILED = Event("e", "a", "ai.action.failed", "failed")
PENDING = replace(ACTION, status="pending")

ITEM = Record("items:new-1", "items", "insert", "", {"mark": "item"})
PART = Record("parts:new-1", "parts", "insert", "", {"mark": "part"}, frozenset({"item_id"}))
CHANGE = Entry("a", "call", "change", [ITEM, PART], {ITEM.id, PART.id})
ITEM_WRITE = Write("items", "insert", {}, {"id": 8, "mark": "item"}, "100")
PART_WRITE = Write("parts", "insert", {}, {"id": 9, "item_id": 8, "mark": "part"}, "100")


def breaches(entries=(ENTRY,), writes=(WRITE,), actions=(ACTION,), events=(EVENT,)):
    journal, stored = {entry.id: entry for entry in entries}, {action.id: action for action in actions}
    return {violation.breach for violation in check(Evidence(journal, list(writes), stored, list(events)))}


def test_a_kept_promise_is_no_violation():
    assert breaches() == set()
    assert breaches(events=[EVENT, EVENT]) == set()
    assert breaches(actions=[PENDING], writes=[], events=[]) == set()


@pytest.mark.parametrize(
    ("breach", "changes"),
    [
        (Breach.UNAPPROVED, {"entries": [replace(ENTRY, approved_record_ids=set())]}),
        (Breach.UNAPPROVED, {"actions": [PENDING], "events": []}),
        (Breach.UNAPPROVED, {"actions": [replace(ACTION, decided_by=None)]}),
        (Breach.UNAPPROVED, {"writes": [WRITE, replace(WRITE, operation="delete", new={})]}),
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
