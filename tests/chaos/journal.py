"""What was asked for, what was shown, who approved it and what the gate answered."""

import re
from dataclasses import dataclass, field

from api import Json
from callers import QUORUMS, USER, Agent

ENDED = ("confirmed", "failed", "cancelled", "expired")
LINK = "the id of the new items"
# How the card of an MCP tool names the answer of its preview's read.
AS_IT_IS_NOW = "(as it is now)"


def provider_of(tool: str) -> str:
    """The other providers' tools have its name in front of theirs."""
    return tool.partition(".")[0] if "." in tool else "postgres"


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    input: Json
    # A runtime sends its own.
    preview: Json | None = None

    def request(self) -> Json:
        request = {"callId": self.id, "toolName": self.tool, "input": self.input}
        return {**request, "preview": self.preview} if self.preview else request


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a preview."""

    id: str
    table: str
    operation: str
    # The revision that the preview saw.
    label: str
    values: Json
    # The columns that are to get the id of the action's new item.
    links: frozenset[str] = frozenset()
    old_mark: str | None = None

    @property
    def row(self) -> str:
        """Each provider wraps the row's id in its own way."""
        return re.sub(r"\D", "", self.id)


def records_of(action: Json) -> list[Record]:
    kinds = [
        (group["table"].removeprefix("public."), group["operation"])
        for group in action.get("recordGroups", [])
        for _ in range(group["recordCount"])
    ] or [("items", action["intent"]["kind"])] * len(action["records"])
    records = []
    for record, (table, intent) in zip(action["records"], kinds, strict=True):
        label, values, links, old_mark = record["label"], {}, set(), None
        for diff in record["fieldDiff"]:
            if diff["field"].endswith(AS_IT_IS_NOW):
                label = diff["before"]
            elif diff.get("afterDisplay") == LINK:
                links.add(diff["field"])
            else:
                values[diff["field"]] = diff["after"]
            if diff["field"] == "mark":
                old_mark = diff["before"]
        operation = intent.replace("create", "insert")
        records.append(Record(record["recordId"], table, operation, label, values, frozenset(links), old_mark))
    return records


@dataclass(slots=True)
class Entry:
    """One action, as its callers saw it."""

    id: str
    call_id: str
    tool: str
    shown: list[Record]
    # Who confirmed each record. Noted before the confirm is sent, since one whose answer is lost may still count.
    approvers: dict[str, set[str]] = field(default_factory=dict)
    endings_told: set[str] = field(default_factory=set)
    agent: Agent = field(default_factory=Agent)
    # For an action that a person staged: "revise" or "undo", the action that it came from, and the person.
    origin: str | None = None
    original_id: str | None = None
    staged_by: str = USER
    # Revises and undos of it that got no answer. Each may have staged an action that nobody was shown.
    lost_restagings: int = 0
    was_shown_to_stranger: bool = False

    @property
    def provider(self) -> str:
        return provider_of(self.tool)

    @property
    def quorum(self) -> int | None:
        return QUORUMS[self.agent.name]

    def note_approval(self, person: str, record_ids: list[str] | None = None) -> None:
        for record_id in record_ids or [record.id for record in self.shown]:
            self.approvers.setdefault(record_id, set()).add(person)
