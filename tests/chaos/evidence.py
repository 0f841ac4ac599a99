"""What the checker goes by: the target's audit, the store, the stream and the driver's journal."""

from dataclasses import dataclass, field

from api import Json
from cluster import Cluster
from driver import Driver
from journal import Entry
from processes import holds_in_time
from stream import Event, read_events

SOON_OVERDUE = "status = 'pending' AND expires_at < now() + interval '1 minute'"


@dataclass(frozen=True)
class Write:
    table: str
    operation: str
    old: Json
    new: Json
    transaction: str
    role: str = ""


@dataclass(frozen=True)
class Action:
    id: str
    status: str
    decided_by: str | None
    error: str | None
    failed_record_ids: list[str]
    should_have_expired: bool
    # The action that it revises or undoes.
    original_id: str | None = None


@dataclass(frozen=True)
class Evidence:
    journal: dict[str, Entry]
    writes: list[Write]
    actions: dict[str, Action]
    events: list[Event]
    # Of each item at the end, by its id. It counts the outside edits too, which the audit lacks.
    revisions: dict[str, int] = field(default_factory=dict)


async def settle(cluster: Cluster) -> None:
    """Gives the gate time to finish. What it leaves undone is for the checker to report."""
    unfinished = f"""
        SELECT 1 FROM ai_pending_actions WHERE status = 'executing' OR {SOON_OVERDUE}
        UNION ALL SELECT 1 FROM ai_action_outbox WHERE published_at IS NULL LIMIT 1"""

    async def is_quiet() -> bool:
        for server in cluster.servers.values():
            await server.process.require_alive()
        return not await cluster.store.primary.query(unfinished)

    await holds_in_time(is_quiet)


async def gather_evidence(cluster: Cluster, driver: Driver) -> Evidence:
    await settle(cluster)
    actions = await cluster.store.primary.query(f"""
        SELECT id::text, status, resolved_by_user_id AS decided_by, execution_result -> 'error' ->> 'code' AS error,
               ARRAY(SELECT record ->> 'recordId' FROM json_array_elements(failed_records) record) AS failed_record_ids,
               {SOON_OVERDUE} AS should_have_expired, origin ->> 'actionId' AS original_id
        FROM ai_pending_actions""")
    writes = await cluster.target.query("SELECT * FROM audit")
    items = await cluster.target.query("SELECT id::text, revision FROM items")
    return Evidence(
        driver.journal,
        [
            Write(
                row["relation"], row["operation"], row["old"] or {}, row["new"] or {}, row["transaction"], row["role"]
            )
            for row in writes
        ],
        {row["id"]: Action(**row) for row in actions},
        await read_events(cluster.nats.port.number),
        {item["id"]: item["revision"] for item in items},
    )
