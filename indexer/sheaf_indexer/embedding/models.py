"""An indexer's models: the embedding model that its store names, and its own reranker.

A model is verified before it is used, and again after any failure: it embeds a few fixed sentences, and the result is
compared with the store's. So another model behind the same name or URL gets a new key, and its own vectors.
"""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from sheaf.cancellation import blocked, spare_seconds
from sheaf.errors import SheafError
from sheaf_indexer.index.vector.protocol import VectorIndex, unit
from sheaf_indexer.inference.catalog import NONE, Choice, open_embedder, open_reranker
from sheaf_indexer.inference.protocol import Embedder, Floats, ModelError
from sheaf_indexer.store import embedding_model
from sheaf_indexer.store.embedding_model import StoredModel
from sheaf_indexer.store.sql.protocol import Database
from sheaf_indexer.store.vector_sets import VectorSet

_log = logging.getLogger(__name__)
# Their mean also says how similar a query is to text that has nothing to do with it.
_PROBES = (
    "The ferry leaves the north pier at dawn.",
    "Moss grows thickest on the shaded side of a wall.",
    "Her cousin once played the oboe in a town band.",
    "Bronze is mostly copper, with some tin.",
)
_SAME_MODEL_FROM = 0.99
# The longest that a call waits for each model, in seconds, and how long calls then do without it.
_QUERY_SECONDS, _RERANK_SECONDS, _PAUSE_SECONDS = 2.0, 5.0, 5.0
_VERIFYING_SECONDS, _OPTIONAL_SECONDS = 60.0, 1.0
_REMEMBERED = 256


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


def has_model(stored: StoredModel) -> bool:
    return stored.name not in ("", NONE)


class _Health:
    def __init__(self) -> None:
        self.problem = ""
        # Until the first, no call waits for the model. The second is as its server asked, and binds the worker too.
        self.paused_until = self.retry_at = 0.0

    def failed(self, error: SheafError, *, pause: bool) -> None:
        if not self.problem:
            _log.warning("answering without a model: %s", error.message)
        now, self.problem = time.monotonic(), error.message
        self.retry_at = now + (error.retry_after if isinstance(error, ModelError) else 0)
        self.paused_until = max(self.paused_until, self.retry_at, now + _PAUSE_SECONDS * pause)


