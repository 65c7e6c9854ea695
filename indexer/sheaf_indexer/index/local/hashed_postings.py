"""The postings of passages that are mostly numbers, as one array sorted by the hash of their terms.

In a table of figures nearly every term is new. Whoosh's files spend about 140 bytes on each term, and building
them takes several times that. Here a posting takes 13 bytes and a term nothing. They are looked up and scored
like any others.
"""

from __future__ import annotations

import io
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from sheaf.text import analyzer
from sheaf_indexer.index.bm25 import MAX_FREQUENCY
from sheaf_indexer.index.local import term_dictionary

SUFFIX = ".num"
_POSTING = np.dtype([("key", "<u8"), ("passage", "<u4"), ("frequency", "u1")])
# The file starts with the number of blocks and each block's first key, which are held in memory.
_BLOCK = 128
_DIGIT_SHARE = 0.25
# A few such passages in a batch are not worth a second look-up for every term.
_LEAST_CHARS, _LEAST_SHARE = 64 << 10, 0.1
_PASSAGES_AT_ONCE = 200
_RANGES = 32

Postings = NDArray[np.void]
_NONE: Postings = np.empty(0, _POSTING)


def numeric(passages: Sequence[str]) -> list[int]:
    """The numbers of the passages that belong here."""
    chosen = [
        number
        for number, utf8 in enumerate(map(str.encode, passages))
        if len(utf8.translate(None, b"0123456789")) < (1 - _DIGIT_SHARE) * len(utf8)
    ]
    chars = sum(len(passages[number]) for number in chosen)
    return chosen if chars >= max(_LEAST_CHARS, _LEAST_SHARE * sum(map(len, passages))) else []


def invert(passages: Sequence[str], chosen: Sequence[int]) -> tuple[bytes, list[int]]:
    """The file of the `chosen` passages, and how many terms each has."""
    pieces, lengths = [], list[int]()
    for start in range(0, len(chosen), _PASSAGES_AT_ONCE):
        numbers = chosen[start : start + _PASSAGES_AT_ONCE]
        terms = [analyzer.terms(passages[number]) for number in numbers]
        lengths += map(len, terms)
        keys = term_dictionary.keys_of(list(chain.from_iterable(terms)))
        order = np.argsort(keys, kind="stable")
        keys, owners = keys[order], np.array(numbers, np.uint32).repeat(lengths[start:])[order]
        opens = np.ones(len(keys), np.bool_)
        opens[1:] = (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1])
        firsts = np.flatnonzero(opens)
        piece = np.empty(len(firsts), _POSTING)
        piece["key"], piece["passage"] = keys[firsts], owners[firsts]
        piece["frequency"] = np.minimum(np.diff(firsts, append=len(keys)), MAX_FREQUENCY)
        pieces.append(piece)
    return _encode(pieces), lengths


def merge(parts: Sequence[tuple[bytes, NDArray[np.bool_]]]) -> bytes:
    """Joins files, which may be empty, keeping of each the passages that its mask marks."""
    pieces, base = [], 0
    for data, live in parts:
        if data:
            postings = np.frombuffer(data, _POSTING, offset=_header_bytes(data))
            kept = postings[live[postings["passage"]]]
            kept["passage"] = (np.cumsum(live) + (base - 1))[kept["passage"]]
            pieces.append(kept)
        base += int(live.sum())
    return _encode(pieces)


def _encode(pieces: list[Postings]) -> bytes:
    """Each piece is sorted, and has later passages than the one before. Merging by ranges of keys saves memory."""
    if not (count := sum(map(len, pieces))):
        return b""
    blocks, file = -(-count // _BLOCK), io.BytesIO()
    file.seek(8 + 8 * blocks)
    lowest = np.arange(_RANGES, dtype=np.uint64) * np.uint64(2**64 // _RANGES)
    for slices in zip(
        *(np.split(piece, piece["key"].searchsorted(lowest[1:])) for piece in pieces), strict=True
    ):
        joined = np.concatenate(slices)
        file.write(joined[np.argsort(joined["key"], kind="stable")].tobytes())
    firsts = np.frombuffer(file.getbuffer(), _POSTING, offset=8 + 8 * blocks)["key"][::_BLOCK].tobytes()
    file.seek(0)
    file.write(blocks.to_bytes(8, "little") + firsts)
    return file.getvalue()


def _header_bytes(data: bytes) -> int:
    return 8 + 8 * int.from_bytes(data[:8], "little")


class Reader:
    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self._read, self._start = read, _header_bytes(read(0, 8))
        self._firsts = np.frombuffer(read(8, self._start - 8), "<u8").astype(np.uint64).data

    def postings(self, key: int) -> Postings:
        first, end = max(bisect_left(self._firsts, key) - 1, 0), bisect_right(self._firsts, key)
        size = _BLOCK * _POSTING.itemsize
        data = self._read(self._start + first * size, (end - first) * size)
        # Most terms are words, and not here.
        if key.to_bytes(8, "little") not in data:
            return _NONE
        near = np.frombuffer(data, _POSTING)
        found: Postings = near[near["key"] == np.uint64(key)]
        return found
