"""Runs approved calls of gated functions, whichever process staged them."""

import asyncio
import contextvars
import inspect
import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from . import _runtime
from ._connection import LONG_POLL_SECONDS, Connection
from ._errors import CountersignError
from ._function import Function
from ._io import run_blocking
from ._models import Action, Outcome, parse
from ._runtime import logger
from ._write import Write

Hook = Callable[[Outcome], object]

MOST_EXCEPTIONS = 200
LONGEST_OUTAGE_PAUSE_SECONDS = 10
LONGEST_REST_SECONDS = 60
# An action that is busy when a poll starts may be due another try before a full poll would end.
BUSY_POLL_SECONDS = 2


def _backoff(failures: int, longest: float) -> float:
    return min(0.5 * float(1 << min(failures, 16)), longest)


def _functions_among(tools: Iterable[object]) -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for tool in tools:
        write = getattr(tool, "_core", None)
        if not (isinstance(write, Write) and write.function):
            continue
        if write.function.needs_framework:
            logger.warning("the worker leaves %s to its framework, whose context it takes", write.name)
        elif functions.setdefault(write.name, write.function) is not write.function:
            raise ValueError(f"two functions are gated as {write.name}")
    if not functions:
        raise ValueError("none of these tools is a gated function that a worker can run")
    return functions


class _Work:
    """All that the two workers share: finding actions, and ending one."""

    def __init__(self, gate: Connection, tools: Iterable[object], on_outcome: Hook | None, concurrency: int) -> None:
        if concurrency < 1:
            raise ValueError("`concurrency` must be at least 1")
        self.functions = _functions_among(tools)
        self._gate = gate
        self._on_outcome = on_outcome
        self._has_been_served = False
        self._failed_polls = 0
        self._lock = threading.Lock()
        # By action id: when it may next be taken, which is never while it is busy, and how often it has failed.
        self._taken: dict[str, tuple[float, int]] = {}

    async def poll(self) -> tuple[list[Action], float]:
        """The actions to take, and how long to pause before the next poll."""
        now = time.monotonic()
        with self._lock:
            self._taken = {id: turn for id, turn in self._taken.items() if turn[0] > now - LONGEST_REST_SECONDS}
            held = {id: due for id, (due, _) in self._taken.items() if due > now}
        waits = (BUSY_POLL_SECONDS if due == math.inf else math.ceil(due - now) for due in held.values())
        query = {
            "tools": ",".join(self.functions),
            "except": ",".join(list(held)[:MOST_EXCEPTIONS]) or None,
            "waitSeconds": min([LONG_POLL_SECONDS, *waits]),
        }
        try:
            offered = [parse(Action, action) for action in (await self._gate.get("claimable", query))["actions"]]
        except Exception as error:
            is_refusal = isinstance(error, CountersignError) and not error.is_transient and error.code != "internal"
            if is_refusal and not self._has_been_served:
                raise
            logger.warning("the worker could not ask the gate for work: %r", error)
            self._failed_polls += 1
            return [], _backoff(self._failed_polls - 1, LONGEST_OUTAGE_PAUSE_SECONDS)
        self._has_been_served, self._failed_polls = True, 0
        actions = [action for action in offered if action.id not in held]
        return actions, 1 if offered and not actions else 0

    def take(self, action: Action) -> None:
        with self._lock:
            self._taken[action.id] = (math.inf, self._taken.get(action.id, (0, 0))[1])

    async def end(self, action: Action) -> None:
        outcome = None
        try:
            outcome = await _runtime.run(self._gate, self.functions[action.tool_name], action)
        except Exception:
            logger.exception("action %s could not be run now, and will be tried again if it is unclaimed", action.id)
        finally:
            self._put_down(action, has_ended=outcome is not None)
        if outcome and self._on_outcome:
            try:
                await self._gate.io.call(partial(self._on_outcome, outcome))
            except Exception:
                logger.exception("`on_outcome` raised for action %s", action.id)

    def _put_down(self, action: Action, *, has_ended: bool) -> None:
        with self._lock:
            _, failures = self._taken.pop(action.id)
            if not has_ended:
                self._taken[action.id] = (time.monotonic() + _backoff(failures, LONGEST_REST_SECONDS), failures + 1)


