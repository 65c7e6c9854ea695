"""An indexer's models: the embedding model that its store names, and its own reranker.

The embedding model is verified before it is used. One behind a URL may be replaced at any time, so it is verified
again after any failure, and now and then while it is in use.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sheaf.cancellation import blocked
from sheaf.errors import SheafError
from sheaf_indexer.embedding import identity
from sheaf_indexer.embedding.model_calls import ModelCalls
from sheaf_indexer.index.vector.memory import MemoryIndex
from sheaf_indexer.index.vector.pgvector import open_pgvector
from sheaf_indexer.index.vector.protocol import VectorIndex
from sheaf_indexer.inference.catalog import NONE, Choice, open_embedder, open_reranker
from sheaf_indexer.inference.protocol import Embedder, Floats, ModelError
from sheaf_indexer.store import embedding_model
from sheaf_indexer.store.embedding_model import StoredModel
from sheaf_indexer.store.sql.protocol import Database

# The longest that a call waits for each model, and that background work waits for a first answer.
_QUERY_SECONDS, _RERANK_SECONDS, _VERIFYING_SECONDS = 2.0, 5.0, 60.0
_VERIFIED_FOR_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class ModelSettings:
    embedding: Choice | None = None
    rerank: Choice | None = None
    key: str = ""
    threads: int = 1
    # A server's calls do not wait for a model to be loaded.
    serving: bool = False


@dataclass(frozen=True, slots=True)
class Verified:
    stored: StoredModel
    embedder: Embedder
    probe: Floats
    index: VectorIndex
    time: float

    def checked(self, vectors: Floats) -> Floats:
        if vectors.shape[1] != len(self.probe):
            raise ModelError("the embedding server now gives vectors of another length")
        return vectors


def has_model(stored: StoredModel) -> bool:
    return stored.name not in ("", NONE)


class Models:
    def __init__(self, database: Database, settings: ModelSettings) -> None:
        self._database, self._settings, self._lock = database, settings, threading.Lock()
        self._opened: tuple[Choice, Embedder] | None = None
        self._verified: Verified | None = None
        self._last_asked = 0.0
        self.memory_index = MemoryIndex(database)
        # By the number of dimensions.
        self._indexes: dict[int, VectorIndex] = {}
        self.embedding_calls = ModelCalls("embedding model", _QUERY_SECONDS)
        self._rerank_calls = ModelCalls("reranker", _RERANK_SECONDS)
        # By collection and kind, why some text fails though the model answers.
        self.stalled: dict[tuple[int, int], str] = {}
        rerank = settings.rerank
        self.reranker = open_reranker(rerank, settings.key) if rerank and rerank.name != NONE else None
        self._choose()

    def stored(self) -> StoredModel:
        with self._database.read() as transaction:
            return embedding_model.get(transaction)

    def needs_verifying(self, stored: StoredModel) -> bool:
        """A command that asks no question need not load a model, and an idle server need not call one."""
        if ready := self._ready(stored):
            return self._last_asked > ready.time and self._is_old(ready)
        return has_model(stored) and bool(self._settings.serving or self._last_asked or not stored.verified)

    def verified(self, stored: StoredModel, *, anew: bool = False) -> Verified:
        """For background work. `anew` is for a server that has not been called for a while."""
        ready = self._ready(stored)
        if ready and not (self._is_old(ready) or (anew and stored.url)):
            return ready
        with self._lock:
            return self._verify(Choice(stored.name, stored.url), _VERIFYING_SECONDS)

    def index(self, stored: StoredModel) -> VectorIndex:
        if (dimensions := len(identity.stored_probe(stored))) not in self._indexes:
            shared = open_pgvector(self._database, dimensions) if self._database.is_server else None
            self._indexes[dimensions] = shared or self.memory_index
        return self._indexes[dimensions]

    def embed_queries(
        self, stored: StoredModel, texts: Sequence[str], *, optional: bool = False
    ) -> Floats | None:
        """None if the model is slow or away, or is no longer the `stored` one."""
        self._last_asked = time.monotonic()
        if not self._ready(stored) and (self._lock.locked() if stored.url else self._settings.serving):
            return None

        def embed(seconds: float) -> Floats:
            end = time.monotonic() + seconds
            if not (model := self._ready(stored)):
                with self._lock:
                    model = self._ready(stored) or self._verify(Choice(stored.name, stored.url), seconds)
            if model.stored.key != stored.key:
                raise ModelError("the embedding model has just been changed")
            return model.checked(model.embedder.queries(texts, end - time.monotonic()))

        return self.embedding_calls.result((stored.key, *texts), embed, optional=optional)

    @contextmanager
    def embedding_ahead(self, stored: StoredModel, texts: Sequence[str]) -> Iterator[None]:
        """A local model needs no GIL, so it works during the block, and `embed_queries` then has its result."""
        if stored.url or not self._ready(stored):
            yield
            return
        thread = threading.Thread(target=self.embed_queries, args=(stored, texts), name="query", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with blocked():
                thread.join()

    def rerank(self, query: str, passages: Sequence[str]) -> Floats | None:
        """None if the model is slow or away."""
        reranker = self.reranker
        assert reranker
        return self._rerank_calls.result(
            (query, *passages), lambda seconds: reranker.logits(query, passages, seconds)
        )

    def forget_queries(self) -> None:
        """A query may be a message that has since been erased."""
        self.embedding_calls.forget()
        self._rerank_calls.forget()

    def close(self) -> None:
        for each in (self.memory_index, self._opened and self._opened[1], self.reranker):
            if each:
                each.close()

    def _choose(self) -> None:
        """A choice that does not work is refused, so that a slip costs the store nothing.

        A model's server may be away, though, when the store has no model to lose or an indexer is starting to serve.
        """
        choice, stored, serving = self._settings.embedding, self.stored(), self._settings.serving
        is_new = choice and choice != (stored.name, stored.url)
        if choice and choice.name != NONE and (is_new or serving):
            embedder = self._open(choice)
            if choice.url and stored.verified and not serving:
                identity.probed(embedder, _VERIFYING_SECONDS)
        if choice and is_new:
            with self._database.write() as transaction:
                stored = embedding_model.lock(transaction)._replace(
                    name=choice.name, url=choice.url, verified=False
                )
                embedding_model.put(transaction, stored)
        if has_model(stored) and (is_new or serving):
            try:
                self._verify(Choice(stored.name, stored.url), _QUERY_SECONDS)
            except SheafError as error:
                self.embedding_calls.failed(error)

    def _ready(self, stored: StoredModel) -> Verified | None:
        verified = self._verified
        return (
            verified if verified and verified.stored == stored and not self.embedding_calls.problem else None
        )

    def _is_old(self, verified: Verified) -> bool:
        return bool(verified.stored.url) and time.monotonic() > verified.time + _VERIFIED_FOR_SECONDS

    def _open(self, choice: Choice) -> Embedder:
        if not self._opened or self._opened[0] != choice:
            self._opened = choice, open_embedder(choice, self._settings.key, self._settings.threads)
        return self._opened[1]

    def _verify(self, choice: Choice, seconds: float) -> Verified:
        embedder = self._open(choice)
        stored = identity.recorded(self._database, choice, embedder, identity.probed(embedder, seconds))
        self._verified = Verified(
            stored, embedder, identity.stored_probe(stored), self.index(stored), time.monotonic()
        )
        self.embedding_calls.problem = ""
        return self._verified
