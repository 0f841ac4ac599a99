"""From `countersign init --sql` to approved and undone changes, through the official MCP client."""

import json
import re

import mcp
import pytest

from callers import callers_of
from model_rules import schema_problems
from sql_cases import cases_in
from sql_tables import tables_of
from sql_trial import expect_equal, run_plain, undo
from sql_values import portable
from sql_worlds import World, chinook_sql, new_baselines, store_sql

# A question and then changes, by their titles in cases/.
STORIES = {
    "chinook": ["top customers", "a price rise", "a merge of two customers", "an invoice with lines and a total"],
    "store": [
        "grouped by the key",
        "a domain and a generated column",
        "a merge of two customers",
        "an order with its items",
        "into both partitions",
    ],
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def ask(client, world, case):
    answer = await client.call_tool("db_query", case.input)
    assert not answer.is_error, answer
    [expected] = run_plain(world, case, writes=False).results
    assert portable(answer.structured_content["rows"]) == portable(expected.rows)


async def change_and_undo(client, world, case):
    callers, approved = world.callers, []

    async def approve(*_):
        for action in callers.send("GET", "/actions?status=pending", callers.person_token).body["actions"]:
            approved.append((action, world.target.delta().lines()))
            callers.decide("confirm", action)

    result = await client.call_tool("db_change", case.input | {"reason": case.name}, progress_callback=approve)
    assert result.structured_content.get("status") == "confirmed", result
    [(action, written_before_approval)] = approved
    assert written_before_approval == []
    expect_equal(
        "the tables", world.target.delta().through(world.visible).lines(), run_plain(world, case).delta.lines()
    )
    undo(world, action)
    world.target.restore()


@pytest.mark.anyio
@pytest.mark.parametrize("name", STORIES)
async def test_each_change_is_one_call_and_one_approval_and_can_be_undone(server, terminal, name):
    cases = {case.name.partition(": ")[2]: case for case in cases_in(f"{name}_*")}
    question, *changes = (cases[title] for title in STORIES[name])
    with new_baselines(server, chinook_sql() if name == "chinook" else store_sql("visible")) as (url, target, twin):
        printed = terminal.run(f"countersign init --sql {url}")
        snippet = json.loads(printed[printed.index("{") :])["mcpServers"]["countersign"]
        with terminal.dev(re.search(r"countersign dev.*", printed)[0]) as gate, callers_of(gate, "default") as callers:
            world = World(callers, tables_of(twin.connection), target, twin)
            async with mcp.Client(mcp.StdioServerParameters(**snippet)) as client:
                tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
                assert tools.keys() == {"db_describe", "db_query", "db_change", "countersign_wait"}
                assert [problem for schema in tools.values() for problem in schema_problems(schema)] == []
                assert "customer" in (await client.call_tool("db_describe", {})).content[0].text
                await ask(client, world, question)
                for case in changes:
                    await change_and_undo(client, world, case)