class Models:
    def __init__(self, database: Database, settings: ModelSettings) -> None:
        self._database, self._settings = database, settings
        self._lock, self._memory_lock = threading.Lock(), threading.Lock()
        self._opened: tuple[Choice, Embedder] | None = None
        self._indexes: dict[int, VectorIndex] = {}
        self._verified: Verified | None = None
        self.health, self._rerank_health = _Health(), _Health()
        self._results: LRUCache[tuple[str, ...], Floats] = LRUCache(_REMEMBERED)
        self._is_wanted = settings.serving
        rerank = settings.rerank
        self.reranker = open_reranker(rerank, settings.key) if rerank and rerank.name != NONE else None
        self._choose()

    def stored(self) -> StoredModel:
        with self._database.read() as transaction:
            return embedding_model.get(transaction)

    def needs_verifying(self, stored: StoredModel) -> bool:
        """A command that asks no question need not load a model."""
        return has_model(stored) and not self._ready(stored) and (self._is_wanted or not stored.verified)

    def verified(self, stored: StoredModel, seconds: float = _VERIFYING_SECONDS) -> Verified:
        if ready := self._ready(stored):
            return ready
        with self._lock:
            return self._ready(stored) or self._verify(Choice(stored.name, stored.url), seconds)

    def index(self, stored: StoredModel) -> VectorIndex:
        dimensions = len(stored.probe) // 8
        if dimensions not in self._indexes:
            self._indexes.setdefault(dimensions, _open_index(self._database, dimensions))
        return self._indexes[dimensions]

    def keep_only(self, sets: Sequence[VectorSet]) -> None:
        for index in list(self._indexes.values()):
            index.keep_only(sets)

    def embed_queries(self, stored: StoredModel, texts: Sequence[str]) -> tuple[Verified, Floats] | None:
        """None if the model is slow or away."""
        self._is_wanted, seconds = True, spare_seconds(_QUERY_SECONDS)
        end, settings = time.monotonic() + seconds, self._settings
        would_wait = self._lock.locked() if stored.url else settings.serving
        if time.monotonic() < self.health.paused_until or (would_wait and not self._ready(stored)):
            return None
        try:
            with blocked():
                model = self.verified(stored, seconds)
                if (vectors := self._recalled(key := (model.stored.key, *texts))) is None:
                    vectors = model.embedder.queries(texts, end - time.monotonic())
            self.check(model, vectors)
        except SheafError as error:
            # One caller's short deadline says nothing about the model.
            if not (_timed_out(error) and seconds < _QUERY_SECONDS):
                self.failed(error, pause=_timed_out(error) or not stored.url)
            return None
        return model, self._remembered(key, vectors)

    def embed_if_quick(self, model: Verified, texts: Sequence[str]) -> Floats | None:
        """For texts that a call can do without, so a failure is not held against the model."""
        key, seconds = (model.stored.key, *texts), spare_seconds(_OPTIONAL_SECONDS)
        if (vectors := self._recalled(key)) is not None or seconds < _OPTIONAL_SECONDS / 4:
            return vectors
        with suppress(ModelError), blocked():
            self.check(model, vectors := model.embedder.queries(texts, seconds))
            return self._remembered(key, vectors)
        return None

    def rerank(self, query: str, passages: Sequence[str]) -> Floats | None:
        """None if the model is slow or away."""
        assert self.reranker
        key, health = ("rerank", query, *passages), self._rerank_health
        if (logits := self._recalled(key)) is not None or time.monotonic() < health.paused_until:
            return logits
        seconds = spare_seconds(_RERANK_SECONDS)
        try:
            with blocked():
                logits = self.reranker.logits(query, passages, seconds)
        except ModelError as error:
            health.failed(error, pause=error.timed_out and seconds == _RERANK_SECONDS)
            return None
        health.problem = ""
        return self._remembered(key, logits)

    def check(self, model: Verified, vectors: Floats) -> None:
        if vectors.shape[1] != len(model.probe):
            raise ModelError("the embedding server now gives vectors of another length")

    def failed(self, error: SheafError, *, pause: bool = False) -> None:
        self._verified = None
        self.health.failed(error, pause=pause)

    def close(self) -> None:
        for each in (*self._indexes.values(), self._opened and self._opened[1], self.reranker):
            if each:
                each.close()

    def _choose(self) -> None:
        """A local model that does not load is refused, and the store keeps the one before it."""
        choice, stored, serving = self._settings.embedding, self.stored(), self._settings.serving
        is_new = choice and choice != (stored.name, stored.url)
        if choice and choice.name != NONE and (is_new or serving):
            self._open(choice)
        if choice and is_new:
            with self._database.write() as transaction:
                stored = embedding_model.lock(transaction)._replace(
                    name=choice.name, url=choice.url, verified=False
                )
                embedding_model.put(transaction, stored)
        if has_model(stored) and (is_new or serving):
            try:
                self.verified(stored, _QUERY_SECONDS)
            except SheafError as error:
                self.failed(error)

    def _ready(self, stored: StoredModel) -> Verified | None:
        verified = self._verified
        return verified if verified and verified.stored == stored else None

    def _open(self, choice: Choice) -> Embedder:
        if not self._opened or self._opened[0] != choice:
            self._opened = choice, open_embedder(choice, self._settings.key, self._settings.threads)
        return self._opened[1]

    def _verify(self, choice: Choice, seconds: float) -> Verified:
        embedder = self._open(choice)
        probe, stored = unit(embedder.queries(_PROBES, seconds)).mean(axis=0), self.stored()
        if not (stored.verified and _is_same(stored, embedder, probe)):
            with self._database.write() as transaction:
                stored = embedding_model.lock(transaction)
                if (stored.name, stored.url) == choice:
                    stored = _with_identity(stored, embedder, probe)
                    embedding_model.put(transaction, stored)
        if (stored.name, stored.url) != choice:
            raise ModelError("the embedding model has just been changed")
        self._verified = Verified(stored, embedder, _probe_of(stored), self.index(stored))
        self.health.problem = ""
        return self._verified

    def _recalled(self, key: tuple[str, ...]) -> Floats | None:
        with self._memory_lock:
            return self._results.get(key)

    def _remembered(self, key: tuple[str, ...], result: Floats) -> Floats:
        with self._memory_lock:
            self._results[key] = result
        return result


def _timed_out(error: SheafError) -> bool:
    return isinstance(error, ModelError) and error.timed_out


def _probe_of(stored: StoredModel) -> Floats:
    return np.frombuffer(bytes.fromhex(stored.probe), "<f4")


def _is_same(stored: StoredModel, embedder: Embedder, probe: Floats) -> bool:
    known = _probe_of(stored)
    return (stored.fingerprint, len(known)) == (embedder.fingerprint, len(probe)) and (
        np.array_equal(known, probe) or float(unit(known) @ unit(probe)) >= _SAME_MODEL_FROM
    )


def _with_identity(stored: StoredModel, embedder: Embedder, probe: Floats) -> StoredModel:
    if _is_same(stored, embedder, probe):
        return stored._replace(verified=True)
    # The same in every store, so that a backup's vectors serve where it is restored.
    successor = stored.key if stored.fingerprint == embedder.fingerprint else ""
    key = hashlib.sha256(f"{embedder.fingerprint} {len(probe)} {successor}".encode()).hexdigest()[:16]
    return StoredModel(
        stored.name, stored.url, True, key, embedder.fingerprint, probe.astype("<f4").tobytes().hex()
    )


def _open_index(database: Database, dimensions: int) -> VectorIndex:
    from sheaf_indexer.index.vector.memory import MemoryIndex
    from sheaf_indexer.index.vector.pgvector import open_pgvector

    shared = open_pgvector(database, dimensions) if database.is_server else None
    return shared or MemoryIndex(database)
