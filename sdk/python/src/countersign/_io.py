"""All that differs between blocking and asyncio code.

The rest of the package is written once, as coroutines over `Io`. `BlockingIo` never suspends, so `run_blocking` can
take such a coroutine to its end without an event loop.
"""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, TypeVar, cast

import httpx

T = TypeVar("T")
Chore = Callable[["Io"], Coroutine[Any, Any, None]]


class Io(Protocol):
    async def send(self, method: str, url: str, **options: Any) -> httpx.Response: ...

    async def sleep(self, seconds: float) -> None: ...

    async def call(self, function: Callable[[], Any]) -> Any:
        """Runs one of the user's functions."""

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """Takes `work` to its end, even if the caller is cancelled."""

    def repeating(self, chore: Chore, every_seconds: float) -> AbstractContextManager[None]:
        """Does `chore` in the background for as long as the block lasts, with an `Io` that works there."""


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    coroutine.close()
    raise RuntimeError("a blocking call tried to suspend")


class BlockingIo:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    async def send(self, method: str, url: str, **options: Any) -> httpx.Response:
        return self.http.request(method, url, **options)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def call(self, function: Callable[[], Any]) -> Any:
        result = function()
        if inspect.isawaitable(result):
            raise TypeError(f"{function!r} is asynchronous: gate it with an AsyncClient")
        return result

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        return await work

    def repeating(self, chore: Chore, every_seconds: float) -> AbstractContextManager[None]:
        return _repeating_in_thread(lambda: run_blocking(chore(self)), every_seconds)


class AsyncIo:
    def __init__(self, http: httpx.AsyncClient, *, has_custom_http: bool) -> None:
        self.http = http
        self._has_custom_http = has_custom_http
        self._shielded: set[asyncio.Task[Any]] = set()

    async def send(self, method: str, url: str, **options: Any) -> httpx.Response:
        return await self.http.request(method, url, **options)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, function: Callable[[], Any]) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function()
        # Not the loop's own pool: once that is full, no request can look up the gate's host.
        thread = ThreadPoolExecutor(1, thread_name_prefix="countersign")
        running = thread.submit(contextvars.copy_context().run, function)
        thread.shutdown(wait=False)
        result = await asyncio.wrap_future(running)
        return await result if inspect.isawaitable(result) else result

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        self._shielded.add(task)
        task.add_done_callback(self._shielded.discard)
        return await asyncio.shield(task)

    def repeating(self, chore: Chore, every_seconds: float) -> AbstractContextManager[None]:
        if self._has_custom_http:
            # Its settings can't be copied, and it works only on its loop.
            return _repeating_on_loop(lambda: chore(self), every_seconds)

        def apart_from_the_loop() -> None:
            with httpx.Client() as http:
                run_blocking(chore(BlockingIo(http)))

        return _repeating_in_thread(apart_from_the_loop, every_seconds)

    async def close(self) -> None:
        if running := self._shielded - {asyncio.current_task()}:
            await asyncio.wait(running)
        await self.http.aclose()


@contextmanager
def _repeating_in_thread(chore: Callable[[], None], every_seconds: float) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(every_seconds):
            chore()

    # A token function may read the caller's context variables.
    threading.Thread(target=contextvars.copy_context().run, args=[repeat], daemon=True).start()
    try:
        yield
    finally:
        over.set()


@contextmanager
def _repeating_on_loop(chore: Callable[[], Awaitable[None]], every_seconds: float) -> Iterator[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(every_seconds)
            await chore()

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
