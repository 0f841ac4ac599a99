"""The agent and the person. Keeps a journal of what was shown, what was approved and what the gate answered."""

from dataclasses import dataclass, field

from api import Answer, Api, Json

ENDED = ("confirmed", "failed", "cancelled", "expired")
LINK = "the id of the new items"


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    input: Json

    def request(self) -> Json:
        return {"callId": self.id, "toolName": self.tool, "input": self.input}


@dataclass(frozen=True)
class Record:
    """One row of a preview."""

    id: str
    table: str
    operation: str
    label: str
    values: Json
    # The columns that are to get the id of the action's new item.
    links: frozenset[str] = frozenset()

    @property
    def row(self) -> str:
        return self.id.removeprefix(f"{self.table}:")


def records_of(call: Call, action: Json) -> list[Record]:
    if call.tool == "change":
        kinds = [
            (group["table"].removeprefix("public."), group["operation"].replace("create", "insert"))
            for group in action["recordGroups"]
            for _ in range(group["recordCount"])
        ]
    else:
        kinds = [("items", call.tool.removesuffix("_briefly"))] * len(action["records"])
    records = []
    for record, (table, operation) in zip(action["records"], kinds, strict=True):
        diffs = record["fieldDiff"]
        links = frozenset(diff["field"] for diff in diffs if diff.get("afterDisplay") == LINK)
        values = {diff["field"]: diff["after"] for diff in diffs if diff["field"] not in links}
        records.append(Record(record["recordId"], table, operation, record["label"], values, links))
    return records


@dataclass
class Entry:
    """One action, as its callers saw it."""

    id: str
    call_id: str
    tool: str
    shown: list[Record]
    # Noted before the confirm is sent, since one whose answer is lost may still count.
    approved_record_ids: set[str] = field(default_factory=set)
    endings_told: set[str] = field(default_factory=set)


@dataclass
class Proposal:
    """An action, or a batch."""

    path: str
    entries: list[Entry]


class Driver:
    def __init__(self, api: Api) -> None:
        self.journal: dict[str, Entry] = {}
        self._api = api

    async def prepare(self, call: Call, gateway: int = 0) -> Proposal:
        answer = await self._stage(gateway, "actions", {**call.request(), "conversationId": call.id})
        return Proposal(f"actions/{answer.actions[0]['id']}", self._enter([call], answer))

    async def prepare_batch(self, calls: list[Call], gateway: int = 0) -> Proposal:
        request = {"calls": [call.request() for call in calls], "conversationId": calls[0].id}
        answer = await self._stage(gateway, "batches", request)
        return Proposal(f"batches/{answer.body['batch']['id']}", self._enter(calls, answer))

    async def confirm(self, proposal: Proposal, gateway: int = 0, record_ids: list[str] | None = None) -> Answer:
        (entry,) = proposal.entries
        entry.approved_record_ids.update(record_ids or (record.id for record in entry.shown))
        return await self._decide(proposal, gateway, "confirm", {"recordIds": record_ids} if record_ids else {})

    async def confirm_batch(self, proposal: Proposal, gateway: int, approved: list[Entry]) -> Answer:
        for entry in approved:
            entry.approved_record_ids.update(record.id for record in entry.shown)
        call_ids = [entry.call_id for entry in approved]
        return await self._decide(proposal, gateway, "confirm", {"approvedCallIds": call_ids})

    async def cancel(self, proposal: Proposal, gateway: int = 0) -> Answer:
        return await self._decide(proposal, gateway, "cancel", {})

    async def _stage(self, gateway: int, path: str, request: Json) -> Answer:
        answer = await self._api.post(gateway, self._api.agent_token, path, {**request, "writeGate": "per-write"})
        if answer.status >= 400:
            raise RuntimeError(f"{request} was refused: {answer}")
        return answer

    def _enter(self, calls: list[Call], answer: Answer) -> list[Entry]:
        entries = [
            Entry(action["id"], call.id, call.tool, records_of(call, action))
            for call, action in zip(calls, answer.actions, strict=True)
        ]
        return [self.journal.setdefault(entry.id, entry) for entry in entries]

    async def _decide(self, proposal: Proposal, gateway: int, verb: str, body: Json) -> Answer:
        answer = await self._api.post(gateway, self._api.person_token, f"{proposal.path}/{verb}", body)
        # A 404 means that an action was lost, which is for the checker to report.
        if answer.code not in (None, "stale_version", "invalid_status", "expired", "pending_action_not_found"):
            raise RuntimeError(f"{verb} of {proposal.path} was refused: {answer}")
        for action in answer.actions:
            if action["status"] in ENDED:
                self.journal[action["id"]].endings_told.add(action["status"])
        if answer.code == "expired":
            for entry in proposal.entries:
                entry.endings_told.add("expired")
        return answer
