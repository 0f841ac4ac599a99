"""All that differs between blocking and asyncio code.

The rest of the package is written once, as coroutines over `Io`. `BlockingIo` never suspends, so `run_blocking` can
take such a coroutine to its end without an event loop.
"""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, TypeVar, cast

import httpx

T = TypeVar("T")
Chore = Callable[[], Coroutine[Any, Any, None]]


class Io(Protocol):
    async def send(self, method: str, url: str, **options: Any) -> httpx.Response: ...

    async def sleep(self, seconds: float) -> None: ...

    async def call(self, function: Callable[[], Any]) -> Any:
        """Runs one of the user's functions."""

    def repeating(self, chore: Chore, every_seconds: float) -> AbstractContextManager[None]:
        """Does `chore` in the background for as long as the block lasts."""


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

    @contextmanager
    def repeating(self, chore: Chore, every_seconds: float) -> Iterator[None]:
        over = threading.Event()

        def repeat() -> None:
            while not over.wait(every_seconds):
                run_blocking(chore())

        # A token function may read the caller's context variables.
        threading.Thread(target=contextvars.copy_context().run, args=[repeat], daemon=True).start()
        try:
            yield
        finally:
            over.set()


class AsyncIo:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http

    async def send(self, method: str, url: str, **options: Any) -> httpx.Response:
        return await self.http.request(method, url, **options)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, function: Callable[[], Any]) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function()
        # On the event loop, a blocking function would keep its own claim from being renewed.
        result = await asyncio.to_thread(function)
        return await result if inspect.isawaitable(result) else result

    @contextmanager
    def repeating(self, chore: Chore, every_seconds: float) -> Iterator[None]:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(every_seconds)
                await chore()

        task = asyncio.create_task(repeat())
        try:
            yield
        finally:
            task.cancel()
