"""Runs the code blocks of docs/python.md, in order, as one reader would."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from dev_gate import BINARY, ROOT, wait_for

GUIDE = (ROOT / "docs/python.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", GUIDE, re.DOTALL | re.MULTILINE)


def test_the_guide_prints_what_it_says():
    # The test environment is the install; test_wheel.py tries a fresh one.
    install, start, sign_in = blocks("sh")
    assert (ROOT / re.fullmatch(r"pip install '(.+)\[langgraph\]'\n", install)[1] / "pyproject.toml").exists()
    program = "\n".join(blocks("python"))

    with tempfile.TemporaryDirectory(prefix="countersign-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "countersign").symlink_to(BINARY)
        (folder / "countersign.toml").write_text("\n".join(blocks("toml")))
        (folder / "guide.py").write_text(program)
        place = {"cwd": folder, "env": os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}}
        dev = subprocess.Popen(["sh", "-c", f"exec {start.strip()} --port 0"], **place)
        try:
            wait_for(lambda: (folder / ".countersign/dev.json").exists() or dev.poll() is not None, seconds=120)
            script = f'{sign_in}\nexec "$0" guide.py'
            printed = subprocess.check_output(["sh", "-ec", script, sys.executable], text=True, timeout=120, **place)
        finally:
            dev.send_signal(signal.SIGTERM)
            dev.wait(60)

    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", program)
