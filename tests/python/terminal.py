"""A new user's terminal: an empty folder, with `countersign` on PATH."""

import re
import shlex
import subprocess
from contextlib import contextmanager

from dev_gate import BINARY, ENVIRONMENT, ROOT, free_port, gate_folder, running_dev

DEFAULT_PORT = "7400"


class Terminal:
    """The default port may be taken, so a free one stands in for it, in commands and in guides."""

    def __init__(self, folder):
        self.folder, self.port = folder, str(free_port())
        self.env = ENVIRONMENT | {"PATH": f"{folder}/bin:{ENVIRONMENT['PATH']}"}
        wrapper = folder / "bin/countersign"
        wrapper.parent.mkdir()
        wrapper.write_text(f"""#!/bin/sh
            case "$*" in
                *--port*) ;;
                init* | dev*) verb=$1; shift; set -- "$verb" --port {self.port} "$@" ;;
            esac
            exec {shlex.quote(str(BINARY))} "$@"
        """)
        wrapper.chmod(0o755)

    def attempt(self, script):
        place = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL}
        return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=120, **place)

    def run(self, script):
        """Returns what it printed."""
        done = self.attempt(script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def dev(self, command):
        return running_dev(["sh", "-c", f"exec {command}"], self.folder, self.env)

    def blocks(self, page, language):
        """The code blocks of a page of docs/."""
        text = (ROOT / "docs" / page).read_text().replace(DEFAULT_PORT, self.port)
        return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


@contextmanager
def new_terminal():
    with gate_folder() as folder:
        yield Terminal(folder)
