from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest

from countersign import Client
from dev_gate import running_gate
from notified_gate import running_notified_gate
from terminal import new_terminal

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def terminal():
    with new_terminal() as terminal:
        yield terminal


@pytest.fixture(scope="module")
def start_gate():
    """`start_gate(toml, sql=..., env=...)` runs `countersign dev` until the module's tests are over."""
    with ExitStack() as gates:
        yield lambda config, **options: gates.enter_context(running_gate(config, **options))


@pytest.fixture(scope="session")
def shop():
    """The configuration and the tables that most tests use, as arguments for `start_gate`."""
    return {"config": (HERE / "shop.toml").read_text(), "sql": (HERE / "shop.sql").read_text()}


@pytest.fixture(scope="session")
def gate(shop):
    with running_gate(**shop) as gate:
        yield gate


@pytest.fixture(scope="session")
def notified():
    with running_notified_gate() as notified:
        yield notified


@pytest.fixture
def tenant():
    """Each test has its own, so tests that share a gate don't see each other's actions."""
    return str(uuid4())


@pytest.fixture
def agent_token(gate, tenant):
    return gate.token("agent", tenant=tenant, agent="assistant")


@pytest.fixture
def worker_token(gate, tenant):
    return gate.token("worker", tenant=tenant, agent="assistant")


@pytest.fixture
def agent(gate, agent_token):
    with Client(gate.url, agent_token) as client:
        yield client


@pytest.fixture
def person(gate, tenant):
    with Client(gate.url, gate.token("person", tenant=tenant)) as client:
        yield client


@pytest.fixture
def product(gate, tenant):
    """The id of a new product that costs 10."""
    return gate.sql("INSERT INTO products (tenant_id, name) VALUES (%s, 'Kettle') RETURNING id", [tenant])[0][0]
