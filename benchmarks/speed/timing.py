"""Times calls, and makes sure that the result cache answered only those it should."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from benchmarks.processes import BenchmarkError, one_batch
from sheaf import v1
from sheaf.rpc.channel import Channel

Item = TypeVar("Item")
DEFAULT_CAP = 5200


def milliseconds_each(call: Callable[[Item], object], items: Iterable[Item]) -> list[float]:
    times = []
    for item in items:
        started = time.perf_counter()
        call(item)
        times.append((time.perf_counter() - started) * 1000)
    return times


def percentile(values: Sequence[float], rank: float) -> float:
    return float(np.percentile(values, rank))


def unrepeated_requests(topics: Sequence[str]) -> Iterator[v1.CollectContextRequest]:
    """Default requests. Each time the topics run out the cap grows by one, which the cache takes as new."""
    for lap in count():
        for topic in topics:
            yield v1.CollectContextRequest(topic=topic, max_output_chars=DEFAULT_CAP + lap if lap else 0)


class Batches(NamedTuple):
    milliseconds: list[float]
    replies: list[v1.CollectContextResponse]


def timed_batches(
    assembler: Channel, requests: Iterable[v1.CollectContextRequest], *, cached: bool = False
) -> Batches:
    replies: list[v1.CollectContextResponse] = []
    times = milliseconds_each(lambda request: replies.append(one_batch(assembler, request)), requests)
    if wrong := sum(reply.cache.hit != cached for reply in replies):
        raise BenchmarkError(
            f"{wrong} of {len(replies)} batches {'missed' if cached else 'came from'} the cache"
        )
    return Batches(times, replies)


def in_turns(calls: Sequence[Callable[[Item], object]], items: Iterable[Item]) -> list[list[float]]:
    """Each call's times. Every item goes to all before the next does, and they take turns at being first."""
    times: list[list[float]] = [[] for _ in calls]
    for number, item in enumerate(items):
        for turn in range(number, number + len(calls)):
            times[turn % len(calls)] += milliseconds_each(calls[turn % len(calls)], [item])
    return times


def default_batches(assembler: Channel, topics: Iterable[str], *, cached: bool = False) -> Batches:
    return timed_batches(
        assembler, [v1.CollectContextRequest(topic=topic) for topic in topics], cached=cached
    )
