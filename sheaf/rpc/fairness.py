"""Fair scheduling of one process's CPU time between collections.

Calls queue for a slot, and collections are served round-robin, so a flood from one collection delays another's
call by one place in the queue. A long call gives up its slot and moves to `long_calls`, which runs one call at
a time, a time slice each, also round-robin. After each slice that lane pauses while other collections have
short calls running. Those then have the GIL to themselves, and the pause is bounded, so long calls still advance.
"""

from __future__ import annotations

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable

# Slots only improve throughput. If none is released for this long, a waiting call runs without one.
_LONGEST_WAIT_SECONDS = 1.0
SLICE_SECONDS = 0.003
# The pause after a slice, as a multiple of that slice.
_REST_FOR_EACH_SLICE = 4
_LONGEST_REST_SECONDS = 0.1


class Slots:
    """A semaphore that is round-robin between collections, and first in, first out within each."""

    def __init__(self, limit: Callable[[], int]) -> None:
        self._limit, self._lock = limit, threading.Lock()
        self._queues: dict[str, deque[threading.Event]] = {}
        self._taken = self._given_back = 0

    def take(self, collection: str) -> bool:
        """Waits for a slot. Returns False, without one, if the queue stops moving."""
        with self._lock:
            if not self._queues and self._taken < self._limit():
                self._taken += 1
                return True
            self._queues.setdefault(collection, deque()).append(given := threading.Event())
            seen = self._given_back
        while not given.wait(_LONGEST_WAIT_SECONDS):
            with self._lock:
                if seen == self._given_back and not given.is_set():
                    self._queues[collection].remove(given)
                    if not self._queues[collection]:
                        del self._queues[collection]
                    return False
                seen = self._given_back
        return True

    def give_back(self) -> None:
        with self._lock:
            self._taken -= 1
            self._given_back += 1
            while self._queues and self._taken < self._limit():
                self._taken += 1
                queue = self._queues.pop(collection := next(iter(self._queues)))
                queue.popleft().set()
                if queue:
                    self._queues[collection] = queue


class LongCallLane(Slots):
    def __init__(self) -> None:
        super().__init__(lambda: 1)
        self._changed = threading.Condition()
        self._short_calls: Counter[str] = Counter()

    def count_short_call(self, collection: str, change: int) -> None:
        with self._changed:
            self._short_calls[collection] += change
            if not self._short_calls[collection]:
                del self._short_calls[collection]
                self._changed.notify_all()

    def rest(self, collection: str | None, worked_seconds: float) -> None:
        """Pauses, for a bounded time, until no other collection has a short call running."""
        with self._changed:
            self._changed.wait_for(
                lambda: len(self._short_calls) <= (collection in self._short_calls),
                min(_REST_FOR_EACH_SLICE * worked_seconds, _LONGEST_REST_SECONDS),
            )

    def pacer(self) -> Callable[[], None]:
        """Returns a checkpoint for background work, which pauses after each slice while short calls run."""
        resumed = time.thread_time()

        def pace() -> None:
            nonlocal resumed
            if (worked := time.thread_time() - resumed) >= SLICE_SECONDS:
                self.rest(None, worked)
                resumed = time.thread_time()

        return pace


# One for the process, since an assembler and an indexer may share its GIL.
long_calls = LongCallLane()
os.register_at_fork(after_in_child=lambda: LongCallLane.__init__(long_calls))
