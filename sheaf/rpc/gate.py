"""Bounds the calls in a server: sheds those beyond its limit, and lets a few of the rest work at a time."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sheaf.errors import Reason, SheafError
from sheaf.rpc.shedding import ShedShare
from sheaf.telemetry import metrics

# More threads than this only fight over the interpreter, and starve the one that takes new calls in.
_TURNS = 3
# Turns are for efficiency alone, so long calls may not keep the others waiting for one.
_LONGEST_WAIT_SECONDS = 1.0
_STUCK_SECONDS = 300
# Every stream waits for a moment as it sends, so a smaller allowance would end prompt readers under load.
_LEAST_UNREAD = 64


class _Turns:
    """First come, first served."""

    def __init__(self, limit: Callable[[], int]) -> None:
        self._limit, self._lock = limit, threading.Lock()
        self._queue: deque[threading.Event] = deque()
        self._taken = self._given_back = 0

    def take(self) -> bool:
        """Waits for as long as the queue moves, and no longer."""
        with self._lock:
            if not self._queue and self._taken < self._limit():
                self._taken += 1
                return True
            self._queue.append(given := threading.Event())
            seen = self._given_back
        while not given.wait(_LONGEST_WAIT_SECONDS):
            with self._lock:
                if seen == self._given_back and not given.is_set():
                    self._queue.remove(given)
                    return False
                seen = self._given_back
        return True

    def give_back(self) -> None:
        with self._lock:
            self._taken -= 1
            self._given_back += 1
            while self._queue and self._taken < self._limit():
                self._taken += 1
                self._queue.popleft().set()


class Gate:
    def __init__(self, role: str, max_calls: int) -> None:
        self.role, self.max_calls = role, max_calls
        self.max_unread = max(max_calls, _LEAST_UNREAD)
        self._lock = threading.RLock()
        self._calls = 0
        self.shed, self.shed_upstream = ShedShare(), ShedShare()
        self._progressed = time.monotonic()
        # Writes wait for the disk and for each other, so they take turns apart from reads.
        self.turns = {False: _Turns(self._turn_count), True: _Turns(self._turn_count)}
        # How to cancel each stream that is waiting for its reader, longest waiting first.
        self._unread: dict[Ticket, Callable[[], object]] = {}

    @property
    def is_stuck(self) -> bool:
        return not self.has_room and time.monotonic() - self._progressed > _STUCK_SECONDS

    @property
    def has_room(self) -> bool:
        return self._calls < self.max_calls

    def admit(self) -> Ticket:
        with self._lock:
            if not self.has_room:
                raise self.refuse()
            self._count(1)
        self.shed.count(shed=False)
        return Ticket(self)

    def refuse(self) -> SheafError:
        self.shed.count(shed=True)
        problem = f"the {self.role} is shedding load; nothing was done. Try again shortly"
        return SheafError(Reason.OVERLOADED, problem)

    def leave(self) -> None:
        self._count(-1)

    @contextmanager
    def awaiting_reader(self, ticket: Ticket, cancel: Callable[[], object]) -> Iterator[None]:
        """A stream that waits for its reader counts apart. When too many do, the slowest is ended."""
        with self._lock:
            self._unread[ticket] = cancel
            slowest = (
                self._unread.pop(next(iter(self._unread))) if len(self._unread) > self.max_unread else None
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

    def _turn_count(self) -> int:
        """An assembler near its limit needs the interpreter for shedding. An indexer's turns also cover I/O."""
        return 1 if self.role == "assembler" and 2 * self._calls > self.max_calls else _TURNS

    def _count(self, change: int) -> None:
        with self._lock:
            self._calls += change
            self._progressed = time.monotonic()
            metrics.IN_FLIGHT.record(self._calls, self.role)


class Ticket:
    """One admitted call."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._held: _Turns | None = None
        self.writes = False

    def take_turn(self) -> None:
        turns = self.gate.turns[self.writes]
        self._held = turns if turns.take() else None

    def give_turn(self) -> None:
        if self._held:
            self._held.give_back()
            self._held = None
