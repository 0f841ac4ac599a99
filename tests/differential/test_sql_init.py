"""What `countersign init --sql` writes."""

import re

import pytest
import tomllib

from callers import callers_of
from dev_gate import ROOT, run_sql
from sql_worlds import TIERS, store_sql


@pytest.fixture(scope="module")
def crm(server):
    return server.new_database((ROOT / "tests/python/crm.sql").read_text())


def initialize(terminal, arguments):
    """Returns the file's text, and its tables."""
    terminal.run(f"countersign init --sql {arguments}; countersign check --offline")
    text = (terminal.folder / "countersign.toml").read_text()
    return text, tomllib.loads(text)["providers"]["db"]["tables"]


def test_it_writes_three_tools_and_a_visible_cap_and_only_reads(terminal, server):
    database = server.new_database("CREATE TABLE note (id serial PRIMARY KEY, body text)")
    text, tables = initialize(terminal, database)
    config = tomllib.loads(text)
    tools = {name: (tool["operation"], tool["tier"]) for name, tool in config["tools"].items()}
    assert tools == {f"db.{verb}": (verb, tier) for verb, tier in TIERS.items()}
    [agent] = config["agents"].values()
    assert (sorted(agent["tools"]), agent["max_danger_records"]) == (sorted(tools), 1000)
    note = tables["public.note"]
    assert [note[key] for key in ("tenant", "insert", "update", "delete")] == ["default", ["body"], ["body"], True]
    assert run_sql(database, "SELECT to_regnamespace('countersign')") == [(None,)]


def test_secrets_and_the_tenant_column_are_in_no_grant(terminal, crm):
    text, tables = initialize(terminal, crm)
    granted = {
        name for table in tables.values() for key in ("select", "insert", "update") for name in table.get(key, [])
    }
    assert not granted & {"password_hash", "apiKey", "token", "tenant_id", "TenantId"}
    assert tables["public.customer"]["tenant_column"] == "tenant_id"
    assert "password_hash, apiKey" in text
    assert re.search(r":(\w+)@", crm)[1] not in text


def test_what_cant_be_gated_safely_is_left_out_and_views_are_commented_out(terminal, crm):
    text, tables = initialize(terminal, crm)
    assert not tables.keys() & {"public.country", "public.login", "public.everyone"}
    assert not tables["public.visit"].keys() & {"insert", "update", "delete"}
    assert re.search(r'^# *\[providers\.db\.tables\."public\.everyone"\]', text, re.MULTILINE)


def test_tables_and_tenants_can_be_chosen(terminal, crm):
    _, tables = initialize(terminal, f"{crm} --tables country,everyone --tenant south")
    assert tables.keys() == {"public.country", "public.everyone"}
    assert tables["public.country"]["tenant"] == "south"
    assert not tables["public.everyone"].keys() & {"insert", "update", "delete"}


def test_a_partitioned_table_is_declared_once(terminal, server):
    _, tables = initialize(terminal, server.new_database(store_sql("visible")))
    assert [name for name in tables if "event" in name] == ["public.event"]
    assert not {"id", "stock_value"} & {*tables["public.product"]["insert"], *tables["public.product"]["update"]}


def test_an_existing_file_is_kept(terminal, crm):
    (terminal.folder / "countersign.toml").write_text("# Mine")
    assert "--force" in terminal.attempt(f"countersign init --sql {crm}").stderr
    assert (terminal.folder / "countersign.toml").read_text() == "# Mine"


def test_the_gate_runs_on_it_with_odd_names_and_two_schemas(terminal, crm):
    initialize(terminal, crm)
    with terminal.dev("countersign dev") as gate, callers_of(gate, "north") as callers:
        terminal.run("countersign check")

        def rows(sql):
            return callers.read("db.query", {"sql": sql}).body["output"]["rows"]

        assert rows("SELECT * FROM customer") == [["1", None, "Gonçalves", "1 Old Road"]]
        assert (rows("SELECT name FROM company"), rows("SELECT name FROM archive.company")) == ([["Northern"]], [])
        odd = '"Größe ""XL"".list"'
        staged = callers.prepare("db.change", {"sql": f"INSERT INTO {odd} (\"a\nb\") VALUES ('x')"})
        assert callers.decide("confirm", staged.action).action["status"] == "confirmed"
        assert run_sql(crm, f"TABLE {odd}") == [(1, "north", "x")]
