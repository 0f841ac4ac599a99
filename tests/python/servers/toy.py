"""A stdio MCP server that misbehaves on request. It keeps its state in the folder that it is given."""

import json
import os
import signal
import sys
from pathlib import Path

from wire import serve, text

folder = Path(sys.argv[1])


def tools():
    listed = [{"name": "environment", "annotations": {"readOnlyHint": True}}]
    listed += [{"name": name} for name in ["crash", "refuse"]]
    late = folder / "late-tools.json"
    return listed + (json.loads(late.read_text()) if late.exists() else [])


def call(name):
    with (folder / "calls").open("a") as calls:
        print(name, file=calls)
    print("a line for the server's own log", file=sys.stderr, flush=True)
    if name == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "refuse":
        return {"content": [text("The printer is on fire")], "isError": True}
    return {"content": [text(json.dumps(dict(os.environ)))]}


serve(tools, call)
