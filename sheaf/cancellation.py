"""Lets long work be cancelled and time-sliced, without knowing that it serves a gRPC call.

A server sets `current_task` for each call. Where none is set, as in a unit test, nothing here has any effect.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Task(Protocol):
    request_id: str

    @property
    def is_contended(self) -> bool: ...

    @property
    def seconds_left(self) -> float | None: ...

    def raise_if_cancelled(self) -> None: ...

    def checkpoint(self) -> None: ...

    def blocked(self) -> AbstractContextManager[None]: ...


current_task: ContextVar[Task | None] = ContextVar("current_task", default=None)


def raise_if_cancelled() -> None:
    """Ends work whose caller has cancelled or run out of time."""
    if task := current_task.get():
        task.raise_if_cancelled()


def checkpoint() -> None:
    """For each step of long work that holds no lock: ends it if cancelled, and lets other calls run."""
    if task := current_task.get():
        task.checkpoint()


def with_checkpoints(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        checkpoint()
        yield item


def blocked() -> AbstractContextManager[None]:
    """Lets another call work while this one waits for a lock or another process."""
    return task.blocked() if (task := current_task.get()) else nullcontext()


def spare_seconds(most: float) -> float:
    """How long an optional step may take: at most half of what the caller's deadline leaves."""
    left = task.seconds_left if (task := current_task.get()) else None
    return most if left is None else min(most, left / 2)


def is_contended() -> bool:
    """Whether the server has lately had calls of more than one collection."""
    return bool((task := current_task.get()) and task.is_contended)
