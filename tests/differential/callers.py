"""An agent and the person who approves for it, over HTTP."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

import httpx

AGENT = "assistant"


def section(*path, **keys):
    """A TOML table. JSON's strings, numbers and arrays are TOML's too."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
    return "\n".join([f"[{'.'.join(json.dumps(part, ensure_ascii=False) for part in path)}]", *lines, ""])


def agent_section(tools, **keys):
    return section("agents", AGENT, mutation_policy="confirm-required", tools=list(tools), **keys)


@dataclass
class Answer:
    status: int
    text: str

    def __post_init__(self):
        self.body = json.loads(self.text)
        self.refused = self.status >= 400
        self.code = self.body.get("code")
        self.action = self.body.get("pendingAction")

    def __str__(self):
        if self.refused:
            return f"{self.status} {self.code}: {self.body.get('error')}"
        if self.action:
            return json.dumps([self.action[key] for key in ("status", "executionResult", "failedRecords")])
        return self.text


class Callers:
    def __init__(self, gate, http, tenant):
        self.http = http
        self.agent_token = gate.token("agent", tenant=tenant, agent=AGENT)
        self.person_token = gate.token("person", tenant=tenant)

    def send(self, method, path, token, body=None):
        response = self.http.request(method, path, json=body, headers={"Authorization": f"Bearer {token}"})
        return Answer(response.status_code, response.text)

    def tools(self):
        return self.send("GET", "/tools", self.agent_token).body["tools"]

    def read(self, tool, input):
        return self.send("POST", f"/tools/{tool}/read", self.agent_token, {"input": input})

    def prepare(self, tool, input):
        # In a conversation of its own, a call that the generator repeats isn't taken for a retry.
        call = {"toolName": tool, "input": input, "writeGate": "per-write", "conversationId": str(uuid4())}
        return self.send("POST", "/actions", self.agent_token, call)

    def decide(self, verb, action):
        return self.send("POST", f"/actions/{action['id']}/{verb}", self.person_token)


@contextmanager
def callers_of(gate, tenant="acme"):
    with httpx.Client(base_url=f"{gate.url}/api/ai", timeout=120) as http:
        yield Callers(gate, http, tenant)
