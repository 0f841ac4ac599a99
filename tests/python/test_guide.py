"""Runs the code blocks of the guides, in order, as one reader would."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import mcp
import pytest

from countersign import Client
from dev_gate import PROGRAMS, ROOT, run_sql

RELEASED_GUIDES = sorted(ROOT.glob("crates/e2e/fixtures/released/*/examples/python.md"))
AS_ASYNCIO_SHELL = """
import ast, asyncio
if program := eval(compile(open("guide.py").read(), "guide.py", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
    asyncio.run(program)
"""


def assert_prints_what_it_says(terminal, page, sign_in):
    program = "\n".join(terminal.blocks(page, "python"))
    (terminal.folder / "guide.py").write_text(program)
    printed = terminal.run(f"{sign_in}\nexec python guide.py")
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", program)


@contextmanager
def python_set_up(terminal, page):
    # The test environment is the install; test_wheel.py tries a fresh one.
    install, start, sign_in = terminal.blocks(page, "sh")
    assert (ROOT / re.fullmatch(r"pip install '(.+)\[langgraph\]'\n", install)[1] / "pyproject.toml").exists()
    (terminal.folder / "countersign.toml").write_text("\n".join(terminal.blocks(page, "toml")))
    with terminal.dev(start):
        yield sign_in


def test_python(terminal):
    set_up, *examples = terminal.blocks("python.md", "python")
    with python_set_up(terminal, "python.md") as sign_in:
        for example in examples:
            framework = re.search(r"^from countersign\.(\w+) import", example, re.MULTILINE)
            model = (
                f"from guide_models import {framework[1]}_model\nmodel = {framework[1]}_model()\n" if framework else ""
            )
            (terminal.folder / "guide.py").write_text(set_up + model + example)
            printed = terminal.run(
                f"{sign_in}\nPYTHONPATH='{Path(__file__).parent}' exec python -c '{AS_ASYNCIO_SHELL}'"
            )
            assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)


@pytest.mark.parametrize("page", RELEASED_GUIDES, ids=lambda page: page.parent.parent.name)
def test_a_released_python_guide(terminal, page):
    with python_set_up(terminal, page) as sign_in:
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
