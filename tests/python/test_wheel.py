"""The package as a user gets it."""

import os
import subprocess
import sys
import venv

from dev_gate import ROOT

SCRIPT = """
import importlib.resources, importlib.util, sys
import countersign

assert countersign.__file__.startswith(sys.prefix)
assert importlib.resources.files("countersign").joinpath("py.typed").is_file()
assert importlib.util.find_spec("langgraph") is None

@countersign.Client().gated("billing.refund", write_gate="per-write")
def refund(amount: int):
    return amount

action = refund.prepare({"amount": 7}).pending_action
countersign.Client(token=sys.argv[1]).confirm(action.id, wait_seconds=0)
print(refund.finish(action.id).output)
"""

TYPED_USE = """
from countersign import AsyncClient, Client

@Client().gated("billing.refund", write_gate="per-write")
def refund(amount: int) -> None: ...

refund(1).model_message.upper()
refund("1")  # type: ignore[arg-type]
Client().prepare("tool", {})  # type: ignore[call-arg]

async def use() -> str:
    return (await AsyncClient().wait("id", timeout=1)).pending_action.id
"""


def test_the_wheel_works_in_a_fresh_environment(gate, tenant, agent_token, tmp_path):
    # `build` makes the wheel from the source archive, so this covers both.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT / "sdk/python"], check=True)
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel], check=True)

    env = os.environ | {"COUNTERSIGN_URL": gate.url, "COUNTERSIGN_TOKEN": agent_token}
    command = [python, "-I", "-c", SCRIPT, gate.token("person", tenant=tenant)]
    assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True) == "7\n"

    # Under --strict an ignore that isn't needed is an error, so the two faulty calls must be caught.
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "-c", TYPED_USE]
    subprocess.run(mypy, cwd=tmp_path, check=True)
