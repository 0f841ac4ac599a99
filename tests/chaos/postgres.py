"""A private Postgres server, and the driver's own connections to it."""

import asyncio
import os
import pwd
import secrets
import shutil
import signal
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import DictRow, dict_row

from processes import Port, Process, Server, until

Connection = psycopg.AsyncConnection[DictRow]


def programs() -> Path:
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    if debian := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(debian, key=lambda path: float(path.parts[-3])).parent
    raise RuntimeError("Postgres is not installed")


def unprivileged_user() -> pwd.struct_passwd | None:
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def give(path: Path, user: pwd.struct_passwd | None) -> None:
    if user:
        os.chown(path, user.pw_uid, user.pw_gid)


class Postgres:
    def __init__(self, name: str, folder: Path, password: str | None = None) -> None:
        self.home, self.password = folder / name, password or secrets.token_hex(16)
        # Several, so that an edit that waits for a row's lock doesn't hold up the load.
        self._idle: list[Connection] = []
        self._turn = asyncio.Semaphore(8)
        port = Port()
        command: list[str | Path] = [programs() / "postgres", "-D", self.home / "data", "-p", str(port.number)]
        # Only processes crash here, and the kernel keeps what they wrote, so fsync would change nothing.
        command += ["-h", "127.0.0.1", "-k", "", "-N", "200", "-c", "fsync=off"]
        # A standby finds the log that it needs, and is back soon after its primary has crashed.
        command += ["-c", "wal_keep_size=128MB", "-c", "wal_retrieve_retry_interval=100ms"]
        # SIGQUIT is Postgres's own way to crash: no checkpoint, and recovery from the log at the next start.
        process = Process(name, command, folder, user=unprivileged_user(), crash_signal=signal.SIGQUIT)
        self.server = Server(process, port, self._answers)

    def url(self, address: str, client: str) -> str:
        return f"postgres://postgres:{self.password}@{address}/postgres?sslmode=disable&application_name={client}"

    async def create(self) -> None:
        password_file = self._make_home() / "password"
        password_file.write_text(self.password)
        give(password_file, self.server.process.user)
        options = ["--username=postgres", "--auth=password", "--encoding=UTF8", "--locale=C"]
        await self._fill("initdb", f"--pwfile={password_file}", *options)

    async def follow(self, primary: "Postgres") -> None:
        """Starts as its standby."""
        self._make_home()
        source = primary.url(primary.server.port.address, self.server.process.name)
        await self._fill("pg_basebackup", "-d", source, "--write-recovery-conf", "--checkpoint=fast", "--no-manifest")

    def _make_home(self) -> Path:
        self.home.mkdir(mode=0o700)
        give(self.home, self.server.process.user)
        return self.home

    async def _fill(self, program: str, *options: str) -> None:
        process = self.server.process
        command: list[str | Path] = [programs() / program, "-D", self.home / "data", "--no-sync", *options]
        await Process(f"{process.name}-{program}", command, process.folder, user=process.user).run()
        await self.server.start()

    async def connect(self) -> Connection:
        url = self.url(self.server.port.address, "driver")
        return await Connection.connect(url, autocommit=True, row_factory=dict_row)

    async def _answers(self) -> bool:
        try:
            await (await self.connect()).close()
        except psycopg.OperationalError:
            return False
        return True

    async def query(self, sql: str, *arguments: object) -> list[dict[str, Any]]:
        """Tries again across a crash, so the statement must be safe to repeat."""
        rows: list[dict[str, Any]] = []

        async def ran() -> bool:
            try:
                connection = self._idle.pop() if self._idle else await self.connect()
                try:
                    cursor = await connection.execute(sql.encode(), arguments or None)
                    rows.extend(await cursor.fetchall() if cursor.description else [])
                finally:
                    if not connection.closed:
                        self._idle.append(connection)
            except psycopg.OperationalError:
                return False
            return True

        async with self._turn:
            await until(f"{self.server.process.name} answers", ran)
        return rows

    async def stop(self) -> None:
        while self._idle:
            await self._idle.pop().close()
        await self.server.stop()
