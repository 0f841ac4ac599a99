"""The steady load: callers that play one episode after another."""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

from cluster import Cluster
from driver import Driver
from episodes import WEIGHTS, Episode
from runtime import Runtime


@dataclass(frozen=True)
class Load:
    seed: int
    callers: int
    # Actions a second. Infinity leaves the pace to the machine.
    rate: float

    async def run(self, cluster: Cluster, driver: Driver, is_enough: Callable[[], bool]) -> None:
        """With a rate it stages in waves, so that a fault finds many under way, and catches up after a stall."""
        numbers, began, runtime = itertools.count(), time.monotonic(), Runtime(cluster, driver)

        async def caller() -> None:
            while not is_enough():
                if (lead := len(driver.journal) / self.rate - (time.monotonic() - began)) > 0:
                    await asyncio.sleep(lead)
                episode = Episode(cluster, driver, runtime, self.seed, next(numbers))
                (play,) = episode.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
                await play(episode)

        try:
            await asyncio.gather(*(caller() for _ in range(self.callers)))
        finally:
            await runtime.close()
