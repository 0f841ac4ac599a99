"""Runs the Compose file's own commands and environment as local processes.

Host names become loopback, ports become free ones, and mounts become copies in a temporary folder.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import compose_file
import psycopg
from compose_file import ROOT

BINARY = Path(os.environ.get("COUNTERSIGN_BIN", ROOT / "target/debug/countersign")).resolve()
POSTGRES_BIN = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
PATH = os.pathsep.join([str(BINARY.parent), str(BINARY.parent / "examples"), *POSTGRES_BIN, os.environ["PATH"]])
# Postgres won't run as root.
POSTGRES_USER = "postgres" if os.geteuid() == 0 else None
GATE_PORTS = {"gateway": 7400, "prepare": 7401, "execution": 7402, "sweeper": 7403, "notifier": 7404}


def wait_for(condition, seconds=60):
    """Polls until `condition` answers something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"{condition} didn't come true in {seconds} s"
        time.sleep(0.05)
    return answer


def free_ports(ports):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in ports]
    free = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return dict(zip(ports, free, strict=True))


class Stack:
    def __init__(self, folder, variables=None, ports=None):
        self.folder = folder
        self.variables = compose_file.make_env(folder / ".env") | (variables or {})
        self.services = compose_file.services(self.variables)
        self.ports = ports or free_ports([5432, 4222, 8222, 7410, *GATE_PORTS.values()])
        self.processes = {}

    def local(self, text):
        hosts = "|".join([*self.services, r"0\.0\.0\.0", r"127\.0\.0\.1"])
        address = rf"\b(?:{hosts})([:/])({'|'.join(map(str, self.ports))})\b"
        text = re.sub(address, lambda match: f"127.0.0.1{match[1]}{self.ports[int(match[2])]}", text)
        return re.sub(r"(?<![\w/])/(etc/countersign|etc/nats|sql|var/lib)/", rf"{self.folder}/\1/", text)

    def mount(self):
        mounts = {volume for service in self.services.values() for volume in service.get("volumes", [])}
        for source, target, *_ in (mount.split(":") for mount in mounts if mount.startswith("./")):
            source, target = ROOT / source, self.folder / target.lstrip("/")
            for file in source.iterdir() if source.is_dir() else [source]:
                copy = target / file.name if source.is_dir() else target
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(self.local(file.read_text()))

    def environment(self, name):
        return {"PATH": PATH} | {key: self.local(value) for key, value in self.services[name]["environment"].items()}

    def run(self, name, command):
        command = list(map(self.local, command))
        return subprocess.run(command, env=self.environment(name), capture_output=True, text=True)

    def up(self, *names):
        for name in names or [name for name, service in self.services.items() if "profiles" not in service]:
            if name not in self.processes:
                for dependency in self.services[name].get("depends_on", []):
                    self.up(dependency)
                self.start(name)

    def start(self, name):
        """Waits until the service is healthy, or until a one-off command has succeeded."""
        service = self.services[name]
        command = [*map(self.local, service["command"]), *(self.init_postgres() if name == "postgres" else [])]
        user = POSTGRES_USER if name == "postgres" else None
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(command, env=self.environment(name), stdout=log, stderr=log, user=user, cwd="/")
        self.processes[name] = process
        if "restart" not in service:
            assert process.wait(60) == 0, self.log(name)
        elif check := service.get("healthcheck"):
            wait_for(lambda: process.poll() is not None or self.run(name, check["test"][1:]).returncode == 0)
            assert process.poll() is None, self.log(name)

    def init_postgres(self):
        """Does what the image's entry point does, and gives the arguments that stand for its container."""
        home = self.folder / "postgres"
        home.mkdir()
        (home / "password").write_text(self.variables["POSTGRES_PASSWORD"])
        if POSTGRES_USER:
            shutil.chown(home, POSTGRES_USER)
        options = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-sync"]
        subprocess.check_output(["initdb", *options, "data"], env={"PATH": PATH}, user=POSTGRES_USER, cwd=home)
        return ["-D", home / "data", "-h", "127.0.0.1", "-p", str(self.ports[5432]), "-k", "", "-F"]

    def stop(self, name):
        process = self.processes.pop(name)
        process.send_signal(signal.SIGINT if name == "postgres" else signal.SIGTERM)
        return process.wait(60)

    def down(self):
        for name in reversed(list(self.processes)):
            self.stop(name)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def connect(self, service, variable="COUNTERSIGN_DATABASE_URL"):
        """With the service's own credentials."""
        return psycopg.connect(self.environment(service)[variable], autocommit=True)

    def sql(self, statement, parameters=None, database="countersign"):
        """As the superuser."""
        url = self.local(f"postgres://postgres:{self.variables['POSTGRES_PASSWORD']}@postgres:5432/{database}")
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description is not None else None

    def token(self, *arguments):
        environment = os.environ | {"ENV_FILE": str(self.folder / ".env")}
        return subprocess.check_output([ROOT / "deploy/compose/token", *arguments], env=environment, text=True).strip()


@contextmanager
def new_stack(variables=None):
    """A stack that is ready for `up`, and is stopped afterwards."""
    assert BINARY.exists(), f"{BINARY} is missing: run `make build`, or set COUNTERSIGN_BIN"
    with tempfile.TemporaryDirectory(prefix="countersign-") as name:
        Path(name).chmod(0o755)
        stack = Stack(Path(name), variables)
        stack.mount()
        try:
            yield stack
        finally:
            stack.down()
