"""One call's way to find matches: by words, by meaning too, and reranked, as far as it asks and the models answer."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from sheaf import v1
from sheaf.cancellation import spare_seconds
from sheaf.errors import Reason, SheafError
from sheaf.text.query import Query
from sheaf_indexer.embedding import self_test
from sheaf_indexer.embedding.identity import stored_probe
from sheaf_indexer.embedding.models import Models, has_model
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Ids
from sheaf_indexer.index.vector.protocol import Among, unit
from sheaf_indexer.index.vector.user_vectors import UserVectors
from sheaf_indexer.inference.protocol import Floats
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search import dense
from sheaf_indexer.search.dense import Neighbours
from sheaf_indexer.search.phrases import with_phrases
from sheaf_indexer.search.reranking.cross_encoder import reranked
from sheaf_indexer.search.reranking.ranking import Ranking
from sheaf_indexer.search.reranking.source_code import code_signals
from sheaf_indexer.search.rewriting.follow_up import leans_on_history
from sheaf_indexer.search.rewriting.rewriter import rewritten
from sheaf_indexer.store import embedding_model, files, vector_sets
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.vector_sets import VectorSet

_SENTENCES_SECONDS = 0.25
# The entries among which to look, or not to. It is called only if there is something to look for.
Entries = Callable[[], Sequence[int] | Ids]


class Retriever:
    def __init__(self, snapshot: Snapshot, models: Models, asked: v1.Retrieval.ValueType) -> None:
        self._snapshot, self._models = snapshot, models
        self._stored = embedding_model.get(snapshot.transaction)
        if asked == v1.RETRIEVAL_HYBRID and not has_model(self._stored):
            raise _lacks("hybrid", "embedding model", "--embedding-model")
        if asked == v1.RETRIEVAL_RERANKED and not models.reranker:
            raise _lacks("reranked", "reranker", "--rerank-model")
        self._embeds = has_model(self._stored) and asked != v1.RETRIEVAL_WORDS
        self._reranker = None if asked in (v1.RETRIEVAL_WORDS, v1.RETRIEVAL_HYBRID) else models.reranker
        self._sets: dict[EntryKind, VectorSet | None] = {}
        self.used: v1.Retrieval.ValueType = v1.RETRIEVAL_WORDS
        self.degraded = False

    def documents_version(self) -> bytes:
        """Changes with all that decides a ranking of documents, but for the documents themselves."""
        found = self._vector_set(EntryKind.DOCUMENTS)
        parts = (
            found and (found.model, found.version, found.done, found.total),
            self._reranker and self._reranker.fingerprint,
        )
        return hashlib.sha256(repr(parts).encode()).digest()[:12] if any(parts) else b""

    def documents(self, text: str, history: Sequence[str], facet_filter: FacetFilter) -> Ranking:
        """Only those that pass the filter and hold each of the query's quoted phrases."""
        snapshot, searcher = self._snapshot, self._snapshot.searchers[EntryKind.DOCUMENTS]
        ahead = self._models.embedding_ahead(self._stored, dense.query_texts(text, history))
        with ahead if self._vector_set(EntryKind.DOCUMENTS) else nullcontext():
            query = rewritten(searcher, text, history, facet_filter)
            only = with_phrases(snapshot, query.phrases, facet_filter) if query.phrases else None
            words = searcher.search(query.terms, facet_filter, only)
        entries: Entries | None = None
        if only is not None:
            entries = only.tolist
        elif facet_filter:
            entries = partial(files.ids_in_path_order, *snapshot.scope, facet_filter)
        near = self.neighbours(EntryKind.DOCUMENTS, text, history, query, entries)
        ranking = Ranking(
            snapshot, query, facet_filter, words, near, code_signals(snapshot, text, query, words)
        )
        if not self._reranker or self.degraded:
            return ranking
        question = dense.query_texts(text, history if history and leans_on_history(text, query) else ())[-1]
        if better := reranked(snapshot, ranking, partial(self._models.rerank, question)):
            self.used = v1.RETRIEVAL_RERANKED
            return better
        self.degraded = True
        return ranking

    def neighbours(
        self,
        kind: EntryKind,
        text: str,
        history: Sequence[str],
        query: Query,
        entries: Entries | None,
        *,
        inverted: bool = False,
        own: UserVectors | None = None,
    ) -> Neighbours:
        """Among one user's `own` vectors, or else the collection's shared ones."""
        if self.degraded or not (query.terms and (vector_set := self._vector_set(kind))):
            return Neighbours()
        if (vectors := self._models.embed_queries(self._stored, dense.query_texts(text, history))) is None:
            self.degraded = True
            return Neighbours()
        self.used = max(self.used, v1.RETRIEVAL_HYBRID)
        among = Among(np.asarray(entries(), np.int64), inverted) if entries else None
        snapshot, index = self._snapshot, own or self._models.index(self._stored)
        nearest = partial(index.nearest, snapshot.transaction, snapshot.collection, vector_set, among=among)
        search = partial(
            dense.neighbours, nearest, stored_probe(self._stored), self_test.trust(vector_set, text)
        )
        return dense.steered(vectors, search, leans=bool(history) and leans_on_history(text, query))

    def similarities(self, near: Neighbours, texts: list[str]) -> Floats | None:
        """To the query that found `near`. None if the model has no time for them."""
        assert near.query is not None
        has_time = spare_seconds(_SENTENCES_SECONDS) == _SENTENCES_SECONDS
        if (
            not has_time
            or (vectors := self._models.embed_queries(self._stored, texts, optional=True)) is None
        ):
            self.degraded = True
            return None
        return unit(vectors) @ near.query

    def _vector_set(self, kind: EntryKind) -> VectorSet | None:
        """None unless it has vectors to use."""
        if self._embeds and self._stored.verified and kind not in self._sets:
            found = vector_sets.find(*self._snapshot.scope, kind)
            self._sets[kind] = found if found and found.done and found.model == self._stored.key else None
        return self._sets.get(kind)


def _lacks(mode: str, model: str, option: str) -> SheafError:
    problem = f"retrieval is {mode}, but the indexer has no {model}"
    return SheafError(Reason.MODEL_REQUIRED, f"{problem}; give it {option}, or leave retrieval out")
