"""A pytest plugin: one gate in front of the scripted API."""

import json
import socket

import pytest
import tomllib

from crm_gate import ADA, ADAS_FIELDS, DOCUMENT, SECRETS, Desk
from dev_gate import running_gate
from local_http import serving
from scripted_api import ScriptedApi


@pytest.fixture(scope="session")
def crm_gate():
    config = DOCUMENT.with_suffix(".toml").read_text().replace(DOCUMENT.name, str(DOCUMENT))
    tools = json.dumps(list(tomllib.loads(config)["tools"]))
    config += f'[agents.assistant]\nmutation_policy = "confirm-required"\ntools = {tools}\n'
    with serving(ScriptedApi()) as api, socket.socket() as deaf:
        # Bound and not listening, so it refuses connections and nothing else can take its port.
        deaf.bind(("127.0.0.1", 0))
        urls = {"CRM_URL": api.url, "DOWN_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        with running_gate(config, env=SECRETS | urls) as gate:
            yield gate, api


@pytest.fixture
def crm(crm_gate):
    """The API, which holds only Ada."""
    _, api = crm_gate
    api.reset()
    api.records[ADA] = dict(ADAS_FIELDS)
    yield api
    api.test_is_over.set()


@pytest.fixture
def desk(crm_gate, crm):
    with Desk(crm_gate[0]) as desk:
        yield desk
