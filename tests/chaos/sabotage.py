"""Takes one of the gate's defences out, by rewriting its SQL on the wire, and scripts the moment that needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from callers import Agent
from calls import SKIPPED
from checker import Violation, check
from cluster import Cluster, running_cluster
from driver import Driver
from evidence import gather_evidence, settle
from faults import cut_next_commit
from journal import Call
from processes import until
from proxy import Rewrite

# Every pattern that depends on the gate's SQL is here. None sees comments.
# In the statement that records approvals, the condition of the subquery that locks the actions.
ANY_STATUS = Rewrite(
    r"(\w+\.)?status = 'pending'\s+AND\b(?=.*\bFOR\s+(NO\s+KEY\s+)?UPDATE\b)", "", within=r"\bSET\b.*\bapprovals\s*="
)
# Every attempt then believes that it is the first.
NO_RECEIPT = Rewrite(
    r"(INSERT INTO countersign\.receipts .*?ON CONFLICT) DO NOTHING", r"\1 (action_id) DO UPDATE SET receipt = NULL"
)
# Every row then has the same version.
ONE_VERSION = Rewrite(r"sha256\(convert_to\(ROW\([^\n]*?\)::text, 'UTF8'\)\)", "sha256('')")
# What a failed attempt has written so far is then committed with its receipt.
NO_ROLLBACK = Rewrite(r"ROLLBACK TO whole", "RELEASE whole")

AGENT = Agent()


def update(name: str) -> Call:
    return Call(name, "update", {"id": 1, "patch": {"mark": name}})


def change(name: str, quantity: int = 0) -> Call:
    sql = "UPDATE items SET mark = $1 WHERE id = 2; UPDATE parts SET mark = $2, quantity = $3 WHERE id = 2"
    return Call(f"{name}-change", "change", {"sql": sql, "params": [f"{name}-item", f"{name}-part", quantity]})


async def cancel_during_confirm(cluster: Cluster, driver: Driver, name: str) -> None:
    """A lock holds the confirm in its recheck, after it has seen the action pending."""
    proposal = await driver.prepare(AGENT, update(name))
    waiting = "SELECT 1 FROM pg_locks WHERE relation = 'items'::regclass AND NOT granted"
    async with await cluster.target.connect() as connection, connection.transaction():
        await connection.execute("LOCK TABLE items")
        confirm = asyncio.create_task(driver.confirm(proposal, gateway=0))
        await until("the confirm waits for the lock", lambda: cluster.target.query(waiting))
        await driver.cancel(proposal, gateway=1)
        await settle(cluster)
    await confirm


async def lose_commits_answers(cluster: Cluster, driver: Driver, name: str) -> None:
    """A second try would repeat the insert, and would take the update's own write for someone else's."""
    for call in (Call(f"{name}-insert", "insert", {"values": {"mark": f"{name}-insert"}}), update(name)):
        proposal = await driver.prepare(AGENT, call)
        await asyncio.gather(cut_next_commit(cluster.target_proxy), driver.confirm(proposal))
        await settle(cluster)


async def edit_after_preview(cluster: Cluster, driver: Driver, name: str) -> None:
    for call, table, row in ((update(name), "items", 1), (change(name), "parts", 2)):
        proposal = await driver.prepare(AGENT, call)
        await cluster.edit_outside(table, row)
        await driver.confirm(proposal)


async def fail_second_table(cluster: Cluster, driver: Driver, name: str) -> None:
    """A skipped row raises no error, so only the gate's own rollback takes the first table's write back."""
    await driver.confirm(await driver.prepare(AGENT, change(name, SKIPPED)))


@dataclass(frozen=True)
class Sabotage:
    database: str
    rewrite: Rewrite
    script: Callable[[Cluster, Driver, str], Awaitable[None]]
    # For the second line of defence, in this run's own store.
    store_changes: tuple[str, ...] = ()


CLAIM_GUARD = Sabotage(
    "store",
    ANY_STATUS,
    cancel_during_confirm,
    ("DROP TRIGGER follows_the_edges ON ai_pending_actions", "DROP INDEX ai_action_outbox_one_for_each_action"),
)
RECEIPT = Sabotage("target", NO_RECEIPT, lose_commits_answers)
VERSION_CHECK = Sabotage("target", ONE_VERSION, edit_after_preview)
ROLLBACK = Sabotage("target", NO_ROLLBACK, fail_second_table)


async def without_and_with(sabotage: Sabotage, folder: Path) -> tuple[list[Violation], list[Violation]]:
    """The violations after the script has run on the gate as it is, and after it has run again with the sabotage."""
    async with running_cluster(folder) as cluster:
        driver = Driver(cluster.api)
        await sabotage.script(cluster, driver, "intact")
        intact = check(await gather_evidence(cluster, driver))

        proxy = cluster.store_proxy if sabotage.database == "store" else cluster.target_proxy
        proxy.rewrite = sabotage.rewrite
        for statement in sabotage.store_changes:
            await cluster.store.primary.query(statement)
        # Their connections have the true statements prepared.
        await asyncio.gather(*(service.restart() for service in cluster.services.values()))
        await sabotage.script(cluster, driver, "sabotaged")
        if not proxy.rewritten:
            raise RuntimeError(f"no statement on the {sabotage.database} matches {sabotage.rewrite} any more")
        return intact, check(await gather_evidence(cluster, driver))
