"""A TCP proxy in front of Postgres. It reads what clients send, to strike at a chosen step or to rewrite SQL."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from processes import HOST, Port

WRITES = re.compile(r"\b(INSERT INTO|DELETE FROM|UPDATE \S+( \w+)?\s+SET)\b")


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


@dataclass
class Rewrite:
    pattern: str
    replacement: str
    matches: int = 0

    def apply(self, sql: str) -> str:
        sql, count = re.subn(self.pattern, self.replacement, sql)
        self.matches += count
        return sql


@dataclass
class Session:
    """Follows one client's side of the wire protocol."""

    client: str
    statements: dict[bytes, str] = field(default_factory=dict)
    in_transaction: bool = False
    last_write: str | None = None

    def step(self, kind: bytes, body: bytes) -> Step | None:
        if kind == b"P":
            name, sql, _ = body.split(b"\0", 2)
            self.statements[name] = sql.decode() if WRITES.search(sql.decode()) else ""
        elif kind == b"B" and (write := self.statements.get(body.split(b"\0", 2)[1])):
            self.last_write = write
            return Step(self.client, write, commits=False)
        elif kind == b"Q" and body.startswith(b"BEGIN"):
            self.in_transaction = True
        elif kind == b"Q" and body.startswith(b"ROLLBACK") and not body.startswith(b"ROLLBACK TO"):
            self.in_transaction, self.last_write = False, None
        # Outside a transaction, it is Sync that commits.
        elif (kind == b"Q" and body.startswith(b"COMMIT")) or (kind == b"S" and not self.in_transaction):
            write, self.in_transaction, self.last_write = self.last_write, False, None
            return Step(self.client, write, commits=True) if write else None
        return None


class Proxy:
    def __init__(self, upstream: Port) -> None:
        self.port = Port()
        self.rewrite: Rewrite | None = None
        self.cuts = 0
        self._upstream = upstream
        self._traps: list[Trap] = []
        self._links: set[asyncio.Task[None]] = set()
        self._listener: asyncio.Server | None = None

    async def start(self) -> None:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            link = asyncio.create_task(self._link(reader, writer))
            self._links.add(link)
            link.add_done_callback(self._links.discard)

        self._listener = await asyncio.start_server(accept, HOST, self.port.number)

    def stop(self) -> None:
        if self._listener:
            self._listener.close()
        for link in self._links:
            link.cancel()
        self.port.release()

    @contextlib.contextmanager
    def watching(self, trap: Trap) -> Iterator[None]:
        self._traps.append(trap)
        try:
            yield
        finally:
            self._traps.remove(trap)

    async def _link(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        with contextlib.closing(client), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            answers, server = await asyncio.open_connection(HOST, self._upstream.number)
            with contextlib.closing(server):
                answering = asyncio.create_task(pass_answers(answers, client))
                await self._pass_requests(requests, client, server)
                # The server finishes what it was sent, and then hangs up.
                server.write_eof()
                await answering

    async def _pass_requests(
        self, requests: asyncio.StreamReader, client: asyncio.StreamWriter, server: asyncio.StreamWriter
    ) -> None:
        length = await requests.readexactly(4)
        startup = await requests.readexactly(int.from_bytes(length, "big") - 4)
        server.write(length + startup)
        session = Session(startup.partition(b"application_name\0")[2].partition(b"\0")[0].decode())
        unread = bytearray()
        while received := await requests.read(1 << 16):
            unread += received
            outgoing = bytearray()
            for kind, body in take_messages(unread):
                if kind == b"P" and self.rewrite:
                    name, sql, types = body.split(b"\0", 2)
                    body = b"\0".join([name, self.rewrite.apply(sql.decode()).encode(), types])
                elif kind == b"Q" and self.rewrite:
                    body = self.rewrite.apply(body.decode()).encode()
                outgoing += kind + (len(body) + 4).to_bytes(4, "big") + body
                if step := session.step(kind, body):
                    for trap in self._traps:
                        trap(step)
                    if step.cut_with_delay is not None:
                        self.cuts += 1
                        client.close()
                        await asyncio.sleep(step.cut_with_delay)
                        server.write(outgoing)
                        return
            server.write(outgoing)


def take_messages(unread: bytearray) -> Iterator[tuple[bytes, bytes]]:
    while len(unread) >= 5 and len(unread) >= (end := 1 + int.from_bytes(unread[1:5], "big")):
        kind, body = bytes(unread[:1]), bytes(unread[5:end])
        del unread[:end]
        yield kind, body


async def pass_answers(answers: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    with contextlib.closing(client), contextlib.suppress(OSError):
        while received := await answers.read(1 << 16):
            if not client.is_closing():
                client.write(received)
