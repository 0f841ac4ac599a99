"""The suite's end of the protocol in README.md."""

import json
import os
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

from dev_gate import ENVIRONMENT, ROOT

DRIVERS = Path(__file__).parent / "drivers"
NODE = os.environ.get("NODE_22", ROOT / "target/node/bin/node")
COMMANDS = {
    "ai-sdk": [NODE, DRIVERS / "ai-sdk.mjs"],
    "langgraph": [sys.executable, DRIVERS / "langgraph-agent.py"],
    "openai-agents": [sys.executable, DRIVERS / "openai-agents.py"],
    "pydantic-ai": [sys.executable, DRIVERS / "pydantic-ai.py"],
}


class Driver:
    def __init__(self, name, folder, env):
        self.name = name
        self.folder = folder
        self._env = ENVIRONMENT | env
        (folder / "orders").mkdir()
        (folder / "runs.jsonl").touch()
        self._start()

    def _start(self):
        command = [*COMMANDS[self.name], self.folder]
        self._process = subprocess.Popen(
            command, env=self._env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def restart(self):
        self.kill()
        self._start()

    def request(self, **request):
        try:
            print(json.dumps(request), file=self._process.stdin, flush=True)
            line = self._process.stdout.readline()
            assert line, "the driver exited"
        except BaseException:
            # A late answer must not reach the next scenario.
            self.restart()
            raise
        answer = json.loads(line)
        assert "error" not in answer, answer["error"]
        return answer


class Chat:
    """One conversation with a driver's agent."""

    def __init__(self, driver, person):
        self.id = uuid4().hex
        self.state = None
        self._driver = driver
        self._person = person

    def set_version(self, order, version):
        (self._driver.folder / "orders" / order).write_text(version)

    def ask(self, *calls, ids=None):
        """Each call is a tool's name and its arguments. By default their ids are `call_0` and so on."""
        ids = ids or [f"call_{number}" for number in range(len(calls))]
        calls = [{"id": id, "name": name, "args": args} for id, (name, args) in zip(ids, calls, strict=True)]
        return self._request(op="ask", calls=calls)

    def resume(self, *, approve=True, state=None):
        return self._request(op="resume", state=state or self.state, approve=approve)

    def _request(self, **request):
        answer = self._driver.request(conversation=self.id, **request)
        self.state = answer.get("state", self.state)
        return answer

    def actions(self, **filters):
        """Newest first."""
        return self._person.actions(conversation_id=self.id, **filters).actions

    def runs(self):
        """The input of each run of one of the app's functions."""
        runs = map(json.loads, (self._driver.folder / "runs.jsonl").read_text().splitlines())
        return [run["input"] for run in runs if run["conversation"] == self.id]
