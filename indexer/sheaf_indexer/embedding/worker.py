"""Embeds the waiting rows on a thread of its own. Each batch is committed, so a kill costs at most one."""

from __future__ import annotations

import hashlib
import logging
import socket
import threading
import time
from contextlib import nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sheaf import fork_guard
from sheaf.errors import Reason, SheafError
from sheaf_indexer.embedding import self_test
from sheaf_indexer.embedding.inputs import Inputs
from sheaf_indexer.embedding.listing import locked
from sheaf_indexer.embedding.models import Models, Verified, has_model
from sheaf_indexer.index.protocol import skipping_deleted
from sheaf_indexer.index.vector.protocol import quantised
from sheaf_indexer.store import embedding_model, vector_sets, vectors
from sheaf_indexer.store.sql.protocol import Database
from sheaf_indexer.store.vector_sets import VectorSet

_log = logging.getLogger(__name__)
BATCH = 32
_ROUND_SECONDS = 1.0
_LONGEST_BACKOFF_SECONDS = 15.0
_LEASE_SECONDS = 15.0
_CLOSING_SECONDS = 5.0


class EmbeddingWorker:
    def __init__(self, database: Database, models: Models, data_dir: Path) -> None:
        self._database, self._models, self._inputs = database, models, Inputs()
        # Processes on one data directory take turns by a file lock. Between directories, a lease decides.
        self._turn = FileLock(data_dir / "embedding.lock", timeout=0)
        self._holder = hashlib.sha256(f"{socket.gethostname()} {data_dir!r}".encode()).hexdigest()[:12]
        self._indexed: set[tuple[int, int]] = set()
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
            self._models.failed(SheafError(Reason.INTERNAL, "embedding failed; see the indexer's log"))
        # The health check reports a store that is away.
        elif error.reason != Reason.UNAVAILABLE:
            self._models.failed(error)

    def _run(self) -> None:
        # It rests first, so that a short command does not start to load a model.
        is_busy, backoff = False, 0.0
        while True:
            self._woken.wait(0 if is_busy else _ROUND_SECONDS)
            self._woken.clear()
            if self._stop.wait(max(backoff, self._models.health.retry_at - time.monotonic())):
                return
            try:
                is_busy, backoff = self._round(), 0.0
                continue
            except Exception as error:
                self.report(error)
            is_busy, backoff = True, min(2 * backoff or _ROUND_SECONDS / 2, _LONGEST_BACKOFF_SECONDS)

    def _round(self) -> bool:
        """A batch for each namespace, so that a large collection holds up no other. False if there was none."""
        with self._database.read() as transaction:
            stored = embedding_model.get(transaction)
            sets = vector_sets.every(transaction) if has_model(stored) else []
        self._models.keep_only(sets)
        # A fork need not wait for another process's answer.
        guarded = nullcontext if stored.url else fork_guard.postponed
        if self._models.needs_verifying(stored):
            with guarded():
                self._models.verified(stored)
            return True
        is_busy = False
        for each in sets:
            is_free = each.holder == self._holder or each.held_until < time.time()
            if not (stored.verified and each.model == stored.key and is_free) or self._stop.is_set():
                continue
            with suppress(Timeout), skipping_deleted(), guarded():
                if each.done < each.total or self_test.scripts_due(each):
                    with self._turn:
                        self._step(self._models.verified(stored), each)
                    is_busy = True
                elif each.scope not in self._indexed and self._database.is_server:
                    is_busy |= self._extend_index(stored, each)
        return is_busy

    def _step(self, model: Verified, wanted: VectorSet) -> None:
        with self._database.read() as transaction:
            read = vector_sets.find(transaction, wanted.collection, wanted.kind)
            if not read or read.model != model.stored.key:
                return
            samples = {}
            for script in self_test.scripts_due(read):
                drawn = vectors.sample(transaction, read, script, self_test.SAMPLE)
                samples[script] = {
                    text: drawn[row] for row, text in Inputs().of_rows(transaction, read, drawn).items()
                }
            waiting = {row.hash: row for row in vectors.pending(transaction, read, 0 if samples else BATCH)}
            texts = self._inputs.of_rows(transaction, read, waiting.values())
        scores = {
            script: self_test.self_test(model.embedder, script, drawn) for script, drawn in samples.items()
        }
        embedded = {}
        if texts:
            self._models.check(model, floats := model.embedder.in_background(list(texts.values())))
            embedded = {
                row: v.tobytes() if v.any() else b"" for row, v in zip(texts, quantised(floats), strict=True)
            }
        with locked(self._database, read) as (transaction, vector_set):
            if vector_set and vector_set.model == read.model:
                if scores:
                    self_test.record(vector_set, read, scores)
                vectors.fill(transaction, vector_set, embedded)
                if model.index.extend(transaction, vector_set):
                    self._indexed.discard(read.scope)
                if vector_set.holder == self._holder or vector_set.held_until < time.time():
                    vector_set.holder = self._holder
                    vector_set.held_until = time.time() + _LEASE_SECONDS * (
                        vector_set.done < vector_set.total
                    )
                vector_sets.save(transaction, vector_set)

    def _extend_index(self, stored: embedding_model.StoredModel, read: VectorSet) -> bool:
        """A shared index lacks the vectors of a restored collection, and all if it is newer than they are."""
        index, is_behind = self._models.index(stored), False
        with locked(self._database, read) as (transaction, vector_set):
            if vector_set and vector_set.model == read.model:
                is_behind = index.extend(transaction, vector_set)
                vector_sets.save(transaction, vector_set)
        if not is_behind:
            self._indexed.add(read.scope)
        return is_behind
