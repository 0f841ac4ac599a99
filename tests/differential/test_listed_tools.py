"""The tools that the gate lists can be handed to a model's API as they are."""

import pytest
from jsonschema import Draft202012Validator

from callers import agent_section, callers_of, section
from column_types import PRELUDE, TYPES
from dev_gate import running_gate
from mcp_clients import SESSIONLESS, raw_client
from model_rules import NAME, nodes, schema_problems

TIERS = {"select": "read", "insert": "write", "update": "write", "delete": "danger"}
COLUMNS = {f"c{n}": type for n, type in enumerate(TYPES)}
LONG = "customer_subscription_billing_address_change_requests"
# A tool's name before its verb, and its table.
SUBJECTS = {
    "nullable": "nullable",
    "required": "required",
    f"billing.{LONG}": "paired",
    f"billing.{LONG}_archive": "paired",
    "2024_orders": "paired",
    "-dash": "paired",
    'Größe "XL".list': "paired",
    "注文": "paired",
    "a" * 41: "paired",
    "a" * 42: "paired",
}
TOOLS = [f"{subject}.{verb}" for subject in SUBJECTS for verb in TIERS]
TABLES = f"""
CREATE TABLE nullable (id serial PRIMARY KEY, {", ".join(f"{name} {type.sql}" for name, type in COLUMNS.items())});
CREATE TABLE required (id uuid PRIMARY KEY, {", ".join(f"{c} {type.sql} NOT NULL" for c, type in COLUMNS.items())});
CREATE TABLE paired (
    day date, mood mood, "two words" text, owner int REFERENCES nullable, PRIMARY KEY (day, mood)
);
"""


def tool_section(name):
    subject, _, verb = name.rpartition(".")
    table = SUBJECTS[subject]
    key = {"nullable": [], "required": ["id"], "paired": ["day", "mood"]}[table] if verb == "insert" else []
    columns = key + (["two words", "owner"] if table == "paired" else list(COLUMNS))
    keys = {"tier": TIERS[verb], "operation": verb, "table": table, "columns": columns, "tenant": "acme"}
    return section("tools", name, provider="db", **keys)


@pytest.fixture(scope="module")
def listings(server):
    """For each way of listing, the schemas by name."""
    provider = section("providers", "db", kind="postgres", url_env="TEST_URL")
    config = "".join([provider, *map(tool_section, TOOLS), agent_section(TOOLS)])
    with (
        running_gate(config, env={"TEST_URL": server.new_database(PRELUDE + TABLES)}) as gate,
        callers_of(gate) as callers,
        raw_client("http", SESSIONLESS, gate.url, callers.agent_token, wait_seconds=0) as client,
    ):
        listed = {"http": callers.tools(), "mcp": client.request("tools/list")["result"]["tools"]}
    return {way: {tool["name"]: tool["inputSchema"] for tool in tools} for way, tools in listed.items()}


def test_every_tool_is_listed_under_a_name_of_its_own(listings):
    # Over HTTP a name is the configuration's, since calls are made with it.
    assert sorted(listings["http"]) == sorted(TOOLS)
    assert len(listings["mcp"].keys() - {"countersign_wait"}) == len(TOOLS)


def test_names_for_models_fit_every_api(listings):
    assert [name for name in listings["mcp"] if not NAME.fullmatch(name)] == []


@pytest.mark.parametrize("verb", TIERS)
def test_a_name_that_is_made_to_fit_keeps_its_verb(listings, verb):
    assert len([name for name in listings["mcp"] if f"_{verb}" in name]) == len(SUBJECTS), list(listings["mcp"])


@pytest.mark.parametrize("way", ["http", "mcp"])
def test_schemas_fit_every_api(listings, way):
    problems = [f"{name}: {problem}" for name, schema in listings[way].items() for problem in schema_problems(schema)]
    if problems:
        pytest.fail("\n".join([f"{len(problems)} problems, among them:", *problems[:: len(problems) // 20 + 1]]), False)


@pytest.mark.parametrize("way", ["http", "mcp"])
def test_the_objects_of_table_tools_stay_closed(listings, way):
    schemas = {name: schema for name, schema in listings[way].items() if name != "countersign_wait"}
    objects = [(name, *node) for name, schema in schemas.items() for node in nodes(schema)]
    objects = [(name, path, node) for name, path, node in objects if node.get("properties")]
    assert [(name, path) for name, path, node in objects if node.get("additionalProperties") is not False] == []


def test_schemas_still_take_what_the_columns_take(listings):
    """A schema that fits the APIs by saying less than the truth would make a model's good call look bad."""
    validator = Draft202012Validator(listings["http"]["nullable.update"])
    # Too large for smallint, too long for a string type, or not positive: these a schema may well refuse.
    doubtful = ("smallint", "positive", "varchar", "char", "code")
    sent = [(name, value) for name, type in COLUMNS.items() for value in [None, *type.values]]
    sent = [(name, value) for name, value in sent if value is None or not COLUMNS[name].sql.startswith(doubtful)]
    refused = [(COLUMNS[c].sql, value) for c, value in sent if not validator.is_valid({"id": 1, "patch": {c: value}})]
    assert refused == []


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["string", "null"]},
        {"type": "array"},
        {"anyOf": [{"type": "array"}, {"type": "null"}]},
        {"type": "string", "enum": ["a", None]},
        {"type": "integer", "enum": [1]},
        {"oneOf": [{"type": "string"}]},
        {"$ref": "#"},
        {"type": "string", "format": "uuid"},
        {"type": "object", "properties": {}, "required": ["a"]},
        {"type": "text"},
    ],
)
def test_the_rules_catch_a_bad_schema(schema):
    assert list(schema_problems({"type": "object", "properties": {"a": {"type": "string"}}})) == []
    assert list(schema_problems({"type": "object", "properties": {"a": schema}}))
