"""Write tools as callables."""

from typing import Generic, ParamSpec

from ._io import run_blocking
from ._methods import awaitable, blocking
from ._models import Outcome
from ._write import Write

P = ParamSpec("P")


class _Named:
    def __init__(self, write: Write) -> None:
        self._core = write
        self.name = write.name
        if write.function:
            self.__doc__ = write.function.description


class Tool(_Named, Generic[P]):
    """A write behind the gate, made by `Client.gated` or `Client.write_tool`."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Outcome:
        """Stages the call and waits for its end."""
        return run_blocking(self._core.call(args, kwargs))

    prepare = blocking(Write.prepare)
    finish = blocking(Write.finish)


class AsyncTool(_Named, Generic[P]):
    """A write behind the gate, made by `AsyncClient.gated` or `AsyncClient.write_tool`."""

    async def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Outcome:
        """Stages the call and waits for its end."""
        return await self._core.call(args, kwargs)

    prepare = awaitable(Write.prepare)
    finish = awaitable(Write.finish)
