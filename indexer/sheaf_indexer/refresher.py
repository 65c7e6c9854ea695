"""Keeps a serving indexer's indexes up with the store, so that few reads have to wait for them."""

from __future__ import annotations

import logging
import threading

from sheaf.errors import Reason, SheafError
from sheaf.telemetry import metrics
from sheaf_indexer.engine import Engine, namespaces_of
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.store import change_log, collections
from sheaf_indexer.store.collections import EntryKind

_log = logging.getLogger(__name__)
_ROUND_SECONDS = 1.0
# Of each round, for sessions' own indexes. Calls are slower meanwhile.
_BUILDING_SECONDS = 0.1
_WARMED_COLLECTIONS = 32
# A small index is opened before the first health check, so that a new server is ready at once.
_PROMPT_SECONDS = 2.0


class Refresher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._warm, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="refresh", daemon=True)
        self._thread.start()
        self._warm.wait(_PROMPT_SECONDS)

    def check(self) -> None:
        """Raises until the largest collections can be searched without a rebuild."""
        if not self._warm.is_set():
            raise SheafError(Reason.UNAVAILABLE, "the index is being opened or rebuilt")
        self._engine.check()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_PROMPT_SECONDS)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._refresh()
                self._warm.set()
                self._engine.histories.build(self._engine.database, _BUILDING_SECONDS)
            except SheafError:
                pass  # the store or the index is away, which the health check reports
            except Exception:
                _log.exception("refreshing the index failed")
            self._stop.wait(_ROUND_SECONDS)

    def _refresh(self) -> None:
        engine, reached = self._engine, self._engine.tracked()
        with engine.database.read() as transaction:
            present = {collection.id: collection for collection in collections.after(transaction)}
            if not self._warm.is_set():
                largest = sorted(present.values(), key=lambda c: -c.document_count)[:_WARMED_COLLECTIONS]
                reached = {Namespace(c.id, EntryKind.DOCUMENTS): 0 for c in largest} | reached
            behind = {
                key: len(
                    change_log.changed_since(
                        transaction, present[key.collection], EntryKind(key.kind), revision
                    )
                )
                for key, revision in reached.items()
                if key.collection in present and present[key.collection].revisions[key.kind] != revision
            }
        for gone in {key.collection for key in reached} - present.keys():
            for key in namespaces_of(gone):
                engine.discard(key)
        metrics.INDEX_LAG.record(sum(behind.values()))
        for key in list(behind):
            if not self._stop.is_set():
                engine.catch_up(key)
                del behind[key]
                metrics.INDEX_LAG.record(sum(behind.values()))
