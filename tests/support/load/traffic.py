"""Sends the mix, and keeps what became of each call."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from tests.support.load.mix import Mix

# More than a server holds, so that the server sheds before the sender queues.
_SENDERS = 256
_MEMORY_SECONDS = 0.25
# No two runs make the same calls, since a repeated event would not be written again.
_numbers = count()


class Sample(NamedTuple):
    kind: str
    failure: str
    # Seconds into the run.
    due: float
    began: float
    ended: float


@dataclass
class Traffic:
    samples: list[Sample] = field(default_factory=list)
    # Seconds into the run, and megabytes.
    memory: list[tuple[float, float]] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)

    @property
    def now(self) -> float:
        return time.perf_counter() - self.started

    @property
    def failures(self) -> Counter[str]:
        return Counter(sample.failure for sample in self.samples if sample.failure)

    @property
    def throughput(self) -> float:
        """Calls answered a second."""
        return (len(self.samples) - self.failures.total()) / max(sample.ended for sample in self.samples)

    def milliseconds(self, rank: float) -> float:
        """Of answered calls, counted from when each was due, so that a late sender hides nothing."""
        times = [1000 * (sample.ended - sample.due) for sample in self.samples if not sample.failure]
        return float(np.percentile(times, rank)) if times else float("nan")

    def send(self, mix: Mix, due: float) -> None:
        began = self.now
        self.samples.append(Sample(*mix.call(next(_numbers)), due, began, self.now))


def at_rate(mix: Mix, rate: float, seconds: float, megabytes: Callable[[], float]) -> Traffic:
    """Calls leave on schedule, however slowly the earlier ones are answered."""
    traffic = Traffic()
    with ThreadPoolExecutor(_SENDERS) as senders:
        sent = []
        for number in range(max(int(rate * seconds), 1)):
            due = number / rate
            if (early := due - traffic.now) > 0:
                time.sleep(early)
            sent.append(senders.submit(traffic.send, mix, due))
            if due >= _MEMORY_SECONDS * len(traffic.memory):
                traffic.memory.append((traffic.now, megabytes()))
    for call in sent:
        call.result()
    return traffic


@contextmanager
def back_to_back(mix: Mix, callers: int) -> Iterator[Traffic]:
    """While the block runs, each caller makes a call as soon as its last has ended."""
    traffic, stop = Traffic(), threading.Event()

    def keep_calling() -> None:
        traffic.send(mix, traffic.now)
        while not stop.is_set():
            traffic.send(mix, traffic.now)

    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(keep_calling) for _ in range(callers)]
        try:
            yield traffic
        finally:
            stop.set()
    for caller in running:
        caller.result()


def spelled(failures: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in failures.most_common()) or "none"
