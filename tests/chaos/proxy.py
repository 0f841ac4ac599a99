"""A TCP proxy in front of Postgres. It reads what clients send, to strike at a chosen step or to rewrite SQL."""

import asyncio
import contextlib
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import cast

from processes import HOST, Port
from statements import Effect, effects_of, without_comments

LENGTH = struct.Struct("!I")


@dataclass
class Step:
    """A write or its commit, about to be passed on."""

    client: str
    # For a commit, the transaction's last write.
    sql: str
    commits: bool
    # A trap sets this to cut the client off. The step still reaches the server, this many seconds later.
    cut_with_delay: float | None = None


Trap = Callable[[Step], None]


@dataclass(frozen=True)
class Rewrite:
    pattern: str
    replacement: str
    # Only SQL that has this pattern too is rewritten.
    within: str = ""

    def apply(self, sql: str) -> str | None:
        """None if it doesn't match. Comments never do."""
        code = without_comments(sql)
        rewritten, count = re.subn(self.pattern, self.replacement, code, flags=re.DOTALL)
        return rewritten if count and re.search(self.within, code, re.DOTALL) else None


@dataclass
class Session:
    """Follows one client's side of the wire protocol."""

    client: str
    statements: dict[bytes, str] = field(default_factory=dict)
    in_transaction: bool = False
    last_write: str | None = None

    def step(self, kind: bytes, body: bytes) -> Step | None:
        step = None
        if kind == b"P":
            name, sql, _ = body.split(b"\0", 2)
            self.statements[name] = sql.decode()
        elif kind == b"B":
            step = self._run(self.statements.get(body.split(b"\0", 2)[1], ""))
        elif kind == b"Q":
            step = self._run(body[:-1].decode())
        # Outside a transaction, it is Sync or the end of a simple query that commits.
        if kind in (b"S", b"Q") and not self.in_transaction:
            return self._commit() or step
        return step

    def _run(self, sql: str) -> Step | None:
        step = None
        for effect in effects_of(sql):
            if effect is Effect.BEGIN:
                self.in_transaction = True
            elif effect is Effect.WRITE:
                self.last_write, step = sql, Step(self.client, sql, commits=False)
            elif effect is Effect.COMMIT:
                step = self._commit()
            else:
                self.in_transaction, self.last_write = False, None
        return step

    def _commit(self) -> Step | None:
        write, self.in_transaction, self.last_write = self.last_write, False, None
        return Step(self.client, write, commits=True) if write else None


class Proxy:
    def __init__(self, route: Callable[[str], Port]) -> None:
        """`route` gives the server for a new connection, by the client's application_name."""
        self.port, self.route = Port(), route
        self.rewrite: Rewrite | None = None
        self.rewritten = self.cuts = 0
        self.traps: list[Trap] = []
        self.links: set[Link] = set()
        self._listener: asyncio.Server | None = None

    async def start(self) -> None:
        self._listener = await asyncio.get_running_loop().create_server(lambda: Link(self), HOST, self.port.number)

    def stop(self) -> None:
        if self._listener:
            self._listener.close()
        for link in list(self.links):
            link.close()
        self.port.release()

    @contextlib.contextmanager
    def watching(self, trap: Trap) -> Iterator[None]:
        self.traps.append(trap)
        try:
            yield
        finally:
            self.traps.remove(trap)

    def tamper(self, rewrite: Rewrite, message: bytes) -> bytes:
        kind = message[:1]
        parts, at = message[5:].split(b"\0", 2), 1 if kind == b"P" else 0
        if kind not in (b"P", b"Q") or (sql := rewrite.apply(parts[at].decode())) is None:
            return message
        self.rewritten += 1
        parts[at] = sql.encode()
        body = b"\0".join(parts)
        return kind + (len(body) + 4).to_bytes(4, "big") + body


class Link(asyncio.Protocol):
    """One client's connection. Every query of the run passes here, and streams would cost several times as much."""

    client: asyncio.Transport

    def __init__(self, proxy: Proxy) -> None:
        self._proxy = proxy
        self._server: asyncio.Transport | None = None
        self._session: Session | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._unread = b""
        self._is_cut = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.client = cast(asyncio.Transport, transport)
        self._proxy.links.add(self)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if self._session:
            self._pass_requests(self._session)
        elif not self._connecting and len(self._unread) >= max(4, length := int.from_bytes(self._unread[:4], "big")):
            self._connecting = asyncio.create_task(self._connect(self._unread[:length]))
            self._unread = self._unread[length:]

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._server:
            self.close()
        elif not self._is_cut:
            self._send_last(b"")

    def close(self) -> None:
        self._proxy.links.discard(self)
        if self._connecting:
            self._connecting.cancel()
        self.client.close()
        if self._server:
            self._server.close()

    async def _connect(self, startup: bytes) -> None:
        name = startup.partition(b"application_name\0")[2].partition(b"\0")[0].decode()
        loop, port = asyncio.get_running_loop(), self._proxy.route(name)
        try:
            self._server, _ = await loop.create_connection(lambda: Answers(self), HOST, port.number)
        except OSError:
            self.client.close()
            return
        self._session = Session(name)
        self._send(startup)
        self._pass_requests(self._session)

    def _pass_requests(self, session: Session) -> None:
        messages, self._unread = split_messages(self._unread)
        if self._proxy.rewrite:
            messages = [self._proxy.tamper(self._proxy.rewrite, message) for message in messages]
        for count, message in enumerate(messages, 1):
            if message[0] in b"PBQS" and (step := session.step(message[:1], message[5:])):
                for trap in self._proxy.traps:
                    trap(step)
                if step.cut_with_delay is not None:
                    self._proxy.cuts += 1
                    self._is_cut = True
                    self.client.close()
                    last = b"".join(messages[:count])
                    asyncio.get_running_loop().call_later(step.cut_with_delay, self._send_last, last)
                    return
        self._send(b"".join(messages))

    def _send(self, data: bytes) -> None:
        if self._server and not self._server.is_closing():
            self._server.write(data)

    def _send_last(self, data: bytes) -> None:
        """The server finishes what it was sent, and then hangs up."""
        self._send(data)
        if self._server and not self._server.is_closing():
            with contextlib.suppress(OSError):
                self._server.write_eof()


class Answers(asyncio.Protocol):
    def __init__(self, link: Link) -> None:
        self._link = link

    def data_received(self, data: bytes) -> None:
        if not self._link.client.is_closing():
            self._link.client.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._link.close()


def split_messages(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole messages, and what is left."""
    messages, start, size = [], 0, len(data)
    while start + 5 <= size and (end := start + 1 + LENGTH.unpack_from(data, start + 1)[0]) <= size:
        messages.append(data[start:end])
        start = end
    return messages, data[start:]
