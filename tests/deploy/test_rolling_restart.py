import copy
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from callers import Callers, new_product
from stack import GATE_PORTS, free_ports, wait_for

WORKERS = 4


@pytest.fixture
def twin(stack):
    """A second replica of each service, on the same Postgres and NATS."""
    twin = copy.copy(stack)
    twin.ports, twin.processes = stack.ports | free_ports(GATE_PORTS.values()), {}
    try:
        for name in reversed(GATE_PORTS):
            twin.start(name)
        yield twin
    finally:
        twin.down()


def post(replicas, caller, path, body=None):
    """As behind a load balancer: what finds no service is sent again, to the other replica. Nothing else may fail."""

    def attempt():
        try:
            response = next(replicas).send(caller, "POST", path, body)
        except httpx.TransportError:
            return None
        assert response.is_success or response.status_code == 503, response.text
        return response.is_success and response.json()["pendingAction"]

    return wait_for(attempt)


def test_a_rolling_restart_under_load_loses_no_action(stack, twin):
    approved, restarts_are_over = {}, threading.Event()

    def work():
        replicas = itertools.cycle([Callers(stack), Callers(twin), Callers(twin), Callers(stack)])
        while not restarts_are_over.is_set():
            product = new_product()
            body = {"toolName": "catalog.create_products", "input": product, "writeGate": "per-write"}
            action = post(replicas, "catalog", "/actions", body | {"conversationId": "load"})["id"]
            post(replicas, "person", f"/actions/{action}/confirm")
            approved[action] = product["values"]["name"]

    def let_some_through():
        target = len(approved) + 2 * WORKERS
        wait_for(lambda: len(approved) >= target or any(worker.done() for worker in workers))

    with ThreadPoolExecutor(WORKERS) as pool:
        workers = [pool.submit(work) for _ in range(WORKERS)]
        try:
            for name, replica in itertools.product(GATE_PORTS, [stack, twin]):
                let_some_through()
                assert replica.stop(name) == 0
                let_some_through()
                replica.start(name)
        finally:
            restarts_are_over.set()
        for worker in workers:
            worker.result()

    stored = stack.sql("SELECT id::text, status FROM ai_pending_actions WHERE conversation_id = 'load'")
    assert dict(stored) == dict.fromkeys(approved, "confirmed")
    written = stack.sql("SELECT name FROM products WHERE name = ANY (%s)", [list(approved.values())], "shop")
    assert sorted(name for (name,) in written) == sorted(approved.values())
    # Each shutdown finished its own work.
    taken_over = "SELECT FROM ai_action_history WHERE step = 'recovered' AND action_id = ANY (%s::uuid[])"
    assert not stack.sql(taken_over, [list(approved)])

    def counts():
        log = stack.log("subscriber")
        return {log.count(f"ai.action.confirmed for action {action}") for action in approved}

    wait_for(lambda: 0 not in counts())
    assert counts() == {1}
