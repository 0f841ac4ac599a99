"""A private Postgres server, and the driver's own connection to it."""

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


class Postgres:
    def __init__(self, name: str, folder: Path) -> None:
        self._home, self._password = folder / name, secrets.token_hex(16)
        self._connection: Connection | None = None
        self._turn = asyncio.Lock()
        port = Port()
        command: list[str | Path] = [programs() / "postgres", "-D", self._home / "data", "-p", str(port.number)]
        # Only processes crash here, and the kernel keeps what they wrote, so fsync would change nothing.
        command += ["-h", "127.0.0.1", "-k", "", "-N", "200", "-c", "fsync=off"]
        # SIGQUIT is Postgres's own way to crash: no checkpoint, and recovery from the log at the next start.
        process = Process(name, command, folder, user=unprivileged_user(), crash_signal=signal.SIGQUIT)
        self.server = Server(process, port, self._answers)

    def url(self, address: str, client: str) -> str:
        return f"postgres://postgres:{self._password}@{address}/postgres?sslmode=disable&application_name={client}"

    async def create(self) -> None:
        process, password_file = self.server.process, self._home / "password"
        self._home.mkdir(mode=0o700)
        password_file.write_text(self._password)
        if process.user:
            for path in (self._home, password_file):
                os.chown(path, process.user.pw_uid, process.user.pw_gid)
        command: list[str | Path] = [programs() / "initdb", "-D", self._home / "data", "--pwfile", password_file]
        command += ["--username=postgres", "--auth=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        await Process(f"{process.name}-initdb", command, process.folder, user=process.user).run()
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
                if self._connection is None or self._connection.closed:
                    self._connection = await self.connect()
                cursor = await self._connection.execute(sql.encode(), arguments or None)
                rows.extend(await cursor.fetchall() if cursor.description else [])
            except psycopg.OperationalError:
                return False
            return True

        async with self._turn:
            await until(f"{self.server.process.name} answers", ran)
        return rows

    async def disconnect(self) -> None:
        if self._connection:
            await self._connection.close()
