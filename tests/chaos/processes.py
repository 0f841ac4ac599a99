"""Child processes that die with the run, and the ports they listen on. Linux only."""

import asyncio
import ctypes
import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HOST = "127.0.0.1"
PATIENCE_SECONDS = 120
PR_SET_PDEATHSIG = 1
prctl = ctypes.CDLL(None).prctl


async def holds_in_time(condition: Callable[[], Awaitable[object]]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not await condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.05)
    return True


async def until(what: str, condition: Callable[[], Awaitable[object]]) -> None:
    if not await holds_in_time(condition):
        raise RuntimeError(f"gave up waiting until {what}")


def installed(name: str) -> str:
    # Debian puts some in /usr/sbin, which is not on every user's PATH.
    if program := shutil.which(name) or shutil.which(f"/usr/sbin/{name}"):
        return program
    raise RuntimeError(f"{name} is not installed")


class Port:
    """Stays bound without listening, so that nobody else is given it while its server is down."""

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind((HOST, 0))
        self.number: int = self._socket.getsockname()[1]
        self.address = f"{HOST}:{self.number}"

    async def accepts(self) -> bool:
        try:
            _, writer = await asyncio.open_connection(HOST, self.number)
        except OSError:
            return False
        writer.close()
        return True

    def release(self) -> None:
        self._socket.close()


@dataclass
class Process:
    name: str
    command: Sequence[str | Path]
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    user: pwd.struct_passwd | None = None
    crash_signal: signal.Signals = signal.SIGKILL
    _child: subprocess.Popen[bytes] | None = None

    @property
    def _log(self) -> Path:
        return self.folder / f"{self.name}.log"

    def spawn(self) -> None:
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env={"PATH": os.defpath, **self.variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=self.user.pw_uid if self.user else None,
                group=self.user.pw_gid if self.user else None,
                start_new_session=True,
                # Runs after the change of user, which would clear it.
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(self.crash_signal)),
            )

    def send(self, number: signal.Signals) -> None:
        if self._child:
            self._child.send_signal(number)

    async def has_exited(self) -> bool:
        return self._child is None or self._child.poll() is not None

    async def require_alive(self) -> None:
        if await self.has_exited():
            raise RuntimeError(f"{self.name} exited by itself:\n{self._log_tail()}")

    async def crash(self) -> None:
        self.send(self.crash_signal)
        await until(f"{self.name} is gone", self.has_exited)

    async def start(self, is_ready: Callable[[], Awaitable[bool]]) -> None:
        async def is_up() -> bool:
            await self.require_alive()
            return await is_ready()

        self.spawn()
        await until(f"{self.name} is up", is_up)

    async def run(self) -> None:
        self.spawn()
        await until(f"{self.name} is done", self.has_exited)
        if self._child and self._child.returncode:
            raise RuntimeError(f"{self.name} failed:\n{self._log_tail()}")

    def _log_tail(self) -> str:
        return self._log.read_text(errors="replace")[-2000:]


@dataclass
class Server:
    """A process that comes back at the same address."""

    process: Process
    port: Port
    is_ready: Callable[[], Awaitable[bool]]

    async def start(self) -> None:
        await self.process.start(self.is_ready)

    async def stop(self) -> None:
        await self.process.crash()
        self.port.release()

    async def restart(self, down_seconds: float = 0) -> None:
        await self.process.crash()
        await asyncio.sleep(down_seconds)
        await self.start()
