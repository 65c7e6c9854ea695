"""Vectors in memory: scanned whole while that is quick, and searched through an HNSW graph from then on.

Rows are only appended, or marked as dead. The graph refers to them where they lie, and is built by a thread of low
priority. Rows that it does not hold yet are scanned, so a search never waits for it. It is not kept on the disk,
where it would hold deleted vectors.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheaf import fork_guard
from sheaf_indexer.background import lower_priority
from sheaf_indexer.index.protocol import Ids, Scores
from sheaf_indexer.index.vector.protocol import Among, Nearest, Vectors

Rows = NDArray[np.intp]
# About 3 ms for 384 dimensions.
EXACT_ROWS = 100_000
_ROWS_ADDED_AT_ONCE = 512
_CONNECTIVITY, _EXPANSION_ADD, _EXPANSION_SEARCH = 16, 128, 768
# Picking rows out costs this many times as much as scanning them in place.
_PICKING_COST = 4
# Enough for another search to end, but not for the builder.
_GRAPH_WAIT_SECONDS = 0.01
_CLOSING_SECONDS = 10.0


class Matrix:
    def __init__(self, capacity: int, dimensions: int) -> None:
        # Memory is taken only as rows are written.
        self._vectors = np.empty((capacity, dimensions), np.int8)
        self._entries, self._numbers = np.empty(capacity, np.int64), np.empty(capacity, np.int32)
        # 1 over a row's length, or 0 for a dead row.
        self._scales = np.empty(capacity, np.float32)
        self.capacity, self.dimensions, self.size, self.dead = capacity, dimensions, 0, 0
        self._graph: Any = None
        self._graph_lock, self._builder_lock = threading.Lock(), threading.Lock()
        self._builder: threading.Thread | None = None
        self._closed = False
        self.graph_size = 0

    def append(self, entries: Sequence[int] | Ids, numbers: Sequence[int] | Ids, vectors: Vectors) -> None:
        rows = slice(self.size, self.size + len(vectors))
        self._vectors[rows], self._entries[rows], self._numbers[rows] = vectors, entries, numbers
        self._scales[rows] = 1 / np.linalg.norm(vectors.astype(np.float32), axis=1)
        self.size = rows.stop

    def with_room(self, rows: int) -> Matrix:
        """Itself, or a larger copy without its graph. None of its rows may be dead."""
        if (size := self.size) + rows <= self.capacity:
            return self
        larger = Matrix(2 * size + rows, self.dimensions)
        larger.append(self._entries[:size], self._numbers[:size].tolist(), self._vectors[:size])
        return larger

    def remove(self, entries: Sequence[int]) -> None:
        scales = self._scales[: self.size]
        scales[np.isin(self._entries[: self.size], entries)] = 0
        self.dead = self.size - int(np.count_nonzero(scales))

    def nearest(
        self, query: Vectors, limit: int, among: Among | None = None, *, exact: bool = False
    ) -> Nearest:
        size = self.size
        allowed = self._scales[:size] > 0
        if among:
            allowed &= np.isin(self._entries[:size], among.entries, invert=among.inverted)
        count, rows = int(np.count_nonzero(allowed)), None
        if size > EXACT_ROWS and _PICKING_COST * count > EXACT_ROWS and not exact:
            self._start_building()
            rows = self._candidates(query, limit, allowed, count)
        if rows is None and _PICKING_COST * count < size:
            rows = np.flatnonzero(allowed)
        if rows is None:
            similarities = np.where(allowed, self._similarities(query, slice(size)), -np.inf)
        else:
            similarities = self._similarities(query, rows)
        kept = min(limit, count, len(similarities))
        least = np.partition(similarities, -kept)[-kept] if kept else np.inf
        best = np.flatnonzero(similarities >= least)
        similarities, rows = similarities[best], best if rows is None else rows[best]
        entries, numbers = self._entries[rows], self._numbers[rows].astype(np.int64)
        order = np.lexsort((numbers, entries, -similarities))[:limit]
        return Nearest(entries[order], numbers[order], similarities[order])

    def close(self) -> None:
        self._closed = True
        if self._builder:
            self._builder.join(_CLOSING_SECONDS)

    def _similarities(self, query: Vectors, rows: Rows | slice) -> Scores:
        import numkong

        if not len(vectors := self._vectors[rows]):
            return np.empty(0, np.float32)
        products = np.asarray(numkong.cdist(query[None], vectors, "dot"), np.float32).reshape(-1)
        return products * self._scales[rows] / np.linalg.norm(query.astype(np.float32))

    def _candidates(self, query: Vectors, limit: int, allowed: NDArray[np.bool_], count: int) -> Rows | None:
        """None if the graph is busy, holds too little, or finds too few that are allowed."""
        if not self._graph_lock.acquire(timeout=_GRAPH_WAIT_SECONDS):
            return None
        try:
            held = self.graph_size
            if _PICKING_COST * (len(allowed) - held) > len(allowed):
                return None
            wanted = 2 * limit * len(allowed) // count
            found = self._graph.search(query, wanted, threads=1).keys.astype(np.intp)
        finally:
            self._graph_lock.release()
        found = found[found < len(allowed)]
        found = found[allowed[found]]
        return np.append(found, held + np.flatnonzero(allowed[held:])) if len(found) >= limit else None

    def _start_building(self) -> None:
        with self._builder_lock:
            if self.size - self.graph_size >= _ROWS_ADDED_AT_ONCE and not (
                self._builder and self._builder.is_alive()
            ):
                self._builder = threading.Thread(target=self._build, name="graph", daemon=True)
                self._builder.start()

    def _build(self) -> None:
        if self._graph is None:
            with fork_guard.postponed():
                self._graph = _empty_graph(self.dimensions)
        lower_priority()
        while not self._closed and (start := self.graph_size) < self.size:
            end = min(start + _ROWS_ADDED_AT_ONCE, self.size)
            with self._graph_lock:
                self._graph.add(np.arange(start, end), self._vectors[start:end], copy=False, threads=1)
                self.graph_size = end


def _empty_graph(dimensions: int) -> Any:
    from usearch.index import Index

    return Index(
        ndim=dimensions,
        metric="cos",
        dtype="i8",
        connectivity=_CONNECTIVITY,
        expansion_add=_EXPANSION_ADD,
        expansion_search=_EXPANSION_SEARCH,
        enable_key_lookups=False,
    )
