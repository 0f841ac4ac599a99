"""The gate's own database: a primary, and a synchronous standby that can take its place."""

import asyncio
import itertools
from pathlib import Path

from postgres import Postgres
from processes import Process, until


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count(1)
        self.primary = Postgres("store-0", folder)
        self.standby: Postgres | None = None

    @property
    def nodes(self) -> list[Postgres]:
        return [self.primary, self.standby] if self.standby else [self.primary]

    async def build_standby(self) -> None:
        """Commits don't wait for it while it is being built."""
        self.standby = Postgres(f"store-{next(self._numbers)}", self._folder, self.primary.password)
        await self.standby.follow(self.primary)
        # Only after the copy, so that the standby doesn't wait for one of its own once it is promoted.
        await self.primary.query("ALTER SYSTEM SET synchronous_standby_names = '*'")
        await self.primary.query("SELECT pg_reload_conf()")

    async def wait_until_safe(self) -> None:
        """The standby may lack commits from before it was synchronous, or from just before the primary last crashed."""
        primary = self.primary
        synchronous = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
        await until("the standby is synchronous", lambda: primary.query(synchronous))
        # It is the checkpointer that tells commits to wait, once it has read the setting.
        await primary.query("CHECKPOINT")
        (now,) = await primary.query("SELECT pg_current_wal_flush_lsn()::text AS position")
        caught_up = f"{synchronous} AND flush_lsn >= %s::pg_lsn"
        await until("the standby has caught up", lambda: primary.query(caught_up, now["position"]))

    async def fail_over(self, read_only_seconds: float) -> None:
        """Does away with the primary. The address leads to the standby for a while before that is promoted."""
        if not self.standby:
            raise RuntimeError("the store has no standby")
        old = self.primary
        await old.stop()
        self.primary, self.standby = self.standby, None
        await asyncio.sleep(read_only_seconds)
        await self.primary.query("SELECT pg_promote(wait => false) WHERE pg_is_in_recovery()")
        await until("the standby is promoted", lambda: self.primary.query("SELECT 1 WHERE NOT pg_is_in_recovery()"))
        # Removing it from this process would stall the proxies.
        await asyncio.gather(self.build_standby(), Process("rm", ["rm", "-r", old.home], self._folder).run())
