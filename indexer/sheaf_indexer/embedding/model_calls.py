"""Calls a model on behalf of a caller who is waiting: within a time limit, and not while it is known to fail."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

from cachetools import LRUCache

from sheaf.cancellation import blocked, spare_seconds
from sheaf.errors import SheafError
from sheaf_indexer.inference.protocol import Floats, ModelError

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 5.0
_REMEMBERED = 256


class ModelCalls:
    def __init__(self, role: str, most_seconds: float) -> None:
        self._role, self.most_seconds = role, most_seconds
        self._lock, self._results = threading.Lock(), LRUCache[tuple[str, ...], Floats](_REMEMBERED)
        # Why the model last failed. Empty while it works.
        self.problem = ""
        self._paused_until = self._retry_at = 0.0

    @property
    def seconds_to_retry(self) -> float:
        """What is left of a pause that the model's server asked for. It binds background work too."""
        return max(self._retry_at - time.monotonic(), 0.0)

    def result(
        self, key: tuple[str, ...], compute: Callable[[float], Floats], *, optional: bool = False
    ) -> Floats | None:
        """None if the model is slow or away. `compute` takes the seconds that it has.

        The failure of an `optional` call is not held against the model, unless its server asks for a pause.
        """
        with self._lock:
            known = self._results.get(key)
        if known is not None or time.monotonic() < self._paused_until:
            return known
        seconds = spare_seconds(self.most_seconds)
        try:
            with blocked():
                computed = compute(seconds)
        except SheafError as error:
            timed_out = isinstance(error, ModelError) and error.timed_out
            # One caller's short deadline says nothing about the model.
            if _retry_after(error) or not (optional or (timed_out and seconds < self.most_seconds)):
                self.failed(error, pause=timed_out)
            return None
        with self._lock:
            self._results[key], self.problem = computed, ""
        return computed

    def forget(self) -> None:
        with self._lock:
            self._results.clear()

    def failed(self, error: SheafError, *, pause: bool = False) -> None:
        if not self.problem:
            _log.warning("the %s fails: %s", self._role, error.message)
        now, self.problem = time.monotonic(), error.message
        self._retry_at = max(self._retry_at, now + _retry_after(error))
        self._paused_until = max(self._paused_until, self._retry_at, now + _PAUSE_SECONDS * pause)


def _retry_after(error: SheafError) -> float:
    return error.retry_after if isinstance(error, ModelError) else 0.0
