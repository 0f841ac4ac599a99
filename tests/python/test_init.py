"""`countersign init` on a database: what it writes, and the way from there to an approved write."""

import json
import re
from pathlib import Path

import mcp
import pytest
import tomllib

from countersign import Client
from dev_gate import ROOT, free_port, run_sql
from mcp_clients import official_client
from terminal import new_terminal

CRM = Path(__file__).parent / "crm.sql"
CHINOOK = ROOT.parent / "shared/data/chinook.sql"


@pytest.fixture(scope="module")
def crm(gate):
    return gate.new_database(CRM.read_text())


@pytest.fixture(scope="module")
def initialized(crm):
    with new_terminal() as terminal:
        terminal.run(f"countersign init {crm}")
        yield terminal


def text_of(terminal):
    return (terminal.folder / "countersign.toml").read_text()


def tools_of(terminal):
    return tomllib.loads(text_of(terminal))["tools"]


def test_the_file_passes_check_and_the_database_was_only_read(terminal, gate):
    database = gate.new_database(CRM.read_text())
    terminal.run(f"countersign init {database}; countersign check --offline")
    assert run_sql(database, "SELECT to_regnamespace('countersign')") == [(None,)]
    # `dev` makes that table. The test with an MCP client runs the whole check after it has.
    [problem] = re.findall(r"^error: .*", terminal.attempt("countersign check").stderr, re.MULTILINE)
    assert "no receipts table" in problem


def test_a_table_gets_four_tools_with_tiers_labels_and_its_tenant_column(initialized):
    tools = tools_of(initialized)
    tiers = {tool["operation"]: tool["tier"] for name, tool in tools.items() if name.startswith("customer.")}
    assert tiers == {"select": "read", "insert": "write", "update": "write", "delete": "danger"}
    update = tools["customer.update"]
    assert update["columns"] == ["company_id", "last_name", "address"]
    assert (update["tenant_column"], update["label_column"]) == ("tenant_id", "last_name")
    assert update["references"] == {"company_id": {"label_column": "name"}}


def test_secrets_are_left_out(initialized, crm):
    columns = {column for tool in tools_of(initialized).values() for column in tool["columns"]}
    assert not columns & {"password_hash", "apiKey", "token"}
    assert "look like secrets: password_hash, apiKey" in text_of(initialized)
    assert re.search(r":(\w+)@", crm)[1] not in text_of(initialized)
    assert (initialized.folder / ".countersign/init.json").stat().st_mode & 0o077 == 0


def test_what_cant_be_gated_safely_is_left_out_with_the_reason(initialized):
    tools, text = tools_of(initialized), text_of(initialized)
    assert not [name for name in tools if name.startswith(("country.", "login.", "everyone."))]
    assert [name for name in tools if name.startswith("visit.")] == ["visit.select"]
    for reason in ["country is left out: it has no tenant", "login is left out: its key", "visit has no key"]:
        assert reason in text


def test_odd_names_survive(initialized):
    tools = tools_of(initialized)
    odd = tools['Größe "XL".list.update']
    assert (odd["columns"], odd["tenant_column"]) == (["a\nb"], "TenantId")
    assert {"public.company.update", "archive.company.update"} < set(tools)


def test_tables_and_tenants_can_be_chosen(terminal, crm):
    terminal.run(f"countersign init {crm} --tables country,everyone --tenant south")
    tools = tools_of(terminal)
    assert tools["country.update"]["tenant"] == "south"
    assert [name for name in tools if not name.startswith("country.")] == ["everyone.select"]

    terminal.run(f"countersign init {crm} --tenant-column code --force")
    assert {(tool["table"], tool["tenant_column"]) for tool in tools_of(terminal).values()} == {
        ("public.country", "code")
    }


def test_an_existing_file_is_kept(terminal, crm):
    (terminal.folder / "countersign.toml").write_text("# Mine")
    refused = terminal.attempt(f"countersign init {crm}")
    assert (refused.returncode != 0, text_of(terminal)) == (True, "# Mine")
    assert "--force" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "give a database URL"),
        ("nonsense", "no postgres:// in front"),
        ("postgres://me:hunter2@127.0.0.1:{closed}/shop", "can't connect"),
        ("{crm} --tables custmer", "customer"),
        ("{crm} --tenant-column owner", "no table has a column"),
        ("{crm} --tables login", "nothing there can be a tool"),
        ("-- ./no-such-server", "can't run"),
        ("--mcp-url http://127.0.0.1:{closed}/mcp?key=hunter2", "unavailable"),
    ],
)
def test_bad_arguments_write_nothing(terminal, crm, arguments, complaint):
    refused = terminal.attempt(f"countersign init {arguments.format(crm=crm, closed=free_port())}")
    assert refused.returncode != 0
    assert complaint in refused.stderr
    assert "hunter2" not in refused.stderr
    assert [path.name for path in terminal.folder.iterdir()] == ["bin"]


@pytest.fixture(params=["crm", "chinook"])
def customers(request, gate):
    """A database whose first customer is a Gonçalves, and that customer's tenant."""
    if request.param == "crm":
        return request.getfixturevalue("crm"), "north"
    if not CHINOOK.exists():
        pytest.skip("the Chinook test: ../shared/data/chinook.sql is not there")
    # The dump begins by creating its own database.
    return gate.new_database(CHINOOK.read_text().partition("\\c chinook;")[2]), "default"


@pytest.mark.anyio
async def test_an_mcp_client_changes_an_address_with_what_init_printed(terminal, customers):
    database, tenant = customers
    printed = terminal.run(f"countersign init {database}")
    snippet = json.loads(printed[printed.index("{") :])["mcpServers"]["countersign"]
    url, token = snippet["env"]["COUNTERSIGN_URL"], snippet["env"]["COUNTERSIGN_TOKEN"]

    def address():
        return run_sql(database, "SELECT address FROM customer WHERE customer_id = 1")[0][0]

    async def move(client, new):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,48}", name) for name in names)
        found = await client.call_tool("customer_select", {"filters": [{"column": "last_name", "value": "Gonçalves"}]})
        assert not found.is_error, found
        [customer] = found.structured_content["records"]
        old, while_waiting = address(), []

        async def confirm(*_):
            for action in person.actions(status="pending").actions:
                [change] = action.records[0].field_diff
                while_waiting.append((address(), change.before, change.after))
                person.confirm(action.id)

        change = {"id": customer["id"], "patch": {"address": new}}
        result = await client.call_tool("customer_update", change, progress_callback=confirm)
        assert while_waiting == [(old, old, new)]
        assert (result.structured_content["status"], address()) == ("confirmed", new)

    with (
        terminal.dev(re.search(r"countersign dev.*", printed)[0]) as gate,
        Client(url, gate.token("person", tenant=tenant)) as person,
    ):
        async with mcp.Client(mcp.StdioServerParameters(**snippet)) as client:
            await move(client, "3 Pipe Lane")
        async with official_client("http", url, token, wait_seconds=55) as client:
            await move(client, "4 Socket Street")
        terminal.run("countersign check")


def test_a_person_is_labelled_by_name_and_not_by_job_title(terminal, gate):
    database = gate.new_database("CREATE TABLE employee (id serial PRIMARY KEY, title text, last_name text)")
    terminal.run(f"countersign init {database}")
    assert tools_of(terminal)["employee.update"]["label_column"] == "last_name"
