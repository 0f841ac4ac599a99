import pytest
from callers import Callers
from compose_file import notifier_examples
from receiver import PROMETHEUS_PATH, running_receiver
from stack import new_stack

from webhook_endpoint import running_endpoint


@pytest.fixture(scope="session")
def receiver():
    with running_receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def hook():
    with running_endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def stack(receiver, hook):
    """The Compose stack with the guide's webhook, as talkative as it can be.

    The receiver stands in for Jaeger and Prometheus.
    """
    variables = {"TRACES_URL": receiver.url, "METRICS_URL": receiver.url + PROMETHEUS_PATH}
    with new_stack(variables | {"OPS_HOOK_URL": hook.url, "OPS_HOOK_SECRET": hook.secret}) as stack:
        with (stack.folder / "etc/countersign/countersign.toml").open("a") as config:
            config.write(notifier_examples()[0])
        for service in stack.services.values():
            service.setdefault("environment", {}).update(
                RUST_LOG="trace", OTEL_BSP_SCHEDULE_DELAY="100", OTEL_METRIC_EXPORT_INTERVAL="1000"
            )
        stack.up()
        yield stack


@pytest.fixture(scope="session")
def callers(stack):
    return Callers(stack)
