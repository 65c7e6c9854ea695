"""What the indexer needs of a vector index, and the form in which vectors are kept."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sheaf_indexer.index.protocol import Ids, Scores
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Transaction
from sheaf_indexer.store.vector_sets import VectorSet

Vectors = NDArray[np.int8]


class Nearest(NamedTuple):
    """Passages or messages, the nearest first."""

    entries: Ids
    numbers: Ids
    # Cosines.
    similarities: Scores


class Among(NamedTuple):
    entries: Ids
    # Whether it is all the others that are meant.
    inverted: bool = False


class VectorIndex(Protocol):
    def nearest(
        self,
        transaction: Transaction,
        collection: Collection,
        vector_set: VectorSet,
        query: Vectors,
        limit: int,
        among: Among | None = None,
    ) -> Nearest:
        """`among` applies before the cut. It sees at least what the transaction does."""

    def extend(self, transaction: Transaction, vector_set: VectorSet) -> bool:
        """Ends each write that adds vectors. True if the index is still behind, as it may be after a restore."""


def quantised(vectors: Scores) -> Vectors:
    """A quarter of the size. Each is scaled to fill the range, which a cosine does not see."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    return np.rint(vectors / np.where(largest > 0, largest, 1) * 127).astype(np.int8)


def unit(vectors: NDArray[np.generic]) -> Scores:
    floats = vectors.astype(np.float32)
    return floats / np.maximum(np.linalg.norm(floats, axis=-1, keepdims=True), np.float32(1e-12))  # type: ignore[no-any-return]
