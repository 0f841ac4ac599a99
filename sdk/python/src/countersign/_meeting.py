"""Lets the calls of one turn, which LangGraph runs apart and at once, share one question to the gate."""

import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from ._io import Io

T = TypeVar("T")

# The leader stays away if its task ended in an earlier run, or a middleware answered in its place.
LEADER_SECONDS = 5
POLL_SECONDS = 0.01

_lock = threading.Lock()


class Meeting(Generic[T]):
    def __init__(self) -> None:
        self.attendees: set[str] = set()
        self._is_led = False
        self._leader_due = time.monotonic() + LEADER_SECONDS
        self._verdict: T | None = None

    async def verdict(self, io: Io, decide: Callable[[], Awaitable[T]], *, is_leader: bool) -> T:
        """What the leader's `decide` answers. If the leader fails or stays away, another takes its place."""
        while (verdict := self._verdict) is None:
            with _lock:
                leads = not self._is_led and (is_leader or time.monotonic() >= self._leader_due)
                self._is_led |= leads
            if not leads:
                await io.sleep(POLL_SECONDS)
                continue
            try:
                self._verdict = await decide()
            except BaseException:
                self._is_led, self._leader_due = False, 0
                raise
        return verdict


class Meetings(Generic[T]):
    """The tasks of one step share their message object, and no other run has it: that is where they meet."""

    def __init__(self) -> None:
        self._at: dict[int, dict[Hashable, Meeting[T]]] = {}

    def join(self, place: object, subject: Hashable, seats: Sequence[str]) -> tuple[Meeting[T], str]:
        """Takes the first of these seats that is free."""
        with _lock:
            if id(place) not in self._at:
                self._at[id(place)] = {}
                weakref.finalize(place, self._at.pop, id(place), None)
            meetings = self._at[id(place)]
            # Whoever comes again is being retried, and needs a new verdict.
            if subject not in meetings or meetings[subject].attendees.issuperset(seats):
                meetings[subject] = Meeting()
            meeting = meetings[subject]
            seat = next(seat for seat in seats if seat not in meeting.attendees)
            meeting.attendees.add(seat)
            return meeting, seat
