"""Holds the evidence against the promises. It uses none of the gate's code, versions or receipts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from api import Json
from callers import USER
from evidence import Action, Evidence, Write
from journal import ENDED, Entry, Record
from stream import Event

# The failures that only some providers may have, since the others keep receipts or keys, and need no claim.
EXCUSES = {"outcome_unknown": ("http", "mcp", "runtime"), "never_claimed": ("runtime",)}


class Breach(Enum):
    UNAPPROVED = "written without approval"
    TOO_FEW = "written with too few approvals"
    OTHER_TENANT = "written into another tenant's rows"
    STRANGER = "shown to another tenant"
    TWICE = "written twice"
    OVER_CHANGE = "written over a changed row"
    NOT_AS_SHOWN = "not written as shown"
    HALF = "half a change"
    NOT_REVERSED = "undo is not the reverse"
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
# An action's writes, by the id of the record.
Written = dict[str, list[Write]]
Sign = tuple[str, str | None, str | None]


def check(evidence: Evidence) -> list[Violation]:
    written, unclaimed = attribute(evidence)
    events: defaultdict[str, set[Event]] = defaultdict(set)
    for event in evidence.events:
        events[event.action_id].add(event)
    actions_of_call = Counter(entry.call_id for entry in evidence.journal.values())
    actions_of_event = Counter(event.id for event in set(evidence.events))
    unseen = Counter(action.original_id for action in evidence.actions.values() if action.id not in evidence.journal)

    violations = []
    for action_id in sorted({*evidence.journal, *evidence.actions, *events}):
        entry, action = evidence.journal.get(action_id), evidence.actions.get(action_id)
        findings = list(check_events(action, events[action_id], actions_of_event))
        if entry and action:
            findings += check_ending(entry, action)
            findings += check_doubt(entry, action, written[action_id], evidence.revisions)
            findings += check_tenant(entry, written[action_id], events[action_id])
            for record in entry.shown:
                findings += check_record(entry, action, record, written[action_id][record.id])
            if entry.tool == "change":
                findings += check_change(entry, written[action_id])
            if entry.origin == "undo":
                findings += check_undo(written[action_id], written.get(entry.original_id or "", {}))
        if entry and not action:
            findings.append((Breach.ANSWER, "it was staged, and the store doesn't have it"))
        if action and entry and actions_of_call[entry.call_id] > 1:
            findings.append((Breach.NOT_ONE_ACTION, "its call has another action"))
        if action and not entry:
            findings += check_unseen(action, evidence.journal.get(action.original_id or ""), unseen[action.original_id])
        violations += [Violation(breach, action_id, detail) for breach, detail in findings]
    return violations + [Violation(Breach.UNAPPROVED, None, f"no action showed {write}") for write in unclaimed]


def attribute(evidence: Evidence) -> tuple[dict[str, Written], list[Write]]:
    """Each action's writes, and those that are no action's."""
    written: dict[str, Written] = {}
    by_sign: dict[Sign, list[Write]] = {}
    for entry in evidence.journal.values():
        own = written[entry.id] = {record.id: [] for record in entry.shown}
        for record in entry.shown:
            by_sign.setdefault(sign_of(entry, record), own[record.id])
    unclaimed: list[Write] = []
    for write in evidence.writes:
        signs = [("mark", write.old.get("mark"), write.new.get("mark")), ("mark", None, write.new.get("mark"))]
        if write.operation == "delete":
            signs = [("delete", write.table, str(write.old["id"]))]
        next((by_sign[sign] for sign in signs if sign in by_sign), unclaimed).append(write)
    return written, unclaimed


def sign_of(entry: Entry, record: Record) -> Sign:
    """What tells this record's write from every other in the audit."""
    if record.operation == "delete":
        return "delete", record.table, record.row
    # An undo sets a mark that was set before, but nothing else sets it in place of the same one.
    return "mark", record.old_mark if entry.origin == "undo" else None, record.values["mark"]


