"""Runs the code blocks of the guides, in order, as one reader would."""

import json
import re
from pathlib import Path

import mcp
import pytest

from countersign import Client
from dev_gate import PROGRAMS, ROOT, run_sql

RELEASED_GUIDES = sorted(ROOT.glob("crates/e2e/fixtures/released/*/examples/python.md"))


def assert_prints_what_it_says(terminal, page, sign_in):
    program = "\n".join(terminal.blocks(page, "python"))
    (terminal.folder / "guide.py").write_text(program)
    printed = terminal.run(f"{sign_in}\nexec python guide.py")
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", program)


@pytest.mark.parametrize(
    "page", ["python.md", *RELEASED_GUIDES], ids=lambda page: Path(page).parent.parent.name or "now"
)
def test_python(terminal, page):
    # The test environment is the install; test_wheel.py tries a fresh one.
    install, start, sign_in = terminal.blocks(page, "sh")
    assert (ROOT / re.fullmatch(r"pip install '(.+)\[langgraph\]'\n", install)[1] / "pyproject.toml").exists()
    (terminal.folder / "countersign.toml").write_text("\n".join(terminal.blocks(page, "toml")))
    with terminal.dev(start):
        assert_prints_what_it_says(terminal, page, sign_in)


def test_init(terminal, gate):
    create, init, start, write = terminal.blocks("init.md", "sh")
    database = terminal.env["DATABASE_URL"] = gate.new_database()
    terminal.run(create + init)
    [excerpt] = terminal.blocks("init.md", "toml")
    assert excerpt in (terminal.folder / "countersign.toml").read_text()
    with terminal.dev(start):
        assert "1 Old Road" in terminal.run(write)
    assert run_sql(database, "SELECT address FROM customer") == [("2 New Road",)]


@pytest.mark.anyio
async def test_mcp(terminal):
    start, sign_in = terminal.blocks("mcp.md", "sh")
    [snippet] = terminal.blocks("mcp.md", "json")
    with terminal.dev(start):
        assert_prints_what_it_says(terminal, "mcp.md", sign_in)

        token = terminal.run(f'{sign_in}\necho "$COUNTERSIGN_TOKEN"').strip()
        server = json.loads(snippet.replace('"TOKEN"', f'"{token}"'))["mcpServers"]["countersign"]
        server["env"]["PATH"] = terminal.env["PATH"]
        async with mcp.Client(mcp.StdioServerParameters(**server)) as client:
            assert "catalog_update_products" in [tool.name for tool in (await client.list_tools()).tools]


def test_mcp_servers(terminal):
    # The package is among the test programs already.
    install, init, start, propose = terminal.blocks("mcp-servers.md", "sh")
    assert (PROGRAMS / "node_modules" / install.split()[-1]).exists()
    terminal.run(init)
    plan = terminal.folder / "notes/plan.txt"
    with terminal.dev(start) as gate, Client(gate.url, gate.token("person", tenant="default")) as person:
        terminal.run(propose)
        assert plan.read_text() == "Ship on Monday\n"
        person.confirm(person.actions().actions[0].id)
    assert plan.read_text() == "Ship on Tuesday"

    [example] = terminal.blocks("mcp-servers.md", "toml")
    (terminal.folder / "example.toml").write_text(example)
    terminal.run("countersign check --offline --config example.toml")
