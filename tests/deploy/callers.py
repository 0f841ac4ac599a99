"""An agent and a person who use a stack's HTTP API."""

from uuid import uuid4

import httpx
from stack import wait_for


class Callers:
    def __init__(self, stack, scheme="http", verify=False):
        self.stack = stack
        self.tokens = {
            "person": stack.token("person"),
            "catalog": stack.token("agent", "catalog.assistant"),
            "workspace": stack.token("agent", "workspace.builder"),
        }
        self.http = httpx.Client(
            base_url=stack.local(f"{scheme}://gateway:7400/api/ai"), verify=verify, trust_env=False, timeout=60
        )

    def send(self, caller, method, path, body=None):
        return self.http.request(method, path, json=body, headers={"authorization": f"Bearer {self.tokens[caller]}"})

    def call(self, caller, method, path, body=None):
        response = self.send(caller, method, path, body)
        assert response.is_success, response.text
        return response.json()

    def stage(self, tool, tool_input, **fields):
        body = {"toolName": tool, "input": tool_input, "writeGate": "per-write"} | fields
        return self.call(tool.split(".")[0], "POST", "/actions", body)["pendingAction"]["id"]

    def stage_product(self, **fields):
        return self.stage("catalog.create_products", new_product(), **fields)

    def decide(self, action, verb, body=None):
        return self.call("person", "POST", f"/actions/{action}/{verb}", body)["pendingAction"]

    def steps(self, action):
        query = "SELECT step FROM ai_action_history WHERE action_id = %s ORDER BY id"
        return [step for (step,) in self.stack.sql(query, [action])]

    def wait_until_counted(self, action):
        """Until the example subscriber has handled the action's event."""
        wait_for(lambda: f"for action {action}" in self.stack.log("subscriber"))

    def create_table(self):
        """A whole lifecycle, through the module and the subscriber."""
        name = str(uuid4())
        action = self.stage("workspace.create_table", {"name": name})
        tables = "SELECT count(*) FROM workspace.tables WHERE name = %s"
        assert self.stack.sql(tables, [name], "workspace") == [(0,)]
        assert self.decide(action, "confirm")["status"] == "confirmed"
        assert self.stack.sql(tables, [name], "workspace") == [(1,)]
        self.wait_until_counted(action)
        return action


def new_product():
    return {"values": {"name": str(uuid4()), "price": "1.00"}}
