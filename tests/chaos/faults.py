"""The faults, and their seeded schedule. They overlap, except on one process."""

import asyncio
import contextlib
import signal
from collections import Counter, defaultdict
from collections.abc import Callable
from random import Random

from cluster import LEASE_SECONDS, REPLICAS, SERVICES, Cluster
from processes import PATIENCE_SECONDS, Server
from proxy import Proxy, Step

PROVIDERS = ("module", "mcp", "api")
KINDS = (
    *(f"{verb} {service}" for verb in ("kill", "pause") for service in (*SERVICES, *PROVIDERS)),
    *(f"crash {server}" for server in ("store", "target", "nats", "pooler")),
    *("cut store", "cut target", "delay target", "promote store"),
)
# Execution has the most to lose.
DECK = (*KINDS, "kill execution", "pause execution")


async def strike(proxy: Proxy, is_due: Callable[[Step], bool], effect: Callable[[Step], None], seconds: float) -> bool:
    """Has the effect at the first step that is due, and says whether one came in time."""
    struck = asyncio.Event()

    def trap(step: Step) -> None:
        if not struck.is_set() and is_due(step):
            struck.set()
            effect(step)

    with proxy.watching(trap), contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(struck.wait(), seconds)
    return struck.is_set()


async def cut_next_commit(proxy: Proxy, delay: float = 0) -> None:
    def cut(step: Step) -> None:
        step.cut_with_delay = delay

    if not await strike(proxy, lambda step: step.commits, cut, PATIENCE_SECONDS):
        raise RuntimeError("the proxy saw no commit to cut")


async def cut_each_kind_of_commit(proxy: Proxy) -> None:
    """Cuts each statement once. The next commit alone would mostly be some poll's."""
    seen: set[str] = set()

    def cut(step: Step) -> None:
        if step.commits and step.sql not in seen:
            seen.add(step.sql)
            step.cut_with_delay = 0

    await cut_next_commit(proxy)
    with proxy.watching(cut):
        await asyncio.sleep(LEASE_SECONDS)


class Faults:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.done: Counter[str] = Counter()
        self._cluster, self._seed = cluster, seed
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, count: int, progress: Callable[[], float]) -> None:
        """Spreads the faults evenly over the load, whose progress goes from 0 to 1."""
        random = Random(f"{self._seed} faults")
        kinds = [kind for _ in range(0, count, len(DECK)) for kind in random.sample(DECK, len(DECK))]
        begun = []
        for number, kind in enumerate(kinds[:count]):
            due = (number + random.random()) / count
            while progress() < due:  # noqa: ASYNC110 - the load has no event for this
                await asyncio.sleep(0.02)
            begun.append(asyncio.create_task(self._inflict(kind, Random(f"{self._seed} fault {number}"))))
            for fault in begun:
                if fault.done():
                    fault.result()
        await asyncio.gather(*begun)

    async def _inflict(self, kind: str, random: Random) -> None:
        verb, victim = kind.split()
        if kind == "cut store":
            await cut_each_kind_of_commit(self._cluster.store_proxy)
        elif kind == "cut target":
            for _ in range(5):
                await cut_next_commit(self._cluster.target_proxy)
        elif kind == "delay target":
            await cut_next_commit(self._cluster.target_proxy, random.uniform(0.1, LEASE_SECONDS * 1.25))
        elif kind == "promote store":
            async with self._turns[victim]:
                await self._promote(random)
        else:
            name = f"{victim}-{random.choice(REPLICAS)}" if victim in SERVICES else victim
            async with self._turns[name]:
                server = self._cluster.servers[name]
                await server.process.require_alive()
                await self._signal(server, signal.SIGSTOP if verb == "pause" else server.process.crash_signal, random)
                if verb == "pause":
                    await asyncio.sleep(LEASE_SECONDS * random.uniform(1.25, 1.75))
                    server.process.send(signal.SIGCONT)
                else:
                    await server.restart(down_seconds=random.uniform(0, 1))
        self.done[kind] += 1

    async def _promote(self, random: Random) -> None:
        store = self._cluster.store
        for node in store.nodes:
            await node.server.process.require_alive()
        await store.wait_until_safe()
        await self._signal(store.primary.server, store.primary.server.process.crash_signal, random)
        await store.fail_over(read_only_seconds=random.uniform(0.1, 1))

    async def _signal(self, server: Server, number: signal.Signals, random: Random) -> None:
        """Catches the process in the middle of a write or at its commit, if it makes one soon."""
        name, at_commit = server.process.name, random.random() < 0.5
        on_target = name.startswith(("execution", "target", "pooler", *PROVIDERS))
        proxy = self._cluster.target_proxy if on_target else self._cluster.store_proxy
        is_client = name.startswith(("prepare", "execution", "sweeper", *PROVIDERS))

        def is_due(step: Step) -> bool:
            return step.commits == at_commit and (step.client == name or not is_client)

        if not await strike(proxy, is_due, lambda _: server.process.send(number), seconds=3):
            server.process.send(number)
