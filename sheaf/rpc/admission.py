"""Admission control: sheds calls beyond a server's limit, and lets a few of the rest run at a time.

An admitted call holds a `Permit` until it ends. To run, it also needs one of a few slots, which it releases
while it waits for I/O or for its reader. A call that has used up its CPU allowance counts as long: at each
checkpoint from then on, it queues again in the lane for long calls (see fairness.py).
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sheaf.errors import Reason, SheafError
from sheaf.rpc.backpressure import ShedRate, WriteThrottle
from sheaf.rpc.fairness import SLICE_SECONDS, Slots, long_calls
from sheaf.telemetry import metrics

# More running threads only contend for the GIL, and starve gRPC's polling thread, which accepts calls.
_SLOTS = 3
# The CPU time after which a call counts as long. Time-slicing costs throughput, so the allowance is generous
# while only one collection is calling.
_ALLOWANCE_ALONE_SECONDS = 0.05
# While several collections are calling, each one's calls divide this between them.
_ALLOWANCE_SECONDS = 0.015
# A server counts as shared for this long after calls of two collections.
_SHARED_SECONDS = 10.0
# On a shared server, one collection may hold this fraction of the permits.
_MAX_COLLECTION_SHARE = 0.75
# A full server that admits and finishes nothing for this long fails its liveness check.
_STUCK_SECONDS = 300
# Every stream blocks briefly on each send, so a lower limit would cancel fast readers under load.
_LEAST_UNREAD = 64


class AdmissionControl:
    def __init__(self, role: str, max_calls: int, *, cpu_bound: bool = False) -> None:
        """`role` is a label for logs, metrics and errors. `cpu_bound` calls do no I/O while they hold a slot."""
        self.role, self.max_calls, self._cpu_bound = role, max_calls, cpu_bound
        self.max_unread = max(max_calls, _LEAST_UNREAD)
        self._lock = threading.RLock()
        self._calls = 0
        self._by_collection: Counter[str] = Counter()
        # The last collection to call, and when a different one last did.
        self._last_collection, self._shared_at = "", -_SHARED_SECONDS
        self.shed_rate, self.write_throttle = ShedRate(), WriteThrottle()
        self._progressed = time.monotonic()
        # Writes wait for the disk and for each other, so they have slots of their own (key: is it a write).
        self.slots = {False: Slots(self._slot_count), True: Slots(self._slot_count)}
        # How to cancel each stream that is waiting for its reader, longest waiting first.
        self._unread: dict[Permit, Callable[[], object]] = {}

    @property
    def is_stuck(self) -> bool:
        return not self.has_capacity and time.monotonic() - self._progressed > _STUCK_SECONDS

    @property
    def has_capacity(self) -> bool:
        return self._calls < self.max_calls

    @property
    def is_shared(self) -> bool:
        return time.monotonic() - self._shared_at < _SHARED_SECONDS

    def admit(self) -> Permit:
        with self._lock:
            if not self.has_capacity:
                raise self.refuse()
            self._count(1)
        self.shed_rate.record(shed=False)
        return Permit(self)

    def refuse(self) -> SheafError:
        self.shed_rate.record(shed=True)
        problem = f"the {self.role} is shedding load; nothing was done. Try again shortly"
        return SheafError(Reason.OVERLOADED, problem)

    def admit_to(self, collection: str) -> None:
        """Keeps permits free for other collections, since a full server sheds without reading the request."""
        with self._lock:
            if self._last_collection not in ("", collection):
                self._shared_at = time.monotonic()
            self._last_collection = collection
            if self.is_shared and self._by_collection[collection] >= _MAX_COLLECTION_SHARE * self.max_calls:
                problem = (
                    "this collection has its share of the server's calls; nothing was done. Try again shortly"
                )
                raise SheafError(Reason.OVERLOADED, problem)
            self._count(0, collection, 1)

    def allowance(self, collection: str) -> float:
        if not self.is_shared:
            return _ALLOWANCE_ALONE_SECONDS
        return _ALLOWANCE_SECONDS / max(self._by_collection[collection], 1)

    def leave(self, collection: str) -> None:
        self._count(-1, collection, -1)

    @contextmanager
    def awaiting_reader(self, permit: Permit, cancel: Callable[[], object]) -> Iterator[None]:
        """A blocked stream counts against `max_unread`, not `max_calls`. Past that, the oldest is cancelled."""
        with self._lock:
            self._unread[permit] = cancel
            slowest = (
                self._unread.pop(next(iter(self._unread))) if len(self._unread) > self.max_unread else None
            )
        if slowest:
            slowest()
            metrics.SLOW_READERS.record(1)
        self._count(-1, permit.collection, -1)
        try:
            yield
        finally:
            self._count(1, permit.collection, 1)
            with self._lock:
                self._unread.pop(permit, None)

    def _slot_count(self) -> int:
        """Near the limit, CPU-bound calls run one at a time, so that the thread that sheds gets the GIL."""
        return 1 if self._cpu_bound and 2 * self._calls > self.max_calls else _SLOTS

    def _count(self, change: int, collection: str = "", its_change: int = 0) -> None:
        with self._lock:
            self._by_collection[collection] += its_change
            if not (collection and self._by_collection[collection]):
                del self._by_collection[collection]
            self._calls += change
            self._progressed = time.monotonic()
            metrics.IN_FLIGHT.record(self._calls, self.role)


class Permit:
    """One admitted call."""

    def __init__(self, admission: AdmissionControl) -> None:
        self.admission = admission
        # Empty until the request is read, and for a call that names no collection.
        self.collection = ""
        self._held: Slots | None = None
        self._writes = self._is_long = self._counted_as_short = False
        self._resumed = self._thread_time = 0.0

    def assign(self, collection: str, writes: bool) -> None:
        if collection:
            self.admission.admit_to(collection)
        self.collection, self._writes = collection, writes

    def acquire_slot(self) -> None:
        self.release_slot()
        # Long calls do not pause for a write, which spends most of its time on the disk or in a worker.
        self._counted_as_short = not (self._is_long or self._writes)
        if self._counted_as_short:
            long_calls.count_short_call(self.collection, 1)
        slots = long_calls if self._is_long else self.admission.slots[self._writes]
        self._held = slots if slots.take(self.collection) else None
        self._resumed, self._thread_time = time.monotonic(), time.thread_time()

    def release_slot(self) -> None:
        if self._counted_as_short:
            long_calls.count_short_call(self.collection, -1)
            self._counted_as_short = False
        if self._held:
            self._held.give_back()
            self._held = None

    def checkpoint(self) -> None:
        if (worked := time.monotonic() - self._resumed) < SLICE_SECONDS:
            return
        if self._is_long:
            long_calls.rest(self.collection, worked)
        else:
            allowed = self.admission.allowance(self.collection)
            if worked < allowed or time.thread_time() - self._thread_time < allowed:
                return
        self._is_long = True
        self.acquire_slot()

    def leave(self) -> None:
        self.release_slot()
        self.admission.leave(self.collection)
