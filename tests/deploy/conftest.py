import pytest
from callers import Callers
from receiver import PROMETHEUS_PATH, running_receiver
from stack import new_stack


@pytest.fixture(scope="session")
def receiver():
    with running_receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def stack(receiver):
    """The Compose stack, as talkative as it can be. The receiver stands in for Jaeger and Prometheus."""
    with new_stack({"TRACES_URL": receiver.url, "METRICS_URL": receiver.url + PROMETHEUS_PATH}) as stack:
        for service in stack.services.values():
            service.setdefault("environment", {}).update(
                RUST_LOG="trace", OTEL_BSP_SCHEDULE_DELAY="100", OTEL_METRIC_EXPORT_INTERVAL="1000"
            )
        stack.up()
        yield stack


@pytest.fixture(scope="session")
def callers(stack):
    return Callers(stack)
