"""Embeds the waiting rows on a thread of its own, a batch for each namespace in turn."""

from __future__ import annotations

import hashlib
import logging
import socket
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sheaf import fork_guard
from sheaf.errors import Reason, SheafError
from sheaf_indexer.embedding.batch import Batches
from sheaf_indexer.embedding.listing import locked
from sheaf_indexer.embedding.models import Models, has_model
from sheaf_indexer.embedding.self_test import scripts_due
from sheaf_indexer.index.protocol import skipping_deleted
from sheaf_indexer.inference.protocol import ModelError
from sheaf_indexer.store import embedding_model, vector_sets
from sheaf_indexer.store.embedding_model import StoredModel
from sheaf_indexer.store.sql.protocol import Database
from sheaf_indexer.store.vector_sets import VectorSet

_log = logging.getLogger(__name__)
BATCH = 32
_ROUND_SECONDS = 1.0
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.5, 15.0
_CLOSING_SECONDS = 5.0


@dataclass(slots=True)
class _Pace:
    """Of a namespace whose batches fail though the model answers. They shrink until the text at fault is alone."""

    size: int = BATCH
    backoff: float = 0.0
    resting_until: float = 0.0


class EmbeddingWorker:
    def __init__(self, database: Database, models: Models, data_dir: Path) -> None:
        self._database, self._models = database, models
        # Processes on one data directory take turns by a file lock. Between directories, a lease decides.
        self._turn = FileLock(data_dir / "embedding.lock", timeout=0)
        self._batches = Batches(
            database, hashlib.sha256(f"{socket.gethostname()} {data_dir!r}".encode()).hexdigest()[:12]
        )
        self._paces: dict[tuple[int, int], _Pace] = {}
        self._indexed: set[tuple[int, int]] = set()
        self._was_busy = False
        self._woken, self._stop = threading.Event(), threading.Event()
        self.wake = self._woken.set
        self._thread = threading.Thread(target=self._run, name="embedding", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self.wake()
        self._thread.join(_CLOSING_SECONDS)

    def report(self, error: Exception) -> None:
        """Puts a failure in the status, so that nobody waits for vectors that are not coming."""
        if not isinstance(error, SheafError):
            _log.error("embedding failed", exc_info=error)
            self._models.embedding_calls.failed(SheafError(Reason.INTERNAL, "see the indexer's log"))
        # The health check reports a store that is away.
        elif error.reason != Reason.UNAVAILABLE:
            self._models.embedding_calls.failed(error)

    def _run(self) -> None:
        # It rests first, so that a short command does not start to load a model.
        backoff = 0.0
        while True:
            self._woken.wait(0 if self._was_busy or backoff else _ROUND_SECONDS)
            self._woken.clear()
            if self._stop.wait(max(backoff, self._models.embedding_calls.seconds_to_retry)):
                return
            try:
                self._was_busy, backoff = self._round(), 0.0
            except Exception as error:
                self.report(error)
                backoff = _longer(backoff)

    def _round(self) -> bool:
        """False if there was nothing to do."""
        with self._database.read() as transaction:
            stored = embedding_model.get(transaction)
            sets = vector_sets.every(transaction) if has_model(stored) else []
        self._models.memory_index.keep_only(sets)
        # A fork need not wait for another process's answer.
        guarded = nullcontext if stored.url else fork_guard.postponed
        if self._models.needs_verifying(stored):
            with guarded():
                self._models.verified(stored)
            return True
        is_busy = False
        for each in sets:
            if (
                stored.verified
                and each.model == stored.key
                and self._batches.is_free(each)
                and not self._stop.is_set()
            ):
                with suppress(Timeout), skipping_deleted(), guarded():
                    if each.scope not in self._indexed and self._database.is_server:
                        is_busy |= self._extend_index(stored, each)
                    if each.done < each.total or scripts_due(each):
                        is_busy |= self._embed(stored, each, anew=not (self._was_busy or is_busy))
        return is_busy

    def _embed(self, stored: StoredModel, vector_set: VectorSet, *, anew: bool) -> bool:
        scope, models = vector_set.scope, self._models
        pace = self._paces.get(scope) or _Pace()
        if time.monotonic() < pace.resting_until:
            return False
        with self._turn:
            # After a failure, this tells a model that is away from a text that it cannot take.
            model = models.verified(stored, anew=anew or scope in models.stalled)
            try:
                self._batches.step(model, vector_set, pace.size)
            except ModelError as error:
                if error.retry_after:
                    raise
                backoff = _longer(pace.backoff) if pace.size == 1 else _FIRST_BACKOFF_SECONDS
                self._paces[scope] = _Pace(max(pace.size // 4, 1), backoff, time.monotonic() + backoff)
                models.stalled[scope] = error.message
                return False
        models.stalled.pop(scope, None)
        self._paces.pop(scope, None)
        if 2 * pace.size < BATCH:
            self._paces[scope] = _Pace(2 * pace.size)
        return True

    def _extend_index(self, stored: StoredModel, read: VectorSet) -> bool:
        """A shared index lacks the vectors of a restored collection, and all if it is newer than they are."""
        index, is_behind = self._models.index(stored), False
        with locked(self._database, read) as (transaction, vector_set):
            if vector_set and vector_set.model == read.model:
                is_behind = index.extend(transaction, vector_set)
                vector_sets.save(transaction, vector_set)
        if not is_behind:
            self._indexed.add(read.scope)
        return is_behind


def _longer(backoff: float) -> float:
    return min(2 * backoff or _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS)
