"""DIFFERENTIAL_SEEDS picks the seeds, as `7` or `1-20,33`. DIFFERENTIAL_SCALE multiplies the cases of each."""

import os

import pytest

from dev_gate import running_gate
from sql_worlds import chinook_sql, new_store, new_world
from terminal import new_terminal


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        spans = [span.split("-") for span in os.environ.get("DIFFERENTIAL_SEEDS", "1").split(",")]
        metafunc.parametrize("seed", [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)])


@pytest.fixture(scope="session")
def scale():
    return float(os.environ.get("DIFFERENTIAL_SCALE", "1"))


@pytest.fixture(scope="session")
def server():
    """A gate with no tools, for its Postgres: a target database must exist before the gate that writes to it."""
    with running_gate("") as gate:
        yield gate


@pytest.fixture(scope="session")
def store(server):
    with new_store(server, "tenants", "secrets") as world:
        yield world


@pytest.fixture(scope="session")
def chinook(server):
    with new_world(server, chinook_sql()) as world:
        yield world


@pytest.fixture
def terminal():
    with new_terminal() as terminal:
        yield terminal
