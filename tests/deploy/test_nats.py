import asyncio

import nats
import pytest

CREATE_STREAM = "$JS.API.STREAM.CREATE.MINE"
PURGE_STREAM = "$JS.API.STREAM.PURGE.COUNTERSIGN_ACTIONS"


async def publish(url, subject):
    """The server's complaints."""
    errors = []

    async def note(error):
        errors.append(str(error))

    async with await nats.connect(url, error_cb=note, allow_reconnect=False) as client:
        # The stream refuses this header, so a publish that is allowed leaves nothing in it.
        await client.publish(subject, b"{}", headers={"Nats-Expected-Stream": "none"})
        # The first flush may overtake the message.
        await client.flush()
        await client.flush()
    return errors


@pytest.mark.parametrize(
    ("service", "subject", "is_allowed"),
    [
        ("execution", "ai.action.confirmed", True),
        ("sweeper", "ai.action.expired", True),
        ("prepare", "ai.action.confirmed", False),
        ("subscriber", "ai.action.confirmed", False),
        ("subscriber", CREATE_STREAM, False),
        ("subscriber", PURGE_STREAM, False),
        ("execution", PURGE_STREAM, False),
    ],
)
def test_only_the_relay_publishes_events_and_nobody_removes_them(stack, service, subject, is_allowed):
    errors = asyncio.run(publish(stack.environment(service)["COUNTERSIGN_NATS_URL"], subject))
    assert errors == ([] if is_allowed else [f'nats: permissions violation for publish to "{subject.lower()}"'])


def test_nobody_connects_without_a_password(stack):
    with pytest.raises(nats.errors.Error, match="Authorization Violation"):
        asyncio.run(publish(stack.local("nats://nats:4222"), "ai.action.confirmed"))
