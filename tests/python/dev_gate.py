"""Runs `countersign dev` for a test."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("COUNTERSIGN_BIN", ROOT / "target/debug/countersign")).resolve()


def wait_for(condition, seconds=60):
    """Polls until `condition` answers something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"{condition} didn't come true in {seconds} s"
        time.sleep(0.02)
    return answer


class DevGate:
    def __init__(self, state_dir):
        endpoints = json.loads((state_dir / "dev.json").read_text())
        self.dir = state_dir
        self.url = endpoints["httpUrl"]
        self.database_url = endpoints["databaseUrl"]

    def token(self, kind, *, tenant="acme", user="you", agent=None, features="*"):
        command = [BINARY, "token", kind, "--dir", self.dir, "--tenant", tenant, "--user", user, "--features", features]
        return subprocess.check_output(command + (["--agent", agent] if agent else []), text=True).strip()

    def sql(self, statement, parameters=None):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running_gate(config, *, sql=None, env=None):
    """A gate with this TOML text, and with `sql` run in its own database."""
    assert BINARY.exists(), f"{BINARY} is missing: run `cargo build`, or set COUNTERSIGN_BIN"
    with tempfile.TemporaryDirectory(prefix="countersign-") as name:
        folder = Path(name)
        # Under root, Postgres runs as another user, who must be able to get in.
        folder.chmod(0o755)
        config_file, state_dir, log_file = folder / "countersign.toml", folder / "state", folder / "dev.log"
        config_file.write_text(config)
        with log_file.open("w") as log:
            process = subprocess.Popen(
                [BINARY, "dev", "--config", config_file, "--dir", state_dir, "--port", "0"],
                env=os.environ | (env or {}),
                stdout=log,
                stderr=log,
            )
        try:
            wait_for(lambda: (state_dir / "dev.json").exists() or process.poll() is not None, seconds=120)
            assert process.poll() is None, log_file.read_text()
            gate = DevGate(state_dir)
            if sql:
                gate.sql(sql)
            yield gate
        finally:
            process.terminate()
            process.wait(60)
