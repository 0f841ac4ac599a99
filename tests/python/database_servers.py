"""Postgres and PgBouncer, set up as a test needs them."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import psycopg
import pytest

from dev_gate import free_port, gate_folder, run_sql, wait_for

# Every role's. A URL must escape it, and no message may show it.
SECRET = "hunter2"
PASSWORD = f"{SECRET}@/%"
URL_PASSWORD = quote(PASSWORD, safe="")


def server_user():
    """Arguments for `subprocess`, since neither server runs as root."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid}


def hand_over(path):
    if user := server_user():
        os.chown(path, user["user"], user["group"])
    return path


def usual_postgres():
    """The bin folder that `countersign dev` would choose."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    return max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3])).parent


def provided(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set: run the tests under scripts/with-servers")
    return Path(os.environ[variable])


@contextmanager
def closed_port():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def make_certificate(folder, name, authority=None, alternative_name=None):
    """Writes NAME.pem and NAME.key. Without an authority, it is one."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-out", f"{name}.pem", "-keyout", f"{name}.key"]
    if authority:
        command += ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key", "-addext", "basicConstraints=CA:false"]
    if alternative_name:
        command += ["-addext", f"subjectAltName={alternative_name}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


class Server:
    def __init__(self, home):
        self.home, self.port = hand_over(home), free_port()

    def url(self, database="postgres", user="postgres"):
        return f"postgres://{user}:{URL_PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, database="postgres", user="postgres"):
        return run_sql(self.url(database, user), statement)

    def answers(self):
        try:
            return self.sql("SELECT true")
        except psycopg.OperationalError:
            return False

    @contextmanager
    def running(self, command, stop_signal):
        with (self.home / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.home, stdout=log, stderr=log, **server_user())
        try:
            wait_for(lambda: process.poll() is not None or self.answers())
            assert process.poll() is None, (self.home / "log").read_text()
            yield self
        finally:
            process.send_signal(stop_signal)
            process.wait(60)


class Postgres(Server):
    """Its socket is in `home`."""

    def __init__(self, home, programs):
        super().__init__(home)
        self.programs = programs

    def run(self, program, *arguments):
        subprocess.check_output([self.programs / program, *arguments], cwd=self.home, **server_user())

    def start(self, *settings):
        command = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.home]
        return self.running([*command, "-F", *(f"--{setting}" for setting in settings)], signal.SIGQUIT)

    def new_role(self, name=None, options=""):
        name = name or f"role_{uuid4().hex}"
        self.sql(f"CREATE ROLE \"{name}\" LOGIN PASSWORD '{PASSWORD}' {options}")
        return name

    def new_database(self, sql=None, owner="postgres"):
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} OWNER {owner}")
        if sql:
            self.sql(sql, name, owner)
        return name


@contextmanager
def running_postgres(programs=None, *, rules=(), certificate=None, authority=None):
    """`rules` come first in pg_hba.conf. With a certificate it offers TLS, and trusts the authority's clients."""
    with gate_folder() as home:
        server = Postgres(home, programs or usual_postgres())
        (home / "password").write_text(PASSWORD)
        options = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        server.run("initdb", *options, "--no-sync", "data")
        access = home / "data/pg_hba.conf"
        access.write_text("\n".join([*rules, access.read_text()]))
        settings = []
        if certificate:
            hand_over(shutil.copy(certificate, home / "data/server.crt"))
            hand_over(shutil.copy(certificate.with_suffix(".key"), home / "data/server.key"))
            settings = ["ssl=on", f"ssl_ca_file={authority}"]
        with server.start(*settings):
            yield server


@contextmanager
def running_standby(primary):
    with gate_folder() as home:
        server = Postgres(home, primary.programs)
        server.run("pg_basebackup", "-d", primary.url(), "-D", "data", "-R", "--checkpoint=fast", "--no-sync")
        with server.start():
            yield server


@contextmanager
def running_pgbouncer(postgres, program=None, *, users=(), **settings):
    """In transaction mode, and otherwise with its stock settings."""
    program = program or shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "PgBouncer is missing: run `make test-servers`"
    with gate_folder() as home:
        server = Server(home)
        settings |= {"pool_mode": "transaction", "auth_type": "scram-sha-256", "auth_file": "users"}
        settings |= {"listen_addr": "127.0.0.1", "listen_port": server.port, "unix_socket_dir": ""}
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (home / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        (home / "users").write_text("".join(f'"{user}" "{PASSWORD}"\n' for user in ["postgres", *users]))
        with server.running([program, "pgbouncer.ini"], signal.SIGKILL):
            yield server
