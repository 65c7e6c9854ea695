"""One user's vectors, in memory on every back end. They are few, so a search among them is exact."""

from __future__ import annotations

import threading

import numpy as np

from sheaf_indexer.index.vector.matrix import Matrix
from sheaf_indexer.index.vector.protocol import Among, Nearest, Vectors
from sheaf_indexer.store import vectors
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Transaction
from sheaf_indexer.store.vector_sets import VectorSet


class UserVectors:
    """Vectors are only added. Whoever holds it drops it after a deletion."""

    def __init__(self, owner: bytes) -> None:
        self._owner, self._lock = owner, threading.Lock()
        self._matrix, self._model, self._version = Matrix(0, 0), "", 0

    def nearest(
        self,
        transaction: Transaction,
        collection: Collection,
        vector_set: VectorSet,
        query: Vectors,
        limit: int,
        among: Among | None = None,
    ) -> Nearest:
        with self._lock:
            if self._model != vector_set.model:
                self._matrix, self._model, self._version = Matrix(0, len(query)), vector_set.model, 0
            if vector_set.version > self._version:
                if rows := vectors.of_owner(transaction, collection.id, self._owner, self._version):
                    entries, data = zip(*rows, strict=True)
                    self._matrix = self._matrix.with_room(len(rows))
                    added = np.frombuffer(b"".join(data), np.int8).reshape(len(rows), -1)
                    self._matrix.append(entries, [0] * len(rows), added)
                self._version = vector_set.version
            matrix = self._matrix
        return matrix.nearest(query, limit, among, exact=True)
