"""The scenarios of @modelcontextprotocol/conformance that docs/mcp.md says the gate passes."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from countersign import Client
from dev_gate import PROGRAMS, ROOT

CONFORMANCE = ["node", PROGRAMS / "conformance.mjs"]
SERVER = [sys.executable, str(Path(__file__).parent / "servers/conformance.py")]
READS = [
    "simple_text",
    "image_content",
    "audio_content",
    "embedded_resource",
    "multiple_content_types",
    "error_handling",
]
TIERS = {f"test_{name}": "read" for name in READS} | {
    "json_schema_2020_12_tool": "write",
    "test_tool_with_progress": "write",
}

ROWS = re.findall(
    r"^\| (.*) \| (.*) \|$", (ROOT / "docs/mcp.md").read_text().partition("## Conformance")[2], re.MULTILINE
)
DOCUMENTED = {name: verdict for names, verdict in ROWS for name in re.findall(r"`(.+?)`", names)}
PASSING = [name for name, verdict in DOCUMENTED.items() if verdict.startswith("Pass")]


class AddToken(BaseHTTPRequestHandler):
    """The suite can't send a token. This also stands in for the person, who approves at the third progress report."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = HTTPConnection(self.server.gate.url.removeprefix("http://"))
        upstream.request(
            self.command, self.path, body, {**self.headers, "Authorization": f"Bearer {self.server.token}"}
        )
        with upstream.getresponse() as response:
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            reports = 0
            for line in response:
                self.wfile.write(line)
                if b"notifications/progress" in line and (reports := reports + 1) == 3:
                    self.server.person.confirm(self.server.person.actions().actions[0].id)
        upstream.close()

    do_GET = do_POST = do_DELETE = relay


def configuration(origin):
    tools = [f'[tools.{name}]\nprovider = "suite"\ntier = "{tier}"\ntenant = "acme"' for name, tier in TIERS.items()]
    return "\n".join([
        f'[http]\nallowed_origins = ["{origin}"]',
        f'[providers.suite]\nkind = "mcp"\ncommand = {json.dumps(SERVER)}',
        f'[agents.assistant]\nmutation_policy = "confirm-required"\ntools = {json.dumps(list(TIERS))}',
        *tools,
    ])  # fmt: skip


@pytest.fixture(scope="module")
def runs(start_gate, tmp_path_factory):
    """Each scenario's run. They overlap, since the one for progress mostly waits."""
    with ThreadingHTTPServer(("127.0.0.1", 0), AddToken) as proxy:
        origin = f"http://127.0.0.1:{proxy.server_port}"
        proxy.gate = start_gate(configuration(origin))
        proxy.token = proxy.gate.token("agent", agent="assistant")
        Thread(target=proxy.serve_forever, daemon=True).start()

        def run(scenario, folder):
            command = [*CONFORMANCE, "server", "--url", f"{origin}/mcp", "--scenario", scenario, "--output-dir", folder]
            done = subprocess.run(command, capture_output=True, text=True, timeout=120)
            checks = [check for file in folder.rglob("checks.json") for check in json.loads(file.read_text())]
            return checks, (done.stdout + done.stderr)[-2000:]

        with Client(proxy.gate.url, proxy.gate.token("person")) as proxy.person, ThreadPoolExecutor(3) as pool:
            in_order = sorted(PASSING, key=lambda name: "progress" not in name)
            yield {name: pool.submit(run, name, tmp_path_factory.mktemp(name)) for name in in_order}
        proxy.shutdown()


@pytest.mark.parametrize("scenario", PASSING)
def test_scenario(runs, scenario):
    checks, output = runs[scenario].result()
    assert {check["status"] for check in checks} - {"INFO"} == {"SUCCESS"}, output


def test_the_docs_account_for_every_scenario():
    listed = subprocess.check_output([*CONFORMANCE, "list", "--server"], text=True)
    assert set(DOCUMENTED) == set(re.findall(r"^  - (\S+)", listed, re.MULTILINE))
