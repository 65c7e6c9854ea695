"""Fits items into a size, in their order: for requests, replies and pages."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

Item = TypeVar("Item")
Sent = TypeVar("Sent", bound=Message)


def batches(
    items: Iterable[Item], size: Callable[[Item], float], limit: float, max_items: float = math.inf
) -> Iterator[list[Item]]:
    """The sizes in a batch add up to `limit` at most. An item that is larger than that goes alone."""
    batch: list[Item] = []
    total = 0.0
    for item in items:
        own = size(item)
        if batch and total + own > limit:
            yield batch
            batch, total = [], 0.0
        batch.append(item)
        total += own
        if total >= limit or len(batch) >= max_items:
            yield batch
            batch, total = [], 0.0
    if batch:
        yield batch


def first_batch(items: Iterable[Item], size: Callable[[Item], float], limit: float) -> list[Item]:
    """It holds the first item whatever its size, so that paging always moves on."""
    return next(batches(items, size, limit), [])


def batched_by_size(
    messages: Iterable[Sent], max_items: int = 700, max_bytes: int = 3 << 20
) -> Iterator[list[Sent]]:
    """Writes or events for one request each. 700 of the longest paths fit a request's limit on paths."""
    return batches(messages, lambda message: message.ByteSize(), max_bytes, max_items)
