"""`countersign check` on an http provider, `countersign init --openapi`, and the guide to both."""

import json
import shutil

import pytest
import tomllib

from countersign import Client
from crm_gate import ADA, ADAS_FIELDS, DOCUMENT
from local_http import serving
from scripted_api import ScriptedApi

PROVIDER = '[providers.crm]\nkind = "http"\nurl_env = "CRM_URL"\nopenapi = "crm.yaml"\n'
# Neither command calls the API.
URL = "http://127.0.0.1:9/v1"
GET = 'tier = "read"; operation_id = "getContact"'
UPDATE = 'tier = "write"; operation_id = "updateContact"'


@pytest.fixture
def terminal(terminal):
    shutil.copy(DOCUMENT, terminal.folder / "crm.yaml")
    terminal.env |= {"CRM_URL": URL, "COUNTERSIGN_PROVIDER_API_TOKEN": "unused"}
    return terminal


def complaint(terminal, command):
    done = terminal.attempt(command)
    assert done.returncode != 0, done.stdout
    return done.stdout + done.stderr


def check(terminal, tool, provider="", tenant='tenant = "acme"'):
    text = f'{PROVIDER}{provider}\n[tools."crm.tool"]\nprovider = "crm"\n{tenant}\n{tool}\n'
    (terminal.folder / "countersign.toml").write_text(text.replace("; ", "\n"))
    return complaint(terminal, "countersign check")


def drafted(terminal, arguments="--openapi crm.yaml"):
    terminal.run(f"countersign init --force --api-url {URL} {arguments}; countersign check")
    return tomllib.loads((terminal.folder / "countersign.toml").read_text())


@pytest.mark.parametrize(
    ("tool", "words"),
    [
        ('tier = "read"; operation_id = "searchContacts"', "only_reads = true"),
        ('tier = "read"; operation_id = "updateContact"; only_reads = true', "a PATCH may write"),
        ('tier = "write"; operation_id = "deleteContact"', 'tier = "danger"'),
        ('tier = "write"; operation_id = "archiveContact"; intent = "delete"', 'tier = "danger"'),
        ('tier = "read"; operation_id = "getContacts"', '"getContact"'),
        ('tier = "read"; method = "GET"', "names one operation"),
        ('tier = "read"; method = "TRACE"; path = "/a"', "doesn't send"),
        ('tier = "read"; method = "GET"; path = "/a/../b"', "not a plain path"),
        ('tier = "write"; operation_id = "uploadPhoto"', "multipart/form-data"),
        (f"{GET}; preview = {{}}", "preview"),
        (f'{UPDATE}; preview = {{ operation_id = "deleteContact" }}', "must be a GET"),
        (f'{UPDATE}; preview = {{ operation_id = "getCustomer" }}', "nothing gives {customer}"),
        (f'{UPDATE}; preview = {{ operationId = "getContact" }}', "operation_id"),
        (f'{UPDATE}; preview = {{ at = "data" }}', "JSON Pointer"),
        (f'{GET}; headers = {{ Authorization = "Bearer x" }}', "holds a credential"),
        (f'{GET}; headers = {{ Host = "other" }}', "the gate sets"),
        (f'{GET}; headers = {{ X-Tenant = "{{tennant}}" }}', "stands for nothing"),
    ],
)
def test_a_wrong_tool_is_refused_with_its_line_and_a_fix(terminal, tool, words):
    said = check(terminal, tool)
    assert [part for part in ["countersign.toml:", "fix:", words] if part not in said] == [], said


@pytest.mark.parametrize(
    ("provider", "words"),
    [
        ('auth = "basic"', "no token"),
        ('token_env = "CRM_URL"; auth = "digest"', '"bearer", "basic"'),
        ('token_env = "UNSET"', "UNSET is not set"),
        ('secret_env = "CRM_URL"', "secret_env"),
    ],
)
def test_a_wrong_provider_is_refused(terminal, provider, words):
    assert words in check(terminal, GET, provider)


def test_a_tool_names_its_tenant_or_passes_the_caller_on(terminal):
    assert "{tenant}" in check(terminal, GET, tenant="")


def test_init_gives_tiers_pairs_writes_with_their_get_and_says_what_it_left_out(terminal):
    tools = {
        name: (tool["tier"], tool.get("preview", {}).get("operation_id"))
        for name, tool in drafted(terminal)["tools"].items()
    }
    assert tools == {
        "api.list_contacts": ("read", None),
        "api.create_contact": ("write", None),
        "api.search_contacts": ("write", None),
        "api.get_contact": ("read", None),
        "api.replace_contact": ("write", "getContact"),
        "api.update_contact": ("write", "getContact"),
        "api.delete_contact": ("danger", "getContact"),
        "api.archive_contact": ("write", "getContact"),
        "api.delete_all_customers": ("danger", None),
        "api.get_customer": ("read", None),
        "api.update_customer": ("write", "getCustomer"),
        "api.delete_customer": ("danger", "getCustomer"),
    }
    assert "multipart/form-data" in (terminal.folder / "countersign.toml").read_text()


def test_init_chooses_by_tag_and_by_path(terminal):
    assert len(drafted(terminal, "--openapi crm.yaml --tags Billing")["tools"]) == 4
    assert list(drafted(terminal, "--openapi crm.yaml --paths /customers/all")["tools"]) == ["api.delete_all_customers"]
    assert "billing, contacts" in complaint(
        terminal, f"countersign init --force --openapi crm.yaml --api-url {URL} --tags x"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"swagger": "2.0"}', "Swagger 2.0"),
        ("<html>", "not an OpenAPI 3"),
        ('{"openapi": ', "line 1"),
        ("", "not an OpenAPI 3"),
    ],
)
def test_init_says_what_is_wrong_with_a_document(terminal, text, words):
    (terminal.folder / "wrong").write_text(text)
    assert words in complaint(terminal, f"countersign init --openapi wrong --api-url {URL}")
    assert not (terminal.folder / "countersign.toml").exists()


def test_init_copes_with_a_3_1_document_whose_schemas_all_refer_to_each_other(terminal):
    references = {f"thing{n}": {"$ref": f"#/components/schemas/thing{n}"} for n in range(8)}
    schemas = {name: {"type": ["object", "null"], "properties": references} for name in references}
    paths = {
        f"/{name}/{{id}}": {"get": {}, "put": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}
        for name, schema in list(references.items())[:2]
    }
    document = {"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}}
    (terminal.folder / "tangle.json").write_text(json.dumps(document))
    tools = drafted(terminal, "--openapi tangle.json")["tools"]
    assert (len(tools), tools["api.put_thing0_id"]["preview"]) == (4, {"path": "/thing0/{id}"})


def test_the_guide(terminal):
    init, start, propose = terminal.blocks("http-apis.md", "sh")
    with serving(ScriptedApi()) as api:
        api.records[ADA] = ADAS_FIELDS
        terminal.env |= {"CRM_URL": api.url, "CRM_TOKEN": "open-sesame"}
        terminal.run(init)
        with terminal.dev(start) as gate, Client(gate.url, gate.token("person", tenant="default")) as person:
            terminal.run(propose)
            assert api.writes == []
            person.confirm(person.actions().actions[0].id)
    assert api.records[ADA]["name"] == "Ada L."

    [example] = terminal.blocks("http-apis.md", "toml")
    (terminal.folder / "example.toml").write_text(example)
    terminal.run("countersign check --config example.toml")
