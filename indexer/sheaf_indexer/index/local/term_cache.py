"""Keeps weighed terms between queries. All snapshots share one bound, and each one's terms go when it does."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_MAX_BYTES = 192 << 20
# This also bounds the queue, which remembers terms whose snapshot has gone.
_LEAST_BYTES = 8 << 10

_lock = threading.Lock()
_oldest_first: deque[tuple[weakref.ref[TermCache[Any, Any]], object, int]] = deque()
_held_bytes = 0


class TermCache(dict[Key, Value]):
    """Read it as any dictionary."""

    def keep(self, key: Key, value: Value, size: int) -> None:
        global _held_bytes
        size = max(size, _LEAST_BYTES)
        with _lock:
            self[key] = value
            _oldest_first.append((weakref.ref(self), key, size))
            _held_bytes += size
            while _held_bytes > _MAX_BYTES:
                owner, oldest, freed = _oldest_first.popleft()
                _held_bytes -= freed
                if cache := owner():
                    cache.pop(oldest, None)
