"""Each rule on made-up evidence, since the sabotages reach only some of them."""

from dataclasses import replace

import pytest

from api import USER
from checker import Breach, check
from driver import Entry
from evidence import Action, Evidence, Write
from stream import Event

RECORD = {"recordId": "7", "label": "3", "fieldDiff": [{"field": "mark", "before": "old", "after": "new"}]}
ENTRY = Entry("a", "call", "update", [RECORD], {"7"})
ACTION = Action("a", "confirmed", USER, None, [], should_have_expired=False)
ROW = {"id": 7, "mark": "old", "quantity": 1, "revision": 3}
WRITE = Write("update", ROW, {**ROW, "mark": "new", "revision": 4})
EVENT = Event("e", "a", "ai.action.confirmed", "confirmed")
FAILED = Event("e", "a", "ai.action.failed", "failed")
PENDING = replace(ACTION, status="pending")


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
        (Breach.UNAPPROVED, {"writes": [WRITE, Write("delete", ROW, {})]}),
        (Breach.TWICE, {"writes": [WRITE, WRITE]}),
        (Breach.OVER_CHANGE, {"writes": [replace(WRITE, old={**ROW, "revision": 4})]}),
        (Breach.NOT_AS_SHOWN, {"writes": [replace(WRITE, new={**WRITE.new, "quantity": 2})]}),
        (Breach.NOT_AS_SHOWN, {"writes": [Write("update", {**ROW, "id": 8}, {**WRITE.new, "id": 8})]}),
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
