from pathlib import Path

import pytest

from countersign import Client
from dev_gate import running_gate
from driver import COMMANDS, Chat, Driver

NOTES = "CREATE TABLE notes (id serial PRIMARY KEY, tenant_id text NOT NULL, body text NOT NULL)"


@pytest.fixture(scope="session")
def gate():
    with running_gate((Path(__file__).parent / "countersign.toml").read_text(), sql=NOTES) as gate:
        yield gate


@pytest.fixture(scope="session", params=COMMANDS)
def driver(request, gate, tmp_path_factory):
    """Each has a tenant of its own, named as it is."""
    name = request.param
    env = {
        "COUNTERSIGN_URL": gate.url,
        "COUNTERSIGN_TOKEN": gate.token("agent", tenant=name, agent="support"),
        "WORKER_TOKEN": gate.token("worker", tenant=name, agent="support"),
    }
    driver = Driver(name, tmp_path_factory.mktemp(name), env)
    yield driver
    driver.kill()


@pytest.fixture(scope="session")
def person(gate, driver):
    with Client(gate.url, gate.token("person", tenant=driver.name)) as client:
        yield client


@pytest.fixture
def chat(driver, person):
    chat = Chat(driver, person)
    for order in "AB":
        chat.set_version(order, "1")
    return chat
