"""The blocking client and the asyncio one."""

import inspect
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, ParamSpec

import httpx

from . import _api
from ._connection import Connection, Token
from ._function import PlainFunction, PreviewFunction, Versions, VersionsFunction
from ._io import AsyncIo, BlockingIo
from ._methods import awaitable, blocking
from ._models import Outcome, Preview, WriteGate
from ._tool import AsyncTool, Tool
from ._worker import AsyncWorker, Worker
from ._write import Write

P = ParamSpec("P")

# Each waiting call holds a connection. With a cap, they could keep a running function from renewing its claim.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


class Client:
    """Calls the gate as the agent or the person whom the token names. Threads may share one.

    `url` and `token` default to `COUNTERSIGN_URL` and `COUNTERSIGN_TOKEN`. A token may be a function, which is asked
    before each request. `http` brings your own TLS or proxy settings, and is closed with the client.
    """

    def __init__(self, url: str | None = None, token: Token | None = None, *, http: httpx.Client | None = None) -> None:
        self._http = http or httpx.Client(limits=LIMITS)
        self._core = Connection(BlockingIo(self._http), url, token)

    tools = blocking(_api.tools)
    read = blocking(_api.read)
    prepare = blocking(_api.prepare)
    prepare_batch = blocking(_api.prepare_batch)
    get = blocking(_api.get)
    get_batch = blocking(_api.get_batch)
    actions = blocking(_api.actions)
    wait = blocking(_api.wait)
    wait_batch = blocking(_api.wait_batch)
    confirm = blocking(_api.confirm)
    cancel = blocking(_api.cancel)
    revise = blocking(_api.revise)
    confirm_batch = blocking(_api.confirm_batch)
    cancel_batch = blocking(_api.cancel_batch)
    find = blocking(_api.find)
    search = blocking(_api.search)
    history = blocking(_api.history)
    domain_events = blocking(_api.domain_events)
    refresh = blocking(_api.refresh)
    undo = blocking(_api.undo)
    policies = blocking(_api.policies)
    get_policy = blocking(_api.get_policy)
    set_policy = blocking(_api.set_policy)
    clear_policy = blocking(_api.clear_policy)

    def gated(
        self,
        tool_name: str,
        *,
        write_gate: WriteGate,
        preview: Callable[..., Preview] | None = None,
        versions: Callable[..., Versions] | None = None,
    ) -> Callable[[Callable[P, Any]], Tool[P]]:
        """Puts a function behind the gate, as the `runtime` tool of this name.

        `preview` and `versions` take the function's arguments. `versions` gives the previewed records' current
        versions by record id; without it, they come from a second preview.
        """

        def decorate(body: Callable[P, Any]) -> Tool[P]:
            if any(inspect.iscoroutinefunction(function) for function in (body, preview, versions)):
                raise TypeError("an async function needs an AsyncClient")
            return Tool(Write(self._core, tool_name, write_gate, PlainFunction(body, preview, versions)))

        return decorate

    def write_tool(self, tool_name: str, *, write_gate: WriteGate) -> "Tool[...]":
        """A write that the gate runs itself. It takes its input as keyword arguments."""
        return Tool(Write(self._core, tool_name, write_gate))

    def read_tool(self, tool_name: str) -> Callable[..., Any]:
        """A read that takes its input as keyword arguments, and returns its output."""
        return lambda **input: self.read(tool_name, input)

    def worker(
        self, tools: Iterable[object], *, on_outcome: Callable[[Outcome], object] | None = None, concurrency: int = 4
    ) -> Worker:
        """Runs the approved calls of the gated functions among `tools`, whichever process staged them.

        It uses this client's token, which is a worker's or an agent's. `on_outcome` hears of each call that it ends.
        """
        return Worker(self._core, tools, on_outcome, concurrency)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio."""

    def __init__(
        self, url: str | None = None, token: Token | None = None, *, http: httpx.AsyncClient | None = None
    ) -> None:
        self._io = AsyncIo(http or httpx.AsyncClient(limits=LIMITS), has_custom_http=http is not None)
        self._core = Connection(self._io, url, token)

    tools = awaitable(_api.tools)
    read = awaitable(_api.read)
    prepare = awaitable(_api.prepare)
    prepare_batch = awaitable(_api.prepare_batch)
    get = awaitable(_api.get)
    get_batch = awaitable(_api.get_batch)
    actions = awaitable(_api.actions)
    wait = awaitable(_api.wait)
    wait_batch = awaitable(_api.wait_batch)
    confirm = awaitable(_api.confirm)
    cancel = awaitable(_api.cancel)
    revise = awaitable(_api.revise)
    confirm_batch = awaitable(_api.confirm_batch)
    cancel_batch = awaitable(_api.cancel_batch)
    find = awaitable(_api.find)
    search = awaitable(_api.search)
    history = awaitable(_api.history)
    domain_events = awaitable(_api.domain_events)
    refresh = awaitable(_api.refresh)
    undo = awaitable(_api.undo)
    policies = awaitable(_api.policies)
    get_policy = awaitable(_api.get_policy)
    set_policy = awaitable(_api.set_policy)
    clear_policy = awaitable(_api.clear_policy)

    def gated(
        self,
        tool_name: str,
        *,
        write_gate: WriteGate,
        preview: PreviewFunction | None = None,
        versions: VersionsFunction | None = None,
    ) -> Callable[[Callable[P, Any]], AsyncTool[P]]:
        """As `Client.gated`. Each of the three functions may be async; one that isn't runs in a thread."""
        return lambda body: AsyncTool(Write(self._core, tool_name, write_gate, PlainFunction(body, preview, versions)))

    def write_tool(self, tool_name: str, *, write_gate: WriteGate) -> "AsyncTool[...]":
        """A write that the gate runs itself. It takes its input as keyword arguments."""
        return AsyncTool(Write(self._core, tool_name, write_gate))

    def read_tool(self, tool_name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        """A read that takes its input as keyword arguments, and returns its output."""

        async def read(**input: Any) -> Any:
            return await self.read(tool_name, input)

        return read

    def worker(
        self, tools: Iterable[object], *, on_outcome: Callable[[Outcome], object] | None = None, concurrency: int = 4
    ) -> AsyncWorker:
        """As `Client.worker`. The functions and `on_outcome` may be async; one that isn't runs in a thread."""
        return AsyncWorker(self._core, tools, on_outcome, concurrency)

    async def aclose(self) -> None:
        """First waits for any gated function that is still running, as after its caller was cancelled."""
        await self._io.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
