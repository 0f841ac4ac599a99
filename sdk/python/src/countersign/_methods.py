"""Makes a blocking or an async method of a shared coroutine, with that coroutine's signature and docstring."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._io import run_blocking

P = ParamSpec("P")
T = TypeVar("T")


def blocking(shared: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(shared)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(shared(self._core, *args, **kwargs))

    return method


def awaitable(
    shared: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(shared)
    async def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await shared(self._core, *args, **kwargs)

    return method
