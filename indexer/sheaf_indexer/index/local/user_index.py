"""The full-text index of one user or one session, in memory. Neither its scores nor its speed depend on anyone else's.

A posting is one number: the hash of its term, then its passage, then its frequency. The store has each entry's, so
loading an index is one sort, and a term's postings are one run of the result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf import v1
from sheaf.text import analyzer
from sheaf_indexer.index.bm25 import MAX_FREQUENCY
from sheaf_indexer.index.entries import event_passages
from sheaf_indexer.index.local import term_dictionary
from sheaf_indexer.index.local.searcher import LocalSearcher, Rows, Table
from sheaf_indexer.index.protocol import Ids, Scores
from sheaf_indexer.store.user_terms import Terms

_TERM, _PASSAGE, _FREQUENCY = 0xFFFF_FFFF_0000_0000, 0xFFFF_FF00, 0xFF
_PASSAGE_SHIFT = 8
_RECENT_SHARE = 1 / 32


def terms_of(id: int, event: v1.Event) -> Terms:
    passages = event_passages(event)
    counts = [Counter(analyzer.terms(passage)) for passage in passages]
    rest = [
        n << _PASSAGE_SHIFT | min(count, MAX_FREQUENCY)
        for n, some in enumerate(counts)
        for count in some.values()
    ]
    keys = term_dictionary.keys_of([term for some in counts for term in some])
    postings = keys & np.uint64(_TERM) | np.array(rest, np.uint64)
    time = event.create_time.ToMicroseconds()
    return Terms(id, time, analyzer.VERSION, len(passages), postings.astype("<u8").tobytes())


class _Entries(NamedTuple):
    ids: Ids = np.empty(0, np.int64)
    times: Ids = np.empty(0, np.int64)
    sizes: NDArray[np.int32] = np.empty(0, np.int32)
    lengths: NDArray[np.int32] = np.empty(0, np.int32)
    postings: NDArray[np.uint64] = np.empty(0, np.uint64)
    # The newest postings, kept apart so that a turn does not copy all the others.
    recent: NDArray[np.uint64] = np.empty(0, np.uint64)
    keys: Sequence[bytes] = ()


class UserIndex(LocalSearcher):
    """It never changes."""

    def __init__(self, entries: _Entries | None = None) -> None:
        super().__init__([], 0)
        self._entries = entries = entries or _Entries()
        self.table, self.live = Table([entries]), np.ones(len(entries.ids), np.bool_)
        # Ties go to the newest.
        self.table.by_key = np.arange(len(entries.ids))[::-1]
        self.size = entries.postings.nbytes + entries.recent.nbytes

    def extended(self, rows: Sequence[Terms]) -> UserIndex:
        """`rows` are in order of id, and newer than all that it has."""
        if not rows:
            return self
        old = self._entries
        ids, times, _, passages, data = zip(*rows, strict=True)
        sizes = np.array(passages, np.int32)
        firsts = np.repeat(np.cumsum(sizes) - sizes, [len(each) // 8 for each in data])
        added = np.frombuffer(b"".join(data), "<u8") + (firsts.astype(np.uint64) << np.uint64(_PASSAGE_SHIFT))
        lengths = np.bincount(*_unpacked(added), minlength=int(sizes.sum())).astype(np.int32)
        added += np.uint64(len(old.lengths) << _PASSAGE_SHIFT)
        added.sort()
        postings, recent = old.postings, _merged(old.recent, added)
        if len(recent) > _RECENT_SHARE * len(postings):
            postings, recent = _merged(postings, recent), recent[:0].copy()
        return UserIndex(
            _Entries(
                np.append(old.ids, ids),
                np.append(old.times, times),
                np.append(old.sizes, sizes),
                np.append(old.lengths, lengths),
                postings,
                recent,
            )
        )

    def _postings(self, keys: list[int]) -> tuple[Rows, Scores, list[int]]:
        firsts = np.array(keys, np.uint64) & np.uint64(_TERM)
        bounds = np.stack([firsts, firsts | np.uint64(_PASSAGE | _FREQUENCY)], axis=1)
        runs = (self._entries.postings, self._entries.recent)
        pieces = [[run[start:end] for start, end in run.searchsorted(bounds).tolist()] for run in runs]
        by_term = list(chain.from_iterable(zip(*pieces, strict=True)))
        return *_unpacked(np.concatenate(by_term)), list(accumulate(map(len, by_term)))[1::2]


def _merged(old: NDArray[np.uint64], new: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return np.insert(old, old.searchsorted(new), new) if len(old) else new


def _unpacked(postings: NDArray[np.uint64]) -> tuple[Rows, Scores]:
    low = postings.astype(np.uint32)
    return (low >> _PASSAGE_SHIFT).astype(np.intp), (low & _FREQUENCY).astype(np.float32)
