"""The steady load: numbered episodes, each drawn from the seed and its number alone."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from random import Random

from api import Answer, Json
from cluster import CONTENDED_ROWS, REPLICAS, Cluster
from driver import Call, Driver, Proposal

CALLERS = 24
# The ttl_seconds of update_briefly.
BRIEF_SECONDS = 1
# The quantities for which the trigger obstruct raises an error, and skips the row.
REFUSED, SKIPPED = -1, -2


class Episode:
    def __init__(self, cluster: Cluster, driver: Driver, seed: int, number: int) -> None:
        self.cluster, self.driver = cluster, driver
        self.random = Random(f"{seed} episode {number}")
        self.gateway = self.random.choice(REPLICAS)
        # Names for calls and marks, and ids for rows, that no other episode has.
        self._unique = itertools.count(1000 + number * 100)
        self._prepare_seconds = 0.0

    def _values(self) -> Json:
        # A few records fail at the write.
        quantity = (
            self.random.choice([REFUSED, SKIPPED]) if self.random.random() < 0.03 else self.random.randrange(1000)
        )
        return {"mark": f"mark-{next(self._unique)}", "quantity": quantity}

    def _call(self, tool: str, records: list[Json]) -> Call:
        return Call(f"call-{next(self._unique)}", tool, {"records": records})

    def _set(self, table: str, row: int) -> str:
        return "UPDATE {} SET mark = '{mark}', quantity = {quantity} WHERE id = {}".format(table, row, **self._values())

    def _literals(self) -> str:
        return "'{mark}', {quantity}".format(**self._values())

    def rows(self) -> list[int]:
        return self.random.sample(CONTENDED_ROWS, self.random.randint(1, 4))

    def update(self, rows: list[int], tool: str = "update") -> Call:
        return self._call(tool, [{"id": row, "patch": self._values()} for row in rows])

    def insert(self) -> Call:
        # The table picks the ids, so no key stands in the way of a second insert.
        return self._call("insert", [{"values": self._values()} for _ in range(self.random.randint(1, 2))])

    async def delete(self) -> Call:
        # Rows of its own, so that a delete in the audit can only be this call's.
        rows = [next(self._unique) for _ in range(self.random.randint(1, 2))]
        await self.cluster.add_rows(*rows)
        return self._call("delete", [{"id": row} for row in rows])

    async def change(self, rows: list[int]) -> Call:
        """Updates these items and their parts in any order, and may add an item with a part, or delete one."""
        statements = [self._set(table, row) for table in ("items", "parts") for row in rows]
        if self.random.random() < 0.5:
            statements.append(
                f"WITH item AS (INSERT INTO items (mark, quantity) VALUES ({self._literals()}) RETURNING id) "
                f"INSERT INTO parts (item_id, mark, quantity) SELECT id, {self._literals()} FROM item"
            )
        if self.random.random() < 0.3:
            row = next(self._unique)
            await self.cluster.add_rows(row)
            await self.cluster.add_parts(row)
            # Its part goes by cascade.
            statements.append(f"DELETE FROM items WHERE id = {row}")
        self.random.shuffle(statements)
        return Call(f"call-{next(self._unique)}", "change", {"sql": "; ".join(statements)})

    async def any_update(self, rows: list[int]) -> Call:
        return await self.change(rows[:2]) if self.random.random() < 0.35 else self.update(rows)

    async def table_call(self) -> Call:
        draw = self.random.random()
        return self.update(self.rows()) if draw < 0.55 else self.insert() if draw < 0.85 else await self.delete()

    async def any_call(self) -> Call:
        return await self.change(self.rows()[:2]) if self.random.random() < 0.25 else await self.table_call()

    async def stage(self, call: Call | None = None) -> Proposal:
        call = call or await self.any_call()
        began = time.monotonic()
        proposal = await self.driver.prepare(call, self.gateway)
        self._prepare_seconds = time.monotonic() - began
        return proposal

    async def hesitate(self) -> None:
        """Ends somewhere within a confirm that starts now, however fast the machine is."""
        await asyncio.sleep(self.random.uniform(0, min(1.5 * self._prepare_seconds, 0.5)))

    async def decide(self, proposal: Proposal, *decisions: Awaitable[Answer]) -> None:
        """Sends the decisions at once, and clears away what was refused as stale."""
        if any(answer.code == "stale_version" for answer in await asyncio.gather(*decisions)):
            await self.driver.cancel(proposal, self.gateway)

    async def approve(self, proposal: Proposal) -> None:
        await self.decide(proposal, self.driver.confirm(proposal, self.gateway))

    async def confirm(self) -> None:
        await self.approve(await self.stage())

    async def confirm_twice(self) -> None:
        proposal = await self.stage()
        await self.decide(proposal, *(self.driver.confirm(proposal, gateway) for gateway in REPLICAS))

    async def prepare_twice(self) -> None:
        call = await self.any_call()
        for proposal in await asyncio.gather(*(self.driver.prepare(call, gateway) for gateway in REPLICAS)):
            await self.approve(proposal)

    async def confirm_one_record(self) -> None:
        proposal = await self.stage(await self.table_call())
        chosen = self.random.choice(proposal.entries[0].shown).id
        await self.decide(proposal, self.driver.confirm(proposal, self.gateway, [chosen]))

    async def cancel_then_confirm(self) -> None:
        proposal = await self.stage()
        await self.driver.cancel(proposal, self.gateway)
        if self.random.random() < 0.5:
            await self.driver.confirm(proposal, self.gateway + 1)

    async def confirm_against_cancel(self) -> None:
        proposal = await self.stage()

        async def cancel() -> Answer:
            # A confirm has more to read first, and would otherwise always lose.
            await self.hesitate()
            return await self.driver.cancel(proposal, self.gateway + 1)

        await self.decide(proposal, self.driver.confirm(proposal, self.gateway), cancel())

    async def rival_updates(self) -> None:
        rows = self.rows()
        rivals = [await self.stage(await self.any_update(order)) for order in (rows, rows[::-1])]
        await asyncio.gather(*(self.decide(one, self.driver.confirm(one, at)) for at, one in enumerate(rivals)))

    async def edit_outside(self) -> None:
        call = await self.any_update(self.rows()) if self.random.random() < 0.7 else await self.delete()
        proposal = await self.stage(call)
        record = self.random.choice([record for record in proposal.entries[0].shown if record.operation != "insert"])

        async def edit() -> None:
            # It lands before the recheck, between the recheck and the write, or after the write.
            await self.hesitate()
            await self.cluster.edit_outside(record.table, int(record.row))

        await asyncio.gather(edit(), self.approve(proposal))

    async def batch(self) -> None:
        calls = [await self.any_update(self.rows()), self.insert(), await self.delete(), self.insert()]
        batch = await self.driver.prepare_batch(self.random.sample(calls, self.random.randint(2, 4)), self.gateway)
        approved = self.random.sample(batch.entries, self.random.randint(1, len(batch.entries)))
        rival = self.random.choice(["none", "confirm", "cancel"])
        decisions = [self.driver.confirm_batch(batch, self.gateway, approved)]
        if rival == "confirm":
            decisions.append(self.driver.confirm_batch(batch, self.gateway + 1, approved))
        elif rival == "cancel":
            decisions.append(self.driver.cancel(batch, self.gateway + 1))
        await self.decide(batch, *decisions)

    async def confirm_against_expiry(self) -> None:
        proposal = await self.stage(self.update(self.rows(), "update_briefly"))
        await asyncio.sleep(BRIEF_SECONDS - self.random.uniform(0, 0.05))
        await self.approve(proposal)

    async def leave_to_expire(self) -> None:
        await self.stage(self.update(self.rows(), "update_briefly"))

    async def leave_pending(self) -> None:
        await self.stage()


WEIGHTS: dict[Callable[[Episode], Awaitable[None]], int] = {
    Episode.confirm: 22,
    Episode.confirm_twice: 20,
    Episode.prepare_twice: 4,
    Episode.confirm_one_record: 4,
    Episode.cancel_then_confirm: 6,
    Episode.confirm_against_cancel: 10,
    Episode.rival_updates: 6,
    Episode.edit_outside: 8,
    Episode.batch: 10,
    Episode.confirm_against_expiry: 3,
    Episode.leave_to_expire: 5,
    Episode.leave_pending: 2,
}


async def run_load(cluster: Cluster, driver: Driver, seed: int, rate: float, is_enough: Callable[[], bool]) -> None:
    """Stages `rate` actions a second, in waves so that a fault finds many under way, and catches up after a stall."""
    numbers, began = itertools.count(), time.monotonic()

    async def caller() -> None:
        while not is_enough():
            if (lead := len(driver.journal) / rate - (time.monotonic() - began)) > 0:
                await asyncio.sleep(lead)
            episode = Episode(cluster, driver, seed, next(numbers))
            (play,) = episode.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
            await play(episode)

    await asyncio.gather(*(caller() for _ in range(CALLERS)))
