"""Runs `countersign dev` for a test."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg

# No framework may upload its traces, from here or from a child process.
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("COUNTERSIGN_BIN", ROOT / "target/debug/countersign")).resolve()
PROGRAMS = ROOT / "tests/programs"
# With the test programs on PATH, and without a developer's own settings for the gate.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("COUNTERSIGN_", "DATABASE_"))}
ENVIRONMENT["PATH"] = f"{Path(sys.executable).parent}:{PROGRAMS}/node_modules/.bin:{os.environ['PATH']}"


def wait_for(condition, seconds=60):
    """Polls until `condition` answers something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"{condition} didn't come true in {seconds} s"
        time.sleep(0.02)
    return answer


def run_sql(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


class DevGate:
    def __init__(self, state_dir):
        endpoints = json.loads((state_dir / "dev.json").read_text())
        self.dir = state_dir
        self.url = endpoints["httpUrl"]
        self.database_url = endpoints["databaseUrl"]

    def token(self, kind, *, tenant="acme", user="you", agent=None, features="*"):
        command = [BINARY, "token", kind, "--dir", self.dir, "--tenant", tenant]
        if kind != "worker":
            command += ["--user", user, "--features", features]
        return subprocess.check_output(command + (["--agent", agent] if agent else []), text=True).strip()

    def sql(self, statement, parameters=None):
        return run_sql(self.database_url, statement, parameters)

    def new_database(self, sql=None):
        """The URL of another database on this gate's Postgres."""
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        url = f"{self.database_url.rpartition('/')[0]}/{name}"
        if sql:
            run_sql(url, sql)
        return url


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def gate_folder():
    assert BINARY.exists(), f"{BINARY} is missing: run `cargo build`, or set COUNTERSIGN_BIN"
    with tempfile.TemporaryDirectory(prefix="countersign-") as name:
        folder = Path(name).resolve()
        # Under root, Postgres runs as another user, who must be able to get in.
        folder.chmod(0o755)
        yield folder


@contextmanager
def running_dev(command, folder, env):
    """Runs a `countersign dev` command in `folder`."""
    state_dir, log_file = folder / ".countersign", folder / "dev.log"
    with log_file.open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        wait_for(lambda: (state_dir / "dev.json").exists() or process.poll() is not None, seconds=120)
        assert process.poll() is None, log_file.read_text()
        yield DevGate(state_dir)
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def running_gate(config, *, sql=None, env=None):
    """A gate with this TOML text, and with `sql` run in its own database."""
    with gate_folder() as folder:
        (folder / "countersign.toml").write_text(config)
        with running_dev([BINARY, "dev", "--port", "0"], folder, ENVIRONMENT | (env or {})) as gate:
            if sql:
                gate.sql(sql)
            yield gate
