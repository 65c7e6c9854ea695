"""The vector index in each indexer's memory. A namespace is loaded when it is first searched, and then kept up."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from sheaf_indexer.index.vector.matrix import Matrix
from sheaf_indexer.index.vector.protocol import Among, Nearest, Vectors
from sheaf_indexer.store import change_log, collections, vector_sets, vectors
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Database, Row, Transaction
from sheaf_indexer.store.vector_sets import VectorSet

_NAMESPACES = 128
_ROWS_AT_ONCE = 4096


class MemoryIndex:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._loaded: OrderedDict[tuple[int, int], _Follower] = OrderedDict()

    def nearest(
        self,
        transaction: Transaction,
        collection: Collection,
        vector_set: VectorSet,
        query: Vectors,
        limit: int,
        among: Among | None = None,
    ) -> Nearest:
        follower = self._follower(vector_set, len(query))
        with follower.lock:
            if follower.reached != (collection.revisions[vector_set.kind], vector_set.version):
                # The caller's snapshot may be older than the matrix, which cannot go back.
                with self._database.read() as newest:
                    follower.catch_up(newest, vector_set)
            matrix = follower.matrix
        return matrix.nearest(query, limit, among)

    def extend(self, transaction: Transaction, vector_set: VectorSet) -> bool:
        return False

    def keep_only(self, sets: Sequence[VectorSet]) -> None:
        """Frees the vectors of deleted collections and of earlier models."""
        kept = {each.scope: each.model for each in sets}
        with self._lock:
            stale = [scope for scope, follower in self._loaded.items() if kept.get(scope) != follower.model]
            dropped = list(map(self._loaded.pop, stale))
        for follower in dropped:
            follower.matrix.close()

    def close(self) -> None:
        self.keep_only(())

    def _follower(self, vector_set: VectorSet, dimensions: int) -> _Follower:
        with self._lock:
            follower = self._loaded.pop(vector_set.scope, None)
            dropped = [self._loaded.popitem(last=False)[1]] if len(self._loaded) >= _NAMESPACES else []
            if not follower or follower.model != vector_set.model:
                dropped += [follower] if follower else []
                follower = _Follower(vector_set.model, dimensions)
            self._loaded[vector_set.scope] = follower
        for each in dropped:
            each.matrix.close()
        return follower


class _Follower:
    def __init__(self, model: str, dimensions: int) -> None:
        self.model, self.matrix, self.lock = model, Matrix(0, dimensions), threading.Lock()
        # The namespace's revision, and its vectors' version.
        self.reached = (0, 0)

    def catch_up(self, transaction: Transaction, wanted: VectorSet) -> None:
        collection, kind = collections.by_id(transaction, wanted.collection), wanted.kind
        vector_set = vector_sets.find(transaction, collection.id, kind)
        if not vector_set or vector_set.model != self.model:
            return
        # If this fails midway, the next call starts over.
        (revision, version), self.reached = self.reached, (0, 0)
        goes_on = bool(version) and change_log.has(transaction, collection, kind, revision)
        changed = change_log.changed_since(transaction, collection, kind, revision) if goes_on else []
        if changed:
            self.matrix.remove(changed)
        live = self.matrix.size - self.matrix.dead
        if not goes_on or self.matrix.dead > max(live, _ROWS_AT_ONCE) or self._is_full(vector_set):
            self.matrix.close()
            self.matrix = Matrix(2 * vector_set.total + _ROWS_AT_ONCE, self.matrix.dimensions)
            changed, version = [], 0
        # A change may have been only of a document's time.
        self._append(vectors.of_entries(transaction, vector_set, changed, version))
        self._append(vectors.newer_than(transaction, vector_set, version))
        self.reached = (collection.revisions[kind], vector_set.version)

    def _is_full(self, vector_set: VectorSet) -> bool:
        return self.matrix.dead + vector_set.done + _ROWS_AT_ONCE // 2 > self.matrix.capacity

    def _append(self, rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            entries, numbers, data = zip(*some, strict=True)
            self.matrix.append(
                entries, numbers, np.frombuffer(b"".join(data), np.int8).reshape(len(some), -1)
            )