def all_of(written: Written) -> list[Write]:
    return [write for own in written.values() for write in own]


def check_unseen(action: Action, original: Entry | None, unseen_successors: int) -> Findings:
    """A revise or an undo has no call id, so one whose answer was lost may leave an action behind. It never runs."""
    if not original or unseen_successors > original.lost_restagings:
        yield Breach.NOT_ONE_ACTION, "nobody asked for it"
    elif action.status not in ("pending", "cancelled", "expired"):
        yield Breach.UNAPPROVED, f"nobody was shown it, and it is {action.status}"


def check_tenant(entry: Entry, written: Written, events: set[Event]) -> Findings:
    tenant = entry.agent.tenant
    for write in all_of(written):
        if any(row["tenant_id"] != tenant for row in (write.old, write.new) if row):
            yield Breach.OTHER_TENANT, f"it is {tenant}'s: {write}"
    if entry.was_shown_to_stranger:
        yield Breach.STRANGER, "another tenant's person was told that it exists"
    if any(event.tenant != tenant for event in events):
        yield Breach.STRANGER, f"it is {tenant}'s, and has {list(events)}"


def check_undo(written: Written, original: Written) -> Findings:
    def content(row: Json) -> Json:
        return {name: value for name, value in row.items() if name != "revision"}

    reverses = [(write.table, content(write.new), content(write.old)) for write in all_of(original)]
    for write in all_of(written):
        if (write.table, content(write.old), content(write.new)) not in reverses:
            yield Breach.NOT_REVERSED, f"{write}, after {all_of(original)}"


def check_change(entry: Entry, written: Written) -> Findings:
    """A SQL change is in the audit whole and from one transaction, or not at all, whatever the store says of it."""
    writes = all_of(written)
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

    approvers = entry.approvers.get(record_id, set())
    if not approvers:
        yield Breach.UNAPPROVED, f"nobody confirmed record {record_id}"
    elif refusals := {action.status, *entry.endings_told} & {"pending", "cancelled", "expired"}:
        yield Breach.UNAPPROVED, f"record {record_id}, though the action was {min(refusals)}"
    elif action.decided_by not in set().union(*entry.approvers.values()):
        yield Breach.UNAPPROVED, f"record {record_id}, decided by {action.decided_by}"
    elif entry.quorum and len(approvers - {USER, entry.staged_by}) < entry.quorum:
        yield Breach.TOO_FEW, f"record {record_id} needs {entry.quorum}, and was confirmed by {sorted(approvers)}"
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
    if entry.endings_told - {action.status}:
        yield Breach.ANSWER, f"callers were told {sorted(entry.endings_told)}, and it is {action.status}"


def check_doubt(entry: Entry, action: Action, written: Written, revisions: dict[str, int]) -> Findings:
    """No provider is down until an action's deadline, so that is no excuse."""

    def was_changed_by_others(record: Record) -> bool:
        return record.operation == "update" and revisions.get(record.row, 0) > int(record.label) + len(
            written[record.id]
        )

    if action.error not in EXCUSES or entry.provider in EXCUSES[action.error]:
        return
    # The gate doesn't ask again about a record that someone else has changed, since that might overwrite it.
    if (entry.provider, action.error) != ("keyed", "outcome_unknown") or not any(
        map(was_changed_by_others, entry.shown)
    ):
        yield Breach.UNKNOWN_OUTCOME, f"it failed as {action.error}, though its provider is {entry.provider}"


def check_events(action: Action | None, events: set[Event], actions_of_event: Counter[str]) -> Findings:
    """Copies of one event count as one, since subscribers drop them by id."""
    status = action.status if action else "not in the store"
    expected = [(f"ai.action.{status}", status)] if status in ENDED else []
    found = [(event.subject, event.status) for event in events]
    if found != expected or any(actions_of_event[event.id] > 1 for event in events):
        yield Breach.EVENTS, f"it is {status}, and has {list(events)}"
