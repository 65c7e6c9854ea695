"""The cache in this process's memory, bounded in bytes, with an expiry for each entry."""

from __future__ import annotations

import threading

from cachetools import TLRUCache

_LOCAL_BYTES = 32 << 20
_ENTRY_OVERHEAD = 300


class LocalCache:
    is_down = False

    def __init__(self, max_bytes: int = _LOCAL_BYTES) -> None:
        self._lock = threading.Lock()
        self._entries: TLRUCache[str, tuple[bytes, int]] = TLRUCache(
            max_bytes,
            ttu=lambda _key, entry, now: now + entry[1],
            getsizeof=lambda entry: len(entry[0]) + _ENTRY_OVERHEAD,
        )

    def get(self, key: str) -> bytes | None:
        with self._lock:
            entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: str, value: bytes, seconds: int) -> None:
        if len(value) + _ENTRY_OVERHEAD <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = (value, seconds)

    def close(self) -> None:
        with self._lock:
            self._entries.clear()
