"""A module's tools, its database and its server."""

import inspect
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import psycopg
from psycopg_pool import ConnectionPool
from pydantic import BaseModel

from ._database import install
from ._service import Service
from ._token import Verifier
from ._tools import ReadTool, WriteTool

OPTIONS = [
    ("grpc.max_receive_message_length", 32 << 20),
    # Otherwise a second module on the same port would start, and take some of the calls.
    ("grpc.so_reuseport", 0),
]
GRACE_SECONDS = 30
# Well under the gate's default time-out, so that it hears why.
POOL_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Tls:
    """The paths of two PEM files: the certificate with its chain, and its key."""

    certificate: str | Path
    key: str | Path


class Module:
    """A set of tools, on one Postgres database or on none.

    `secret` and `read_secret` are the values of the provider's `secret_env` and `read_secret_env`. `database` is a
    URL, or an open pool of your own. For tools with effects outside the transaction, such as sending mail, pass
    `keeps_receipts=False`: the gate then never calls one twice, and doubt ends as `outcome_unknown`.
    """

    def __init__(
        self,
        *,
        secret: str,
        read_secret: str | None = None,
        database: str | ConnectionPool[Any] | None = None,
        keeps_receipts: bool = True,
    ) -> None:
        if keeps_receipts and database is None:
            raise ValueError("receipts are kept in Postgres: pass a database, or keeps_receipts=False")
        self._verifier = Verifier(secret, read_secret)
        self._database, self._keeps_receipts = database, keeps_receipts
        self._writes: dict[str, WriteTool[Any]] = {}
        self._reads: dict[str, ReadTool[Any]] = {}

    def add(self, name: str, tool: ReadTool[Any] | WriteTool[Any]) -> "Module":
        """Serves `tool` under its name in the gate's configuration."""
        if name in self._writes or name in self._reads:
            raise ValueError(f"there is a tool {name!r} already")
        if not isinstance(tool, ReadTool | WriteTool):
            raise TypeError(f"{name}: pass an instance of a ReadTool or a WriteTool")
        model = getattr(tool, "input_model", None)
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError(f"{name}: set input_model to a pydantic model")
        for method in ("describe", "read", "preview", "version", "execute"):
            if inspect.iscoroutinefunction(getattr(tool, method, None)):
                raise TypeError(f"{name}: {method} can't be async, since each call runs in a thread")
        if isinstance(tool, WriteTool):
            self._writes[name] = tool
        else:
            self._reads[name] = tool
        return self

    def serve(self, address: str, *, tls: Tls | None = None, threads: int = 16) -> None:
        """Serves on `host:port` until SIGINT or SIGTERM, and then lets the running calls end."""
        with ExitStack() as stack, suppress(KeyboardInterrupt):
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
                stack.callback(signal.signal, signal.SIGTERM, previous)
            with self.running(address, tls=tls, threads=threads):
                # A signal that lands on one of gRPC's threads is only handled once this one wakes.
                while not threading.Event().wait(0.2):
                    pass

    @contextmanager
    def running(self, address: str, *, tls: Tls | None = None, threads: int = 16) -> Iterator[int]:
        """Serves in the background, and gives the port. Creates the receipts table if need be."""
        with self._pool(threads) as pool, ThreadPoolExecutor(threads, "countersign-module") as executor:
            if pool is not None and self._keeps_receipts:
                with pool.connection() as db:
                    install(db)
            service = Service(self._verifier, pool, self._keeps_receipts, self._writes, self._reads)
            server = grpc.server(executor, [service.handler()], options=OPTIONS)
            if tls:
                pair = (Path(tls.key).read_bytes(), Path(tls.certificate).read_bytes())
                port = server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                port = server.add_insecure_port(address)
            server.start()
            try:
                yield port
            finally:
                server.stop(GRACE_SECONDS).wait()

    @contextmanager
    def _pool(self, size: int) -> Iterator[ConnectionPool[Any] | None]:
        if not isinstance(self._database, str):
            yield self._database
            return
        # A pool would retry a wrong URL in silence, and then only time out.
        psycopg.connect(self._database).close()
        check = ConnectionPool.check_connection
        with ConnectionPool(
            self._database, min_size=1, max_size=size, open=False, check=check, timeout=POOL_TIMEOUT_SECONDS
        ) as pool:
            yield pool
