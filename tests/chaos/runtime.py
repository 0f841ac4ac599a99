"""An agent's runtime: it claims an action, writes to the target and reports."""

import asyncio
import time
from random import Random

import psycopg

import items
from api import Json
from cluster import LEASE_SECONDS, Cluster
from driver import Driver, Proposal
from postgres import Connection
from processes import PATIENCE_SECONDS

# How a worker goes about it, and how often.
MANNERS = {"prompt": 80, "renews": 5, "stalls": 5, "dies after writing": 5, "never claims": 5}


class Runtime:
    def __init__(self, cluster: Cluster, driver: Driver) -> None:
        self._cluster, self._driver = cluster, driver
        self._connection: Connection | None = None
        self._turn = asyncio.Lock()

    async def serve(self, proposal: Proposal, gateway: int, random: Random) -> None:
        """Whatever was decided: only the gate's answer to the claim stands between a worker and the write."""
        (manner,) = random.choices(list(MANNERS), list(MANNERS.values()))
        if manner != "never claims":
            claims = [f"claim-{random.getrandbits(64)}" for _ in range(random.randint(1, 2))]
            await asyncio.gather(*(self._work(proposal, gateway + at, one, manner) for at, one in enumerate(claims)))

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _work(self, proposal: Proposal, gateway: int, claim_id: str, manner: str) -> None:
        if not (claim := await self._claim(proposal, gateway, claim_id)):
            return
        if manner == "stalls":
            await asyncio.sleep(LEASE_SECONDS * 1.5)
        for _ in range(5 if manner == "renews" else 0):
            await asyncio.sleep(LEASE_SECONDS / 4)
            await self._driver.as_runtime(proposal, gateway, "renew", {"claimId": claim_id})
        report = await self._write({**claim["input"], "tenant": claim["pendingAction"]["tenantId"]})
        if manner != "dies after writing":
            await self._driver.as_runtime(proposal, gateway, "report", {"claimId": claim_id, **report})

    async def _claim(self, proposal: Proposal, gateway: int, claim_id: str) -> Json | None:
        """A worker that lost keeps asking until the action ends, so it is there when the winner's lease lapses."""
        (record,) = proposal.entries[0].shown
        (row,) = await self._cluster.target.query("SELECT revision::text FROM items WHERE id = %s", int(record.row))
        request = {"claimId": claim_id, "versions": [{"recordId": record.id, "version": row["revision"]}]}
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
        while time.monotonic() < deadline:
            answer = await self._driver.as_runtime(proposal, gateway, "claim", request)
            if answer.body.get("granted"):
                return answer.body
            if not any(action["status"] == "executing" for action in answer.actions):
                break
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.5)
        return None

    async def _write(self, values: Json) -> Json:
        """Tries once, and gives the report."""
        async with self._turn:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = await Connection.connect(self._cluster.target_url("runtime"), autocommit=True)
                if (await self._connection.execute(items.WRITE, values)).rowcount:
                    return {"output": {}}
            except psycopg.errors.CheckViolation:
                pass
            except psycopg.OperationalError:
                return {"error": {"code": "outcome_unknown", "message": "the connection broke"}}
        return {"error": {"code": "constraint_violation", "message": "refused"}}
