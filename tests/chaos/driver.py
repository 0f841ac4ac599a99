"""The agents' and the people's requests. Each leaves its trace in the journal."""

from dataclasses import dataclass

from api import Answer, Api, Json
from callers import USER, Agent, Person
from journal import ENDED, Call, Entry, records_of

NOT_FOUND = "pending_action_not_found"
# What a race can bring about. A standby may not have an action yet; if it is lost, the checker reports that.
REFUSALS = ("stale_version", "invalid_status", "expired", NOT_FOUND)


@dataclass
class Proposal:
    """An action, or a batch."""

    path: str
    entries: list[Entry]

    @property
    def agent(self) -> Agent:
        return self.entries[0].agent


class RefusedError(RuntimeError):
    def __init__(self, what: object, answer: Answer) -> None:
        super().__init__(f"{what} was refused: {answer}")
        self.code = answer.code


class Driver:
    def __init__(self, api: Api) -> None:
        self.journal: dict[str, Entry] = {}
        self._api = api

    async def prepare(self, agent: Agent, call: Call, gateway: int = 0) -> Proposal:
        answer = await self._stage(agent, gateway, "actions", {**call.request(), "conversationId": call.id})
        return Proposal(f"actions/{answer.actions[0]['id']}", self._enter(agent, [call], answer))

    async def prepare_batch(self, agent: Agent, calls: list[Call], gateway: int = 0) -> Proposal:
        request = {"calls": [call.request() for call in calls], "conversationId": calls[0].id}
        answer = await self._stage(agent, gateway, "batches", request)
        return Proposal(f"batches/{answer.body['batch']['id']}", self._enter(agent, calls, answer))

    async def revise(self, proposal: Proposal, gateway: int, call: Call, by: str = USER) -> Proposal | None:
        return await self._restage(proposal, gateway, "revise", {"input": call.input}, by)

    async def undo(self, proposal: Proposal, gateway: int) -> Proposal | None:
        return await self._restage(proposal, gateway, "undo", {}, USER)

    async def confirm(
        self, proposal: Proposal, gateway: int = 0, record_ids: list[str] | None = None, by: str = USER
    ) -> Answer:
        (entry,) = proposal.entries
        entry.note_approval(by, record_ids)
        # The runtime claims only once this has been answered.
        verb = "confirm?waitSeconds=0" if entry.provider == "runtime" else "confirm"
        is_own = entry.quorum is not None and by in (USER, entry.staged_by)
        body = {"recordIds": record_ids} if record_ids else {}
        return await self._decide(proposal, gateway, verb, body, by, *(["forbidden"] if is_own else []))

    async def confirm_batch(self, proposal: Proposal, gateway: int, approved: list[Entry], by: str = USER) -> Answer:
        for entry in approved:
            entry.note_approval(by)
        call_ids = [entry.call_id for entry in approved]
        return await self._decide(proposal, gateway, "confirm", {"approvedCallIds": call_ids}, by)

    async def cancel(self, proposal: Proposal, gateway: int = 0) -> Answer:
        return await self._decide(proposal, gateway, "cancel", {}, USER)

    async def decide_as_stranger(self, proposal: Proposal, gateway: int, verb: str, tenant: str) -> None:
        answer = await self._api.post(gateway, Person(tenant), f"{proposal.path}/{verb}", {})
        if answer.code != NOT_FOUND:
            proposal.entries[0].was_shown_to_stranger = True

    async def as_runtime(self, proposal: Proposal, gateway: int, verb: str, body: Json) -> Answer:
        return await self._send(proposal.agent, proposal, gateway, verb, body)

    async def _stage(self, agent: Agent, gateway: int, path: str, request: Json) -> Answer:
        answer = await self._api.post(gateway, agent, path, {**request, "writeGate": "per-write"})
        if answer.status >= 400:
            raise RefusedError(request, answer)
        return answer

    def _enter(self, agent: Agent, calls: list[Call], answer: Answer) -> list[Entry]:
        entries = [
            Entry(action["id"], call.id, call.tool, records_of(action), agent=agent)
            for call, action in zip(calls, answer.actions, strict=True)
        ]
        return [self.journal.setdefault(entry.id, entry) for entry in entries]

    async def _restage(self, proposal: Proposal, gateway: int, verb: str, body: Json, by: str) -> Proposal | None:
        """None if it lost a race."""
        (original,) = proposal.entries
        answer = await self._api.post(gateway, Person(original.agent.tenant, by), f"{proposal.path}/{verb}", body)
        original.lost_restagings += answer.lost_tries
        # An undo's rows may change between its look at their versions and its preview.
        if answer.code in REFUSALS or (verb, answer.code) == ("undo", "no_change"):
            return None
        if answer.status >= 400:
            raise RefusedError(f"{verb} of {proposal.path}", answer)
        (action,) = answer.actions
        entry = Entry(action["id"], f"{verb}-{original.id}", original.tool, records_of(action), agent=original.agent)
        entry.origin, entry.original_id, entry.staged_by = verb, original.id, by
        return Proposal(f"actions/{entry.id}", [self.journal.setdefault(entry.id, entry)])

    async def _decide(self, proposal: Proposal, gateway: int, verb: str, body: Json, by: str, *refusals: str) -> Answer:
        return await self._send(Person(proposal.agent.tenant, by), proposal, gateway, verb, body, *refusals)

    async def _send(
        self, caller: Agent | Person, proposal: Proposal, gateway: int, verb: str, body: Json, *refusals: str
    ) -> Answer:
        answer = await self._api.post(gateway, caller, f"{proposal.path}/{verb}", body)
        if answer.code not in (None, *REFUSALS, *refusals):
            raise RefusedError(f"{verb} of {proposal.path}", answer)
        for action in answer.actions:
            if action["status"] in ENDED:
                self.journal[action["id"]].endings_told.add(action["status"])
        if answer.code == "expired":
            for entry in proposal.entries:
                entry.endings_told.add("expired")
        return answer
