"""Runs the gate under load and faults, checks what it did, and exits 1 on a violation."""

import argparse
import asyncio
import gc
import math
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import uvloop

from checker import Violation, check
from cluster import running_cluster, scratch_folder
from driver import Driver
from evidence import Evidence, gather_evidence
from faults import Faults
from journal import Entry
from load import Load
from pooler import POOLED_ROLE

# The parts of the load that the summary counts apart.
PARTS: dict[str, Callable[[Entry], bool]] = {
    "table tools": lambda entry: entry.provider == "postgres" and entry.tool != "change",
    "SQL changes": lambda entry: entry.tool == "change",
    "grpc": lambda entry: entry.provider == "grpc",
    "http": lambda entry: entry.provider == "http",
    "http with keys": lambda entry: entry.provider == "keyed",
    "mcp": lambda entry: entry.provider == "mcp",
    "runtime": lambda entry: entry.provider == "runtime",
    "revisions": lambda entry: entry.origin == "revise",
    "undos": lambda entry: entry.origin == "undo",
    "with a quorum": lambda entry: entry.quorum is not None,
}


@dataclass(frozen=True)
class Report:
    evidence: Evidence
    violations: list[Violation]
    faults: Counter[str]
    answers: Counter[str]
    cuts: int
    recoveries: int
    retries: int
    replays: int
    seconds: float

    def statuses(self, part: str) -> Counter[str]:
        actions, entries = self.evidence.actions, filter(PARTS[part], self.evidence.journal.values())
        return Counter(actions[entry.id].status for entry in entries if entry.id in actions)

    @property
    def doubts(self) -> Counter[str]:
        """The actions that ended as outcome_unknown, by provider."""
        journal, actions = self.evidence.journal, self.evidence.actions.values()
        return Counter(
            journal[one.id].provider for one in actions if one.error == "outcome_unknown" and one.id in journal
        )

    @property
    def pooled_writes(self) -> int:
        return sum(write.role == POOLED_ROLE for write in self.evidence.writes)

    def __str__(self) -> str:
        actions, events = self.evidence.actions.values(), self.evidence.events
        lines = {
            "actions": tally(Counter(action.status for action in actions)),
            "failures": tally(Counter(action.error for action in actions if action.error)),
            **{part: tally(self.statuses(part)) for part in PARTS},
            "tenants": tally(Counter(entry.agent.tenant for entry in self.evidence.journal.values())),
            "rows written": f"{len(self.evidence.writes)}, {self.pooled_writes} of them through PgBouncer",
            "events": f"{len(set(events))}, and {len(events) - len(set(events))} copies",
            "requests": tally(self.answers),
            "faults": tally(self.faults),
            "commits cut": self.cuts,
            "recoveries": self.recoveries,
            "writes retried": self.retries,
            "keys replayed": self.replays,
            "in doubt": tally(self.doubts),
            "violations": tally(Counter(violation.breach.value for violation in self.violations)),
            "seconds": round(self.seconds),
        }
        summary = [f"{name:<15}{value}" for name, value in lines.items()]
        return "\n".join([*map(str, self.violations[:50]), *summary])


def tally(counts: Mapping[str, int]) -> str:
    parts = ", ".join(f"{name}: {count}" for name, count in sorted(counts.items()))
    return f"{sum(counts.values())} ({parts})" if parts else "0"


async def run(folder: Path, actions: int, fault_count: int, load: Load) -> Report:
    began = time.monotonic()
    async with running_cluster(folder) as cluster:
        await cluster.store.build_standby()
        driver, faults = Driver(cluster.api), Faults(cluster, load.seed)
        schedule = asyncio.create_task(faults.run(fault_count, lambda: len(driver.journal) / actions))
        # The load goes on until the last fault is over, so that each has something to hit.
        playing = load.run(cluster, driver, lambda: len(driver.journal) >= actions and schedule.done())
        work = [schedule, asyncio.create_task(playing)]
        try:
            await asyncio.gather(*work)
        finally:
            for task in work:
                task.cancel()
        evidence = await gather_evidence(cluster, driver)
        (history,) = await cluster.store.primary.query("""
            SELECT count(*) FILTER (WHERE step = 'recovered') AS recoveries,
                   count(*) FILTER (WHERE step = 'started' AND reason LIKE 'attempt %') AS retries
            FROM ai_action_history""")
        (keys,) = await cluster.target.query("SELECT coalesce(sum(replays), 0) AS replays FROM api_replies")
        return Report(
            evidence,
            check(evidence),
            faults.done,
            cluster.api.answers,
            cuts=cluster.store_proxy.cuts + cluster.target_proxy.cuts,
            recoveries=history["recoveries"],
            retries=history["retries"],
            replays=keys["replays"],
            seconds=time.monotonic() - began,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--actions", type=int, default=20000, help="stage at least this many")
    parser.add_argument("--faults", type=int, default=200, help="inflict this many")
    parser.add_argument("--seed", type=int, default=1, help="picks the load and the faults")
    parser.add_argument("--rate", type=float, default=math.inf, help="at most this many actions a second")
    parser.add_argument("--callers", type=int, default=48, help="play this many episodes at once")
    options = parser.parse_args()
    if options.actions < 1 or options.faults < 0 or options.rate <= 0 or options.callers < 1:
        parser.error("--actions, --rate and --callers must be above 0, and --faults at least 0")

    folder = scratch_folder()
    print(f"Seed {options.seed}. Logs and databases are in {folder}, and stay there if the run fails.", flush=True)
    # The journal only grows, and each full collection of it would stall the proxies.
    gc.set_threshold(50_000, 20, 1000)
    report = uvloop.run(run(folder, options.actions, options.faults, Load(options.seed, options.callers, options.rate)))
    print(report)
    if report.violations:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
