"""Holds the evidence against the promises. It uses none of the gate's code, versions or receipts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from api import USER
from driver import ENDED, Entry, Record
from evidence import Action, Evidence, Write
from stream import Event


class Breach(Enum):
    UNAPPROVED = "written without approval"
    TWICE = "written twice"
    OVER_CHANGE = "written over a changed row"
    NOT_AS_SHOWN = "not written as shown"
    HALF = "half a change"
    NOT_WRITTEN = "confirmed but not written"
    FAILED_BUT_WRITTEN = "failed but written"
    UNFINISHED = "left unfinished"
    UNKNOWN_OUTCOME = "outcome unknown"
    EVENTS = "wrong events"
    ANSWER = "answer not kept"
    NOT_ONE_ACTION = "not one action for a call"


@dataclass(frozen=True)
class Violation:
    breach: Breach
    action_id: str | None
    detail: str

    def __str__(self) -> str:
        return f"{self.breach.value}: action {self.action_id}: {self.detail}"


Findings = Iterator[tuple[Breach, str]]


def check(evidence: Evidence) -> list[Violation]:
    writes: defaultdict[str, list[Write]] = defaultdict(list)
    for write in evidence.writes:
        mark = f"{write.table}-{write.old['id']}" if write.operation == "delete" else write.new["mark"]
        writes[mark].append(write)
    events: defaultdict[str, set[Event]] = defaultdict(set)
    for event in evidence.events:
        events[event.action_id].add(event)
    actions_of_call = Counter(entry.call_id for entry in evidence.journal.values())
    actions_of_event = Counter(event.id for event in set(evidence.events))

    violations = []
    for action_id in sorted({*evidence.journal, *evidence.actions, *events}):
        entry, action = evidence.journal.get(action_id), evidence.actions.get(action_id)
        findings = list(check_events(action, events[action_id], actions_of_event))
        if entry and action:
            findings += check_ending(entry, action)
            written = {record.id: writes.pop(mark_of(record), []) for record in entry.shown}
            for record in entry.shown:
                findings += check_record(entry, action, record, written[record.id])
            if entry.tool == "change":
                findings += check_change(entry, written)
        if entry and not action:
            findings.append((Breach.ANSWER, "it was staged, and the store doesn't have it"))
        if action and (not entry or actions_of_call[entry.call_id] > 1):
            findings.append((Breach.NOT_ONE_ACTION, "it is a call's second action, or no call's"))
        violations += [Violation(breach, action_id, detail) for breach, detail in findings]
    return violations + [Violation(Breach.UNAPPROVED, None, f"no action showed {rest}") for rest in writes.values()]


def mark_of(record: Record) -> str:
    """What tells this record's write from every other in the audit."""
    return f"{record.table}-{record.row}" if record.operation == "delete" else str(record.values["mark"])


def check_change(entry: Entry, written: dict[str, list[Write]]) -> Findings:
    """A SQL change is in the audit whole and from one transaction, or not at all, whatever the store says of it."""
    writes = [write for own in written.values() for write in own]
    if writes and (missing := [record_id for record_id, own in written.items() if not own]):
        yield Breach.HALF, f"it lacks {missing}, and has {writes}"
    elif len({write.transaction for write in writes}) > 1:
        yield Breach.HALF, f"it took several transactions: {writes}"
    new_items = [write.new["id"] for write in writes if (write.table, write.operation) == ("items", "insert")]
    for record in entry.shown:
        for write in written[record.id]:
            if any(write.new[column] not in new_items for column in record.links):
                yield Breach.NOT_AS_SHOWN, f"record {record.id} doesn't point at the new item: {write}"


def check_record(entry: Entry, action: Action, record: Record, writes: list[Write]) -> Findings:
    record_id = record.id
    has_failed = action.status == "failed" or record_id in action.failed_record_ids
    if not writes:
        if action.status == "confirmed" and not has_failed:
            yield Breach.NOT_WRITTEN, f"record {record_id}"
        return

    if record_id not in entry.approved_record_ids:
        yield Breach.UNAPPROVED, f"nobody confirmed record {record_id}"
    elif refusals := {action.status, *entry.endings_told} & {"pending", "cancelled", "expired"}:
        yield Breach.UNAPPROVED, f"record {record_id}, though the action was {min(refusals)}"
    elif action.decided_by != USER:
        yield Breach.UNAPPROVED, f"record {record_id}, decided by {action.decided_by}"
    if len(writes) > 1:
        yield Breach.TWICE, f"record {record_id}: {writes}"
    if has_failed and action.error != "outcome_unknown":
        yield Breach.FAILED_BUT_WRITTEN, f"record {record_id} ({action.error})"
    for write in writes:
        if write.old and str(write.old["revision"]) != record.label:
            yield Breach.OVER_CHANGE, f"record {record_id} was shown at revision {record.label}: {write}"
        if not is_as_shown(record, write):
            yield Breach.NOT_AS_SHOWN, f"{record}: {write}"


def is_as_shown(record: Record, write: Write) -> bool:
    if (write.table, write.operation) != (record.table, record.operation):
        return False
    if write.old and str(write.old["id"]) != record.row:
        return False
    expected = {**write.old, **record.values}
    return all(value == expected.get(name, value) for name, value in write.new.items() if name != "revision")


def check_ending(entry: Entry, action: Action) -> Findings:
    if action.status == "executing" or action.should_have_expired:
        yield Breach.UNFINISHED, f"it is still {action.status}"
    # The target keeps receipts, and is never down until an action's deadline.
    if action.error == "outcome_unknown":
        yield Breach.UNKNOWN_OUTCOME, "its receipt could have told"
    if entry.endings_told - {action.status}:
        yield Breach.ANSWER, f"callers were told {sorted(entry.endings_told)}, and it is {action.status}"


def check_events(action: Action | None, events: set[Event], actions_of_event: Counter[str]) -> Findings:
    """Copies of one event count as one, since subscribers drop them by id."""
    status = action.status if action else "not in the store"
    expected = [(f"ai.action.{status}", status)] if status in ENDED else []
    found = [(event.subject, event.status) for event in events]
    if found != expected or any(actions_of_event[event.id] > 1 for event in events):
        yield Breach.EVENTS, f"it is {status}, and has {list(events)}"
