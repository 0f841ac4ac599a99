"""Takes one of the gate's defences out, by rewriting its SQL on the wire, and scripts the moment that needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from checker import Violation, check
from cluster import Cluster, running_cluster
from driver import Call, Driver
from evidence import gather_evidence, settle
from faults import cut_next_commit
from load import SKIPPED
from processes import until
from proxy import Rewrite


def update(name: str) -> Call:
    return Call(name, "update", {"id": 1, "patch": {"mark": name}})


def change(name: str, quantity: int = 0) -> Call:
    sql = "UPDATE items SET mark = $1 WHERE id = 2; UPDATE parts SET mark = $2, quantity = $3 WHERE id = 2"
    return Call(f"{name}-change", "change", {"sql": sql, "params": [f"{name}-item", f"{name}-part", quantity]})


async def cancel_during_confirm(cluster: Cluster, driver: Driver, name: str) -> None:
    """A lock holds the confirm in its recheck, after it has seen the action pending."""
    proposal = await driver.prepare(update(name))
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
        proposal = await driver.prepare(call)
        await asyncio.gather(cut_next_commit(cluster.target_proxy), driver.confirm(proposal))
        await settle(cluster)


async def edit_after_preview(cluster: Cluster, driver: Driver, name: str) -> None:
    for call, table, row in ((update(name), "items", 1), (change(name), "parts", 2)):
        proposal = await driver.prepare(call)
        await cluster.edit_outside(table, row)
        await driver.confirm(proposal)


async def fail_second_table(cluster: Cluster, driver: Driver, name: str) -> None:
    """A skipped row raises no error, so only the gate's own rollback takes the first table's write back."""
    await driver.confirm(await driver.prepare(change(name, SKIPPED)))


@dataclass(frozen=True)
class Sabotage:
    database: str
    pattern: str
    replacement: str
    script: Callable[[Cluster, Driver, str], Awaitable[None]]
    # For the second line of defence, in this run's own store.
    store_changes: tuple[str, ...] = ()


CLAIM_GUARD = Sabotage(
    "store",
    r"AND status = 'pending' (AND json_array_length\(approvals\))",
    r"\1",
    cancel_during_confirm,
    ("DROP TRIGGER follows_the_edges ON ai_pending_actions", "DROP INDEX ai_action_outbox_one_for_each_action"),
)
# Every attempt then believes that it is the first.
RECEIPT = Sabotage(
    "target",
    r"(?s)(INSERT INTO countersign\.receipts .*?ON CONFLICT) DO NOTHING",
    r"\1 (action_id) DO UPDATE SET receipt = NULL",
    lose_commits_answers,
)
# Every row then has the same version.
VERSION_CHECK = Sabotage(
    "target", r"sha256\(convert_to\(ROW\(.*?\)::text, 'UTF8'\)\)", "sha256('')", edit_after_preview
)
# What a failed attempt has written so far is then committed with its receipt.
ROLLBACK = Sabotage("target", r"ROLLBACK TO whole", "RELEASE whole", fail_second_table)


async def without_and_with(sabotage: Sabotage, folder: Path) -> tuple[list[Violation], list[Violation]]:
    """The violations after the script has run on the gate as it is, and after it has run again with the sabotage."""
    async with running_cluster(folder) as cluster:
        driver = Driver(cluster.api)
        await sabotage.script(cluster, driver, "intact")
        intact = check(await gather_evidence(cluster, driver))

        proxy = cluster.store_proxy if sabotage.database == "store" else cluster.target_proxy
        proxy.rewrite = Rewrite(sabotage.pattern, sabotage.replacement)
        for statement in sabotage.store_changes:
            await cluster.store.query(statement)
        # Their connections have the true statements prepared.
        await asyncio.gather(*(service.restart() for service in cluster.services.values()))
        await sabotage.script(cluster, driver, "sabotaged")
        if not proxy.rewrite.matches:
            raise RuntimeError(f"no statement on the {sabotage.database} matches {sabotage.pattern} any more")
        return intact, check(await gather_evidence(cluster, driver))
