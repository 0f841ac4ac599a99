"""A gate with the three SQL tools on one database, beside a twin that holds only what the gate's SQL may see."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from callers import Callers, agent_section, callers_of, section
from dev_gate import ROOT, running_gate
from sql_tables import TENANT_COLUMN, Baseline, tables_of
from sql_values import load_as_the_gate_does
from twins import new_twins

TIERS = {"describe": "read", "query": "read", "change": "write"}
INSERT_ONLY = "payment"


def store_sql(*parts):
    return "".join((Path(__file__).parent / f"store/{part}.sql").read_text() for part in parts)


def chinook_sql():
    dump = ROOT.parent / "shared/data/chinook.sql"
    if not dump.exists():
        pytest.skip("the Chinook test: ../shared/data/chinook.sql is not there")
    # The dump begins by creating its own database.
    return dump.read_text().partition("\\c chinook;")[2]


def table_section(table, has_tenants):
    keys = {"tenant_column": TENANT_COLUMN} if has_tenants else {"tenant": "acme"}
    keys["select"] = table.columns
    if not table.is_view:
        keys["insert"] = table.writable
    if not table.is_view and table.name != INSERT_ONLY:
        keys |= {"update": table.writable, "delete": True}
    return section("providers", "db", "tables", table.sql, **keys)


def configuration(visible, actual, provider):
    tools = {f"db.{verb}": {"provider": "db", "tier": tier, "operation": verb} for verb, tier in TIERS.items()}
    return "".join(
        [
            section("providers", "db", kind="postgres", url_env="TEST_URL", **provider),
            *(table_section(table, TENANT_COLUMN in actual[name].columns) for name, table in visible.items()),
            *(section("tools", name, **keys) for name, keys in tools.items()),
            agent_section(tools, max_danger_records=10_000),
        ]
    )


@dataclass
class World:
    callers: Callers
    visible: dict
    """The declared tables, with the columns that SQL sees."""
    target: Baseline
    twin: Baseline

    def query(self, sql, **more):
        return self.callers.read("db.query", {"sql": sql, **more})

    def change(self, sql, **more):
        return self.callers.prepare("db.change", {"sql": sql, **more})

    def sql(self, statement):
        """Runs it in the gate's database, behind the gate's back."""
        cursor = self.target.connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def new_baselines(server, visible_sql, unseen_sql=""):
    """Yields the URL of the gate's database, its baseline, and the twin's."""
    with new_twins(server, lambda connection: connection.execute(visible_sql)) as twins:
        twins.target.execute(unseen_sql)
        for connection in (twins.target, twins.twin):
            load_as_the_gate_does(connection)
        yield twins.url, Baseline(twins.target), Baseline(twins.twin)


@contextmanager
def new_world(server, visible_sql, unseen_sql="", **provider):
    with new_baselines(server, visible_sql, unseen_sql) as (url, target, twin):
        visible = tables_of(twin.connection)
        config = configuration(visible, tables_of(target.connection), provider)
        with running_gate(config, env={"TEST_URL": url}) as gate, callers_of(gate) as callers:
            yield World(callers, visible, target, twin)


def new_store(server, *unseen_parts, **provider):
    return new_world(server, store_sql("visible"), store_sql(*unseen_parts), functions=["public.slugify"], **provider)
