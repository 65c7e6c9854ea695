"""Where each term's postings stand in a segment. It is held in memory, so a look-up costs no system call."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

_BUCKET_KEYS = 8


def _digest(term: bytes) -> bytes:
    """Wide enough to stand for the term itself."""
    return blake2b(term, digest_size=8).digest()


def key_of(term: str) -> int:
    return int.from_bytes(_digest(term.encode()), "little")


def keys_of(terms: Sequence[str]) -> NDArray[np.uint64]:
    digests = {term: _digest(term.encode()) for term in set(terms)}
    return np.frombuffer(b"".join(map(digests.__getitem__, terms)), "<u8")


def encode(terms: Sequence[bytes], offsets: NDArray[np.integer], sizes: NDArray[np.integer]) -> bytes:
    keys = np.frombuffer(b"".join(map(_digest, terms)), "<u8")
    order = np.argsort(keys)
    return keys[order].tobytes() + np.stack([offsets, sizes], axis=1)[order].astype("<u4").tobytes()


class TermDictionary:
    def __init__(self, data: bytes) -> None:
        half = len(data) // 2
        # Views give Python's own integers, which `bisect` compares several times faster than NumPy's.
        keys = np.frombuffer(data, "<u8", half // 8).astype(np.uint64, copy=False)
        self._keys = keys.data
        self._extents = np.frombuffer(data, "<u4", offset=half).astype(np.uint32, copy=False).data
        # Keys are spread evenly, so their first bits lead to a few neighbours and spare most cache misses.
        bits = max(len(keys) // _BUCKET_KEYS, 1).bit_length()
        self._shift = 64 - bits
        lowest = np.arange(1 << bits, dtype=np.uint64) << np.uint64(self._shift)
        self._buckets = np.append(keys.searchsorted(lowest), len(keys)).astype(np.uint32).data

    def extents(self, wanted: Sequence[int]) -> list[tuple[int, int] | None]:
        """For each key, the offset and the size of its term's block."""
        keys, extents, buckets, shift = self._keys, self._extents, self._buckets, self._shift
        found: list[tuple[int, int] | None] = []
        for key in wanted:
            bucket = key >> shift
            end = buckets[bucket + 1]
            at = bisect_left(keys, key, buckets[bucket], end)
            found.append((extents[2 * at], extents[2 * at + 1]) if at < end and keys[at] == key else None)
        return found
