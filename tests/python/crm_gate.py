"""What the tests of a gate in front of an HTTP API share."""

from pathlib import Path
from uuid import uuid4

import httpx
import pytest

from countersign import Action, Client, CountersignError

DOCUMENT = Path(__file__).with_name("crm_api.yaml").resolve()
SECRETS = {
    "CRM_TOKEN": "token-that-writes",
    "CRM_READ_TOKEN": "token-that-reads",
    "CRM_KEY": "key-in-a-header",
    "CRM_LOGIN": "gate:open-sesame",
    "CRM_APP_SECRET": "secret-of-the-app",
}
ADA = "/contacts/7"
ADAS_FIELDS = {"id": 7, "created": "2020", "name": "Ada", "email": "ada@example.com", "stage": "customer"}


def changes(action):
    [record] = action.records
    return {diff.field: (diff.before, diff.after) for diff in record.field_diff}


def refusal(call, *arguments, **named):
    with pytest.raises(CountersignError) as caught:
        call(*arguments, **named)
    return caught.value


class Desk:
    """An agent and its person, in a conversation of their own."""

    def __init__(self, gate, tenant="acme"):
        self.gate, self.conversation = gate, str(uuid4())
        self.person_token = gate.token("person", tenant=tenant)
        self.agent = Client(gate.url, gate.token("agent", tenant=tenant, agent="assistant"))
        self.person = Client(gate.url, self.person_token)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.agent.close()
        self.person.close()

    def stage(self, tool, id=None, **input):
        input = input if id is None else {"path": {"id": id}} | input
        prepared = self.agent.prepare(tool, input, write_gate="per-write", conversation_id=self.conversation)
        return prepared.pending_action

    def run(self, action):
        self.person.confirm(action.id, wait_seconds=0)
        return self.agent.wait(action.id, timeout=60)

    def ask(self, method, route):
        """For what the client doesn't offer."""
        headers = {"authorization": f"Bearer {self.person_token}"}
        return httpx.request(method, f"{self.gate.url}/api/ai/{route}", headers=headers, timeout=60)

    def undo(self, action):
        answer = self.ask("POST", f"actions/{action.id}/undo")
        if answer.is_error:
            raise CountersignError(answer.json()["code"], answer.json()["error"])
        return Action.model_validate(answer.json()["pendingAction"], extra="ignore")