class Worker:
    """Made by `Client.worker`. It runs each function in a thread."""

    def __init__(self, gate: Connection, tools: Iterable[object], on_outcome: Hook | None, concurrency: int) -> None:
        self._work = _Work(gate, tools, on_outcome, concurrency)
        self._concurrency = concurrency
        self._stopping = threading.Event()
        self._error: Exception | None = None
        functions = self._work.functions.values()
        helpers = [on_outcome, *(helper for function in functions for helper in (function.preview, function.versions))]
        if any(function.is_async for function in functions) or any(map(inspect.iscoroutinefunction, helpers)):
            raise TypeError("an async function needs the worker of an AsyncClient")

    def run(self) -> None:
        """Works until `stop` or an interrupt, and lets running functions end. Raises if its first poll is refused."""
        with ThreadPoolExecutor(self._concurrency, thread_name_prefix="countersign") as threads:
            # A long poll can't be interrupted, so it has a thread that nobody waits for.
            threading.Thread(target=contextvars.copy_context().run, args=[self._dispatch, threads], daemon=True).start()
            try:
                self._stopping.wait()
            finally:
                self.stop()
        if self._error:
            raise self._error

    def stop(self) -> None:
        """Makes `run` return, for good. Any thread, a signal handler or `on_outcome` may call it."""
        self._stopping.set()

    def _dispatch(self, threads: ThreadPoolExecutor) -> None:
        slots = threading.Semaphore(self._concurrency)
        try:
            while not self._stopping.is_set():
                actions, pause = run_blocking(self._work.poll())
                for action in actions:
                    slots.acquire()
                    if self._stopping.is_set():
                        return
                    self._work.take(action)
                    running = threads.submit(contextvars.copy_context().run, run_blocking, self._work.end(action))
                    running.add_done_callback(lambda _: slots.release())
                self._stopping.wait(pause)
        except Exception as error:
            if not self._stopping.is_set():
                self._error = error
                self.stop()


class AsyncWorker:
    """Made by `AsyncClient.worker`. It runs each function as a task."""

    def __init__(self, gate: Connection, tools: Iterable[object], on_outcome: Hook | None, concurrency: int) -> None:
        self._work = _Work(gate, tools, on_outcome, concurrency)
        self._slots = asyncio.Semaphore(concurrency)
        self._stopping = asyncio.Event()
        self._running: set[asyncio.Task[None]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def run(self) -> None:
        """Works until stopped or cancelled, and lets running functions end. Raises if its first poll is refused."""
        self._loop = asyncio.get_running_loop()
        dispatching = asyncio.create_task(self._dispatch())
        dispatching.add_done_callback(lambda _: self._stopping.set())
        try:
            await self._stopping.wait()
        finally:
            dispatching.cancel()
            await asyncio.wait([dispatching, *self._running])
        with suppress(asyncio.CancelledError):
            dispatching.result()

    def stop(self) -> None:
        """Makes `run` return, for good. Any thread or `on_outcome` may call it."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._stopping.set)
        else:
            self._stopping.set()

    async def _dispatch(self) -> None:
        while not self._stopping.is_set():
            actions, pause = await self._work.poll()
            for action in actions:
                await self._slots.acquire()
                if self._stopping.is_set():
                    return
                self._work.take(action)
                task = asyncio.create_task(self._work.end(action))
                self._running.add(task)
                task.add_done_callback(self._release)
            await asyncio.sleep(pause)

    def _release(self, task: "asyncio.Task[None]") -> None:
        self._running.discard(task)
        self._slots.release()
