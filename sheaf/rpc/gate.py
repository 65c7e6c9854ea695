"""Bounds the calls in a server: sheds those beyond its limit, and lets a few of the rest work at a time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sheaf.errors import Reason, SheafError
from sheaf.telemetry import metrics

# More threads than this only fight over the interpreter, and starve the one that takes new calls in.
_TURNS = 3
# Turns are for efficiency alone, so long calls may not keep the others waiting for one.
_LONGEST_WAIT_SECONDS = 1.0
_STUCK_SECONDS = 300


class Gate:
    def __init__(self, role: str, max_calls: int) -> None:
        self.role, self.max_calls = role, max_calls
        self._lock = threading.Lock()
        self._calls = 0
        self._progressed = time.monotonic()
        # Writes wait for the disk and for each other, so they take turns apart from reads.
        self.turns = {False: threading.Semaphore(_TURNS), True: threading.Semaphore(_TURNS)}
        # How to cancel each stream that is waiting for its reader, longest waiting first.
        self._unread: dict[Ticket, Callable[[], object]] = {}

    @property
    def is_stuck(self) -> bool:
        return self._calls >= self.max_calls and time.monotonic() - self._progressed > _STUCK_SECONDS

    def admit(self) -> Ticket:
        if not self._count(1, self.max_calls):
            problem = (
                f"the {self.role} has {self.max_calls} calls in hand; nothing was done. Try again shortly"
            )
            raise SheafError(Reason.OVERLOADED, problem)
        return Ticket(self)

    def leave(self) -> None:
        self._count(-1)

    @contextmanager
    def awaiting_reader(self, ticket: Ticket, cancel: Callable[[], object]) -> Iterator[None]:
        """A stream that waits for its reader counts apart. When too many do, the slowest is ended."""
        with self._lock:
            self._unread[ticket] = cancel
            slowest = (
                self._unread.pop(next(iter(self._unread))) if len(self._unread) > self.max_calls else None
            )
        if slowest:
            slowest()
            metrics.SLOW_READERS.record(1)
        self._count(-1)
        try:
            yield
        finally:
            self._count(1)
            with self._lock:
                self._unread.pop(ticket, None)

    def _count(self, change: int, limit: int | None = None) -> bool:
        with self._lock:
            if limit is not None and self._calls >= limit:
                return False
            self._calls += change
            self._progressed = time.monotonic()
            metrics.IN_FLIGHT.record(self._calls, self.role)
        return True


class Ticket:
    """One admitted call."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._held: threading.Semaphore | None = None
        self.writes = False

    def take_turn(self) -> None:
        turns = self._gate.turns[self.writes]
        self._held = turns if turns.acquire(timeout=_LONGEST_WAIT_SECONDS) else None

    def give_turn(self) -> None:
        if self._held:
            self._held.release()
            self._held = None
