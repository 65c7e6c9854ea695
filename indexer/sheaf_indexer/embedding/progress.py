"""How far a collection's embedding has come."""

from __future__ import annotations

from sheaf import v1
from sheaf_indexer.embedding.listing import unlisted
from sheaf_indexer.embedding.models import Models, has_model
from sheaf_indexer.embedding.self_test import scripts_due
from sheaf_indexer.store import embedding_model, vector_sets
from sheaf_indexer.store.sql.protocol import Transaction
from sheaf_indexer.store.vector_sets import KINDS, VectorSet


def progress(transaction: Transaction, collection: int, models: Models) -> v1.Embedding | None:
    if not has_model(stored := embedding_model.get(transaction)):
        return None
    done, pending, problem = 0, 0, models.embedding_calls.problem
    for kind in KINDS:
        vector_set = vector_sets.find(transaction, collection, kind)
        if not (vector_set and stored.verified and vector_set.model == stored.key):
            vector_set = VectorSet(collection, kind, "")
        # The last one stays pending through the self-test, so that nothing changes once none is.
        held_back = bool(vector_set.done and scripts_due(vector_set))
        if vector_set.done < vector_set.total or held_back:
            problem = problem or models.stalled.get(vector_set.scope, "")
        done += vector_set.done - held_back
        pending += vector_set.total - vector_set.done + held_back + unlisted(transaction, vector_set)
    return v1.Embedding(model=stored.name, done=done, pending=pending, problem=problem)
