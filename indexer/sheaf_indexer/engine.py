"""The store, the index and the cache, and a way to read them in step."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from cachetools import FIFOCache, LRUCache

from sheaf.cache.protocol import Cache
from sheaf_indexer.index.histories import Histories
from sheaf_indexer.index.protocol import Index, Namespace, Searcher, retry_if_damaged
from sheaf_indexer.model.document import Body
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.store import collections, contents, files, schema
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.files import File
from sheaf_indexer.store.sql.protocol import Database, Transaction

Result = TypeVar("Result")
_BODY_CACHE_BYTES = 48 << 20
_TRACKED_NAMESPACES = 128
_ATTEMPTS_IN_STEP = 2
_REMEMBERED_DOCUMENTS = 256


class Engine:
    def __init__(self, database: Database, index: Index, cache: Cache) -> None:
        self.database, self.index, self.cache = database, index, cache
        self.histories = Histories()
        self._lock = threading.Lock()
        self._tracked: FIFOCache[Namespace, int] = FIFOCache(_TRACKED_NAMESPACES)
        self._bodies: LRUCache[tuple[int, int, object], Body] = LRUCache(
            _BODY_CACHE_BYTES, lambda body: min(len(body.utf8) + 1000, _BODY_CACHE_BYTES)
        )

    def read(self, name: str, kinds: Sequence[EntryKind], work: Callable[[Snapshot], Result]) -> Result:
        """Runs `work` on one snapshot of the store, with indexes that hold every write acknowledged so far."""
        return retry_if_damaged(lambda: self._read(name, kinds, work))

    def _read(self, name: str, kinds: Sequence[EntryKind], work: Callable[[Snapshot], Result]) -> Result:
        caught_up: dict[Namespace, Searcher] = {}
        attempt = 0
        while True:
            with self.database.read() as transaction:
                collection = collections.get(transaction, name)
                searchers, behind = {}, []
                for kind in kinds:
                    key, revision = Namespace(collection.id, kind), collection.revisions[kind]
                    searcher = self.index.current(key, revision) or caught_up.get(key)
                    # Under a stream of writes the two may never meet. Either is new enough by then.
                    if searcher and (searcher.revision == revision or attempt >= _ATTEMPTS_IN_STEP):
                        searchers[kind] = searcher
                    else:
                        behind.append(key)
                if not behind:
                    return work(Snapshot(self, transaction, collection, searchers))
            caught_up |= {key: self.catch_up(key) for key in behind}
            attempt += 1

    def catch_up(self, key: Namespace) -> Searcher:
        searcher = self.index.catch_up(key)
        with self._lock:
            self._tracked[key] = searcher.revision
        return searcher

    def track(self, key: Namespace) -> None:
        """Has a serving indexer keep the namespace's index up, though nothing has read it yet."""
        with self._lock:
            self._tracked.setdefault(key, 0)

    def tracked(self) -> dict[Namespace, int]:
        """The namespaces lately in use, each with the revision that its index has reached."""
        with self._lock:
            return dict(self._tracked)

    def discard(self, key: Namespace) -> None:
        """Removes the index of a namespace whose collection has gone."""
        self.index.discard(key)
        with self._lock:
            self._tracked.pop(key, None)

    def rebuild(self, chosen: Sequence[Collection]) -> None:
        for key in _namespaces_in_use(chosen):
            self.index.discard(key)
            self.index.catch_up(key)

    def rebuild_all(self) -> None:
        def stored() -> list[Namespace]:
            with self.database.read() as transaction:
                return _namespaces_in_use(collections.after(transaction))

        self.index.rebuild(stored)

    def check(self) -> None:
        with self.database.read() as transaction:
            schema.stored_format(transaction)
        self.index.check()

    def bodies(self, transaction: Transaction, collection: int, wanted: Sequence[File]) -> dict[int, Body]:
        keys = {file.id: (collection, file.id, file.version) for file in wanted}
        with self._lock:
            found = {id: self._bodies[key] for id, key in keys.items() if key in self._bodies}
        loaded = contents.bodies(transaction, collection, [file for file in wanted if file.id not in found])
        with self._lock:
            self._bodies.update({keys[id]: body for id, body in loaded.items()})
        return found | loaded

    def close(self) -> None:
        self.index.close()
        self.database.close()


def namespaces_of(collection: int) -> list[Namespace]:
    return [Namespace(collection, kind) for kind in EntryKind]


def _namespaces_in_use(chosen: Sequence[Collection]) -> list[Namespace]:
    return [Namespace(c.id, kind) for c in chosen for kind in EntryKind if c.revisions[kind]]


@dataclass(frozen=True, slots=True)
class Snapshot:
    engine: Engine
    transaction: Transaction
    collection: Collection
    searchers: dict[EntryKind, Searcher]
    # Ranking and gathering read the same few rows.
    _documents: dict[int, File] = field(default_factory=dict)

    @property
    def revision(self) -> str:
        """The documents' revision: the older one, if the store and the index differ."""
        number = self.collection.revisions[EntryKind.DOCUMENTS]
        if searcher := self.searchers.get(EntryKind.DOCUMENTS):
            number = min(number, searcher.revision)
        return self.collection.revision(number=number)

    @property
    def scope(self) -> tuple[Transaction, int]:
        """The first two arguments of the store's functions."""
        return self.transaction, self.collection.id

    def count(self, facet_filter: FacetFilter) -> int:
        return files.count(*self.scope, facet_filter) if facet_filter else self.collection.document_count

    def documents(self, ids: list[int]) -> list[File]:
        """Those of `ids` that are documents now, in that order."""
        known = self._documents
        if len(known) > _REMEMBERED_DOCUMENTS:
            known.clear()
        known |= {
            file.id: file for file in files.documents(*self.scope, [id for id in ids if id not in known])
        }
        return [known[id] for id in ids if id in known]

    def bodies(self, wanted: Sequence[File]) -> dict[int, Body]:
        return self.engine.bodies(*self.scope, wanted)
