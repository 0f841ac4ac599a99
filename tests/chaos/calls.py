"""Makes up one episode's calls, on one tenant's rows."""

import itertools
from random import Random

from api import Json
from callers import TENANTS
from cluster import CONTENDED_ROWS, Cluster
from journal import Call, provider_of

# The quantities for which the trigger obstruct raises an error, and skips the row.
REFUSED, SKIPPED = -1, -2
# The same API, without and with an idempotency key.
APIS = ("http", "keyed")


class Calls:
    def __init__(self, cluster: Cluster, random: Random, tenant: str, number: int) -> None:
        self._cluster, self._random, self._tenant = cluster, random, tenant
        self.other_tenant = random.choice([other for other in TENANTS if other != tenant])
        # Names for calls and marks, and ids for rows, that no other episode has.
        self._unique = itertools.count(1000 + number * 100)

    def _values(self) -> Json:
        # A few records fail at the write.
        fails = self._random.random() < 0.03
        quantity = self._random.choice([REFUSED, SKIPPED]) if fails else self._random.randrange(1000)
        return {"mark": f"mark-{next(self._unique)}", "quantity": quantity}

    def _call(self, tool: str, arguments: Json, preview: Json | None = None) -> Call:
        return Call(f"call-{next(self._unique)}", tool, arguments, preview)

    def _set(self, table: str, row: int) -> str:
        return "UPDATE {} SET mark = '{mark}', quantity = {quantity} WHERE id = {}".format(table, row, **self._values())

    def _literals(self) -> str:
        return "'{mark}', {quantity}".format(**self._values())

    async def _own_rows(self, count: int = 1) -> list[int]:
        rows = [next(self._unique) for _ in range(count)]
        await self._cluster.add_rows(self._tenant, *rows)
        return rows

    def rows(self, tenant: str | None = None) -> list[int]:
        return self._random.sample(CONTENDED_ROWS[tenant or self._tenant], self._random.randint(1, 4))

    def update(self, rows: list[int], tool: str = "update") -> Call:
        return self._call(tool, {"records": [{"id": row, "patch": self._values()} for row in rows]})

    def insert(self) -> Call:
        # The table picks the ids, so no key stands in the way of a second insert.
        return self._call(
            "insert", {"records": [{"values": self._values()} for _ in range(self._random.randint(1, 2))]}
        )

    async def delete(self) -> Call:
        # Rows of its own, so that a delete in the audit can only be this call's.
        return self._call(
            "delete", {"records": [{"id": row} for row in await self._own_rows(self._random.randint(1, 2))]}
        )

    async def change(self, rows: list[int]) -> Call:
        """Updates these items and their parts in any order, and may add an item with a part, or delete one."""
        statements = [self._set(table, row) for table in ("items", "parts") for row in rows[:2]]
        if self._random.random() < 0.5:
            statements.append(
                f"WITH item AS (INSERT INTO items (mark, quantity) VALUES ({self._literals()}) RETURNING id) "
                f"INSERT INTO parts (item_id, mark, quantity) SELECT id, {self._literals()} FROM item"
            )
        if self._random.random() < 0.3:
            (row,) = await self._own_rows()
            await self._cluster.add_parts(self._tenant, row)
            # Its part goes by cascade.
            statements.append(f"DELETE FROM items WHERE id = {row}")
        if self._random.random() < 0.2:
            # This one must find no row.
            statements.append(self._set("items", self.rows(self.other_tenant)[0]))
        self._random.shuffle(statements)
        return self._call("change", {"sql": "; ".join(statements)})

    def http_update(self, row: int, tool: str | None = None) -> Call:
        tool = tool or f"{self._random.choice(APIS)}.update"
        return self._call(tool, {"path": {"id": row}, "body": self._values()})

    async def http_call(self) -> Call:
        """On a row that nobody else changes, so that a key must settle the outcome."""
        api, draw = self._random.choice(APIS), self._random.random()
        if draw < 0.4:
            return self._call(f"{api}.insert", {"body": self._values()})
        (row,) = await self._own_rows()
        return self.http_update(row) if draw < 0.8 else self._call(f"{api}.delete", {"path": {"id": row}})

    # The stale check of the next two isn't atomic. On a row that nothing races for, it must hold all the same.
    async def mcp_update(self, tenant: str | None = None) -> Call:
        (row,) = await self._own_rows()
        return self._call(f"mcp.update_{tenant or self._tenant}", {"id": row, **self._values()})

    async def runtime_update(self) -> Call:
        (row,), values = await self._own_rows(), self._values()
        diffs = [{"field": name, "after": value} for name, value in values.items()]
        record = {"recordId": str(row), "label": "0", "recordVersion": "0", "fieldDiff": diffs}
        return self._call("runtime.update", {"id": row, **values}, {"records": [record]})

    async def any_update(self, rows: list[int]) -> Call:
        """By a provider whose stale check is atomic."""
        (tool,) = self._random.choices(
            ["change", "grpc.update", "http.update", "keyed.update", "update"], [3, 2, 1, 1, 5]
        )
        return await self._update_by(tool, rows)

    async def _update_by(self, tool: str, rows: list[int]) -> Call:
        if provider_of(tool) in APIS:
            return self.http_update(min(rows), tool)
        return await self.change(rows) if tool == "change" else self.update(rows, tool)

    async def like(self, call: Call) -> Call:
        """Other input for the same tool, which is one of any_update's."""
        return await self._update_by(call.tool, self.rows())

    async def table_call(self) -> Call:
        draw = self._random.random()
        return self.update(self.rows()) if draw < 0.5 else self.insert() if draw < 0.8 else await self.delete()

    async def postgres_call(self) -> Call:
        return await self.change(self.rows()) if self._random.random() < 0.25 else await self.table_call()

    async def undoable_call(self) -> Call:
        return self.http_update(self.rows()[0]) if self._random.random() < 0.15 else await self.postgres_call()

    async def divisible_call(self) -> Call:
        """One of which a person may confirm some records."""
        return self.update(self.rows(), "grpc.update") if self._random.random() < 0.2 else await self.table_call()

    async def any_call(self) -> Call:
        (provider,) = self._random.choices(["postgres", "grpc", "http", "mcp", "runtime"], [52, 10, 18, 10, 10])
        if provider == "grpc":
            return self.update(self.rows(), "grpc.update")
        if provider == "http":
            return await self.http_call()
        makers = {"postgres": self.postgres_call, "mcp": self.mcp_update, "runtime": self.runtime_update}
        return await makers[provider]()
