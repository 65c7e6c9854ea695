"""One step of a namespace's embedding: a batch of vectors, or a self-test that is due. It is committed at once."""

from __future__ import annotations

import time

from sheaf_indexer.embedding import self_test
from sheaf_indexer.embedding.inputs import Inputs
from sheaf_indexer.embedding.listing import locked
from sheaf_indexer.embedding.models import Verified
from sheaf_indexer.index.vector.protocol import quantised
from sheaf_indexer.inference.protocol import ModelError
from sheaf_indexer.store import vector_sets, vectors
from sheaf_indexer.store.sql.protocol import Database, Transaction
from sheaf_indexer.store.vector_sets import VectorSet
from sheaf_indexer.store.vectors import Listed

_LEASE_SECONDS = 15.0


class Batches:
    def __init__(self, database: Database, holder: str) -> None:
        """`holder` names this indexer in a lease."""
        self._database, self._holder, self._inputs = database, holder, Inputs()

    def is_free(self, vector_set: VectorSet) -> bool:
        return vector_set.holder == self._holder or vector_set.held_until < time.time()

    def step(self, model: Verified, wanted: VectorSet, size: int) -> None:
        """A text that fails alone goes to the end of the queue, so that it holds up no other."""
        with self._database.read() as transaction:
            read = vector_sets.find(transaction, wanted.collection, wanted.kind)
            if not read or read.model != model.stored.key:
                return
            samples = {script: _sample(transaction, read, script) for script in self_test.scripts_due(read)}
            waiting = {row.hash: row for row in vectors.pending(transaction, read, 0 if samples else size)}
            texts = self._inputs.of_rows(transaction, read, waiting.values())
        scores = {
            script: self_test.self_test(model.embedder, script, drawn) for script, drawn in samples.items()
        }
        try:
            embedded = _embedded(model, texts)
        except ModelError:
            if len(texts) == 1:
                with locked(self._database, read) as (transaction, _):
                    vectors.postpone(transaction, read, *texts)
            raise
        with locked(self._database, read) as (transaction, vector_set):
            if vector_set and vector_set.model == read.model:
                if scores:
                    self_test.record(vector_set, read, scores)
                vectors.fill(transaction, vector_set, embedded)
                model.index.extend(transaction, vector_set)
                if self.is_free(vector_set):
                    goes_on = vector_set.done < vector_set.total
                    vector_set.holder, vector_set.held_until = (
                        self._holder,
                        time.time() + _LEASE_SECONDS * goes_on,
                    )
                vector_sets.save(transaction, vector_set)


def _sample(transaction: Transaction, vector_set: VectorSet, script: str) -> dict[str, bytes]:
    drawn = vectors.sample(transaction, vector_set, script, self_test.SAMPLE)
    return {text: drawn[row] for row, text in Inputs().of_rows(transaction, vector_set, drawn).items()}


def _embedded(model: Verified, texts: dict[Listed, str]) -> dict[Listed, bytes]:
    if not texts:
        return {}
    rows = quantised(model.checked(model.embedder.in_background(list(texts.values()))))
    return {listed: row.tobytes() if row.any() else b"" for listed, row in zip(texts, rows, strict=True)}
