"""Splits many writes or events into requests that stay inside the limits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

Item = TypeVar("Item", bound=Message)


def batched_by_size(
    items: Iterable[Item], max_items: int = 700, max_bytes: int = 3 << 20
) -> Iterator[list[Item]]:
    """A batch passes `max_bytes` by its last item at most. 700 of the longest paths fit one request."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.ByteSize()
        if size >= max_bytes or len(batch) >= max_items:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
