"""What agents and people do. Each episode is drawn from the seed and its number alone."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from random import Random

from api import Answer
from callers import APPROVERS, TENANTS, USER, Agent
from calls import Calls
from cluster import REPLICAS, Cluster
from driver import Driver, Proposal, RefusedError
from journal import Call
from runtime import Runtime

# The ttl_seconds of update_briefly.
BRIEF_SECONDS = 1


class Episode:
    def __init__(self, cluster: Cluster, driver: Driver, runtime: Runtime, seed: int, number: int) -> None:
        self.cluster, self.driver, self.runtime = cluster, driver, runtime
        self.random = Random(f"{seed} episode {number}")
        self.gateway = cluster.api.least_busy(self.random.choice(REPLICAS))
        self.agent = Agent(self.random.choice(TENANTS))
        self.calls = Calls(cluster, self.random, self.agent.tenant, number)
        self._prepare_seconds = 0.0

    async def stage(self, call: Call | None = None) -> Proposal:
        call = call or await self.calls.any_call()
        began = time.monotonic()
        proposal = await self.driver.prepare(self.agent, call, self.gateway)
        self._prepare_seconds = time.monotonic() - began
        return proposal

    async def hesitate(self) -> None:
        """Ends somewhere within a confirm that starts now, however fast the machine is."""
        await asyncio.sleep(self.random.uniform(0, min(1.5 * self._prepare_seconds, 0.5)))

    async def decide(self, proposal: Proposal, *decisions: Awaitable[Answer]) -> None:
        """Sends the decisions at once, clears away what was refused as stale, and lets a runtime have its go."""
        if any(answer.code == "stale_version" for answer in await asyncio.gather(*decisions)):
            await self.driver.cancel(proposal, self.gateway)
        if proposal.entries[0].provider == "runtime":
            await self.runtime.serve(proposal, self.gateway, self.random)

    async def approve(self, proposal: Proposal) -> None:
        await self.decide(proposal, self.driver.confirm(proposal, self.gateway))

    async def vote(self, proposal: Proposal, *people: str) -> None:
        votes = [self.driver.confirm(proposal, self.gateway + at, by=person) for at, person in enumerate(people)]
        await self.decide(proposal, *votes)

    def come_under_rule(self) -> list[str]:
        """From here on, two of the people that it gives must approve."""
        self.agent = replace(self.agent, name="treasurer")
        return self.random.sample(APPROVERS, len(APPROVERS))

    async def confirm(self) -> None:
        await self.approve(await self.stage())

    async def confirm_twice(self) -> None:
        await self.vote(await self.stage(), USER, USER)

    async def prepare_twice(self) -> None:
        call = await self.calls.any_call()
        for proposal in await asyncio.gather(*(self.driver.prepare(self.agent, call, at) for at in REPLICAS)):
            await self.approve(proposal)

    async def confirm_one_record(self) -> None:
        proposal = await self.stage(await self.calls.divisible_call())
        chosen = self.random.choice(proposal.entries[0].shown).id
        await self.decide(proposal, self.driver.confirm(proposal, self.gateway, [chosen]))

    async def cancel_then_confirm(self) -> None:
        proposal = await self.stage()
        await self.driver.cancel(proposal, self.gateway)
        if self.random.random() < 0.5:
            await self.decide(proposal, self.driver.confirm(proposal, self.gateway + 1))

    async def confirm_against_cancel(self) -> None:
        proposal = await self.stage()

        async def cancel() -> Answer:
            # A confirm has more to read first, and would otherwise always lose.
            await self.hesitate()
            return await self.driver.cancel(proposal, self.gateway + 1)

        await self.decide(proposal, self.driver.confirm(proposal, self.gateway), cancel())

    async def rival_updates(self) -> None:
        rows = self.calls.rows()[:2]
        rivals = [await self.stage(await self.calls.any_update(order)) for order in (rows, rows[::-1])]
        await asyncio.gather(*(self.decide(one, self.driver.confirm(one, at)) for at, one in enumerate(rivals)))

    async def edit_outside(self) -> None:
        updates = self.random.random() < 0.7
        proposal = await self.stage(
            await (self.calls.any_update(self.calls.rows()) if updates else self.calls.delete())
        )
        record = self.random.choice([record for record in proposal.entries[0].shown if record.operation != "insert"])

        async def edit() -> None:
            # It lands before the recheck, between the recheck and the write, or after the write.
            await self.hesitate()
            await self.cluster.edit_outside(record.table, int(record.row))

        await asyncio.gather(edit(), self.approve(proposal))

    async def edit_before_confirm(self) -> None:
        """For the providers that can't be held to a race."""
        is_mcp = self.random.random() < 0.5
        proposal = await self.stage(await (self.calls.mcp_update() if is_mcp else self.calls.runtime_update()))
        await self.cluster.edit_outside("items", int(proposal.entries[0].shown[0].row))
        await self.approve(proposal)

    async def batch(self) -> None:
        people = self.come_under_rule()[:2] if self.random.random() < 0.15 else [USER]
        last = await self.calls.mcp_update() if self.random.random() < 0.3 else self.calls.insert()
        calls = [await self.calls.any_update(self.calls.rows()), self.calls.insert(), await self.calls.delete(), last]
        calls = self.random.sample(calls, self.random.randint(2, 4))
        batch = await self.driver.prepare_batch(self.agent, calls, self.gateway)
        decisions = []
        for person in people:
            approved = self.random.sample(batch.entries, self.random.randint(1, len(batch.entries)))
            decisions.append(self.driver.confirm_batch(batch, self.gateway, approved, person))
        rival = self.random.choice(["none", "confirm", "cancel"])
        if rival == "confirm":
            decisions.append(self.driver.confirm_batch(batch, self.gateway + 1, approved, people[-1]))
        elif rival == "cancel":
            decisions.append(self.driver.cancel(batch, self.gateway + 1))
        await self.decide(batch, *decisions)

    async def confirm_against_expiry(self) -> None:
        proposal = await self.stage(self.calls.update(self.calls.rows(), "update_briefly"))
        await asyncio.sleep(BRIEF_SECONDS - self.random.uniform(0, 0.05))
        await self.approve(proposal)

    async def leave_to_expire(self) -> None:
        await self.stage(self.calls.update(self.calls.rows(), "update_briefly"))

    async def leave_pending(self) -> None:
        await self.decide(await self.stage())

    async def revise(self) -> None:
        """The original is confirmed as well, during the revision or after it."""
        call = await self.calls.any_update(self.calls.rows())
        original = await self.stage(call)
        revising = self.driver.revise(original, self.gateway + 1, await self.calls.like(call))
        if self.random.random() < 0.5:
            revised, _ = await asyncio.gather(revising, self.approve(original))
        else:
            revised = await revising
            await self.approve(original)
        if revised:
            await self.approve_or_drop(revised)

    async def undo(self) -> None:
        original = await self.stage(await self.calls.undoable_call())
        await self.approve(original)
        if "confirmed" in original.entries[0].endings_told and (undo := await self.driver.undo(original, self.gateway)):
            await self.approve_or_drop(undo)

    async def approve_or_drop(self, proposal: Proposal) -> None:
        """What a person staged needs its own confirm, like any other action."""
        if confirms := self.random.choice([0, 1, 1, 1, 2]):
            await self.vote(proposal, *[USER] * confirms)
        else:
            await self.driver.cancel(proposal, self.gateway)

    async def reach_quorum(self) -> None:
        people = self.come_under_rule()
        proposal = await self.stage()
        if self.random.random() < 0.5:
            await self.vote(proposal, *people[: self.random.randint(2, 3)])
        else:
            await self.vote(proposal, people[0])
            await self.vote(proposal, people[1])

    async def agree_on_one_record(self) -> None:
        first, second, _ = self.come_under_rule()
        proposal = await self.stage(await self.calls.divisible_call())
        chosen = self.random.choice(proposal.entries[0].shown).id
        await self.decide(
            proposal,
            self.driver.confirm(proposal, self.gateway, [chosen], by=first),
            self.driver.confirm(proposal, self.gateway + 1, by=second),
        )

    async def miss_quorum(self) -> None:
        """One person counts once, and the requester not at all."""
        person = self.come_under_rule()[0]
        proposal = await self.stage()
        await self.vote(proposal, person, self.random.choice([person, USER]))
        await self.driver.cancel(proposal, self.gateway)

    async def revise_after_vote(self) -> None:
        """The new action inherits no vote, and its reviser has none."""
        first, reviser, third = self.come_under_rule()
        call = await self.calls.any_update(self.calls.rows())
        original = await self.stage(call)
        await self.vote(original, first)
        if revised := await self.driver.revise(original, self.gateway, await self.calls.like(call), by=reviser):
            await self.vote(revised, reviser, third)
            if self.random.random() < 0.5:
                await self.vote(revised, first)
            else:
                await self.driver.cancel(revised, self.gateway)

    async def ask_for_other_tenant(self) -> None:
        other = self.calls.other_tenant
        rows, draw = self.calls.rows(other), self.random.random()
        if draw < 0.3:
            call = await self.calls.mcp_update(other)
        else:
            call = self.calls.http_update(rows[0]) if draw < 0.5 else self.calls.update(rows)
        try:
            proposal = await self.stage(call)
        except RefusedError as refusal:
            if refusal.code not in ("record_not_found", "tool_not_whitelisted"):
                raise
        else:
            # So that the checker has a write to report.
            await self.approve(proposal)

    async def decide_from_other_tenant(self) -> None:
        proposal, verb = await self.stage(), self.random.choice(["confirm", "cancel"])
        await self.driver.decide_as_stranger(proposal, self.gateway, verb, self.calls.other_tenant)
        await self.driver.cancel(proposal, self.gateway)


WEIGHTS: dict[Callable[[Episode], Awaitable[None]], int] = {
    Episode.confirm: 18,
    Episode.confirm_twice: 14,
    Episode.prepare_twice: 4,
    Episode.confirm_one_record: 3,
    Episode.cancel_then_confirm: 4,
    Episode.confirm_against_cancel: 8,
    Episode.rival_updates: 4,
    Episode.edit_outside: 6,
    Episode.edit_before_confirm: 2,
    Episode.batch: 8,
    Episode.confirm_against_expiry: 2,
    Episode.leave_to_expire: 3,
    Episode.leave_pending: 1,
    Episode.revise: 6,
    Episode.undo: 9,
    Episode.reach_quorum: 6,
    Episode.agree_on_one_record: 2,
    Episode.miss_quorum: 3,
    Episode.revise_after_vote: 2,
    Episode.ask_for_other_tenant: 2,
    Episode.decide_from_other_tenant: 2,
}
