"""An MCP server's writes take turns, and none begins after its deadline."""

import json
import sys
from pathlib import Path

from countersign import Client
from dev_gate import wait_for

CONFIG = """
[timing]
deadline_seconds = 2

[providers.book]
kind = "mcp"
command = {command}
timeout_seconds = 120

[tools."book.read"]
provider = "book"
tier = "read"
tenant = "acme"

[tools."book.write"]
provider = "book"
tier = "write"
tenant = "acme"
preview = {{ tool = "book.read", arguments = {{ page = "page" }} }}

[agents.assistant]
mutation_policy = "confirm-required"
tools = ["book.read", "book.write"]
"""


def test_a_write_that_queues_past_its_deadline_is_never_sent(start_gate, tmp_path):
    command = [sys.executable, str(Path(__file__).parent / "servers/slow.py"), str(tmp_path)]
    gate = start_gate(CONFIG.format(command=json.dumps(command)))
    agent_token, person_token = gate.token("agent", agent="assistant"), gate.token("person")
    with Client(gate.url, agent_token) as agent, Client(gate.url, person_token) as person:
        first, second = (
            agent.prepare("book.write", {"page": n}, write_gate="per-write").pending_action for n in (1, 2)
        )
        person.confirm(first.id, wait_seconds=0)
        wait_for((tmp_path / "page-1").exists)

        assert person.confirm(second.id).pending_action.execution_result.error.code == "deadline_exceeded"
        (tmp_path / "go").touch()
        assert person.confirm(first.id).status == "confirmed"
    assert not (tmp_path / "page-2").exists()
