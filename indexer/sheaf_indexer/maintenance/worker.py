"""Runs maintenance on a thread of its own, for as long as an indexer runs."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sheaf import fork_guard
from sheaf.errors import SheafError
from sheaf_indexer.embedding import listing
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.embedding.worker import EmbeddingWorker
from sheaf_indexer.ingest.erasure import REWRITTEN_BYTES, erase
from sheaf_indexer.ingest.writer import Writer
from sheaf_indexer.maintenance.progress import Progress
from sheaf_indexer.maintenance.reparse import reparse_some
from sheaf_indexer.store import erasures
from sheaf_indexer.store.retention import prune

_log = logging.getLogger(__name__)
_ROUND_SECONDS = 1.0
_RETRY_SECONDS = 3.0
_CLOSING_SECONDS = 20.0
# Each job rests for a multiple of the time that it took. Erasure may not rest long, to end within a minute.
_ERASING_REST, _LONGEST_ERASING_REST_SECONDS = 20, 25.0
_PRUNING_REST, _PRUNING_REST_SECONDS = 500, (20.0, 3600.0)


class Maintenance:
    def __init__(self, writer: Writer, models: Models, data_dir: Path) -> None:
        self._models, self._embedding = models, EmbeddingWorker(writer.engine.database, models, data_dir)
        self._is_listing = False
        self._writer, self._engine, self._data_dir = writer, writer.engine, data_dir
        self._progress = Progress.load(data_dir)
        self._next_erasing, self._has_old_parses = 0.0, True
        self._stop, self._woken = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="maintenance", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """For a caller that is waiting for vectors."""
        self._woken.set()
        self._embedding.wake()

    def close(self) -> None:
        """Erases once more first, since a command that deleted something may be the last to run here."""
        self._stop.set()
        self._woken.set()
        self._embedding.close()
        self._thread.join(_CLOSING_SECONDS)

    def _run(self) -> None:
        while True:
            if time.monotonic() >= self._next_erasing:
                _attempt(self._erase)
            if time.time() >= self._progress.next_pruning:
                _attempt(self._prune)
            busy = self._has_old_parses and _attempt(self._reparse)
            busy |= _attempt(self._list) and self._is_listing
            if self._woken.wait(0 if busy else _ROUND_SECONDS):
                self._woken.clear()
            if self._stop.is_set():
                _attempt(self._drop_all_spares)
                _attempt(self._erase)
                return

    def _erase(self) -> None:
        started, before = time.monotonic(), set(self._progress.erased)
        self._next_erasing = started + _RETRY_SECONDS
        with self._engine.database.read() as transaction:
            names = {e: f"{e.collection:x}-{e.kind}-{e.time:x}" for e in erasures.every(transaction)}
        pending = [erasure for erasure, name in names.items() if name not in before]
        if pending:
            self._models.forget_queries()
        finished = erase(self._engine, pending, REWRITTEN_BYTES)
        done = {names[erasure] for erasure in finished} | before.intersection(names.values())
        ended = time.monotonic()
        rest = min(_ERASING_REST * (ended - started), _LONGEST_ERASING_REST_SECONDS)
        self._next_erasing = ended + (rest if finished == pending else _RETRY_SECONDS)
        if done != before:
            self._progress.erased = sorted(done)
            self._progress.save(self._data_dir)

    def _prune(self) -> None:
        started, (least, most) = time.monotonic(), _PRUNING_REST_SECONDS
        try:
            prune(self._engine.database)
        finally:
            rest = min(max(_PRUNING_REST * (time.monotonic() - started), least), most)
            self._progress.next_pruning = time.time() + rest
            self._progress.save(self._data_dir)
        self._has_old_parses = True  # another process may have restored some

    def _list(self) -> None:
        self._is_listing = False
        try:
            with fork_guard.postponed():
                self._is_listing = listing.list_some(self._engine.database, self._models)
        except Exception as error:
            self._embedding.report(error)
        if self._is_listing:
            self._embedding.wake()
        listing.drop_spares(self._engine.database, is_listing=self._is_listing)

    def _drop_all_spares(self) -> None:
        """First gives what has just been moved or edited its vectors back."""
        give_up = time.monotonic() + _CLOSING_SECONDS / 2
        self._list()
        while self._is_listing and time.monotonic() < give_up:
            self._list()
        listing.drop_spares(self._engine.database, at_once=True)

    def _reparse(self) -> None:
        # Parsing imports modules and talks to workers. The other jobs hold a fork up only while in the store.
        with fork_guard.postponed():
            self._has_old_parses = reparse_some(self._writer)


def _attempt(job: Callable[[], None]) -> bool:
    try:
        job()
    except SheafError:
        return False  # the store or the index is away, which the health check reports
    except Exception:
        _log.exception("maintenance failed")
        return False
    return True
