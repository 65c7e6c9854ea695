"""The store, the index and the cache, and a way to read them in step."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cachetools import FIFOCache, LRUCache

from sheaf.cache import Cache
from sheaf_indexer.index.protocol import Index, ShelfKey, View, starting_over
from sheaf_indexer.preparing import Preparers
from sheaf_indexer.selection import Selection
from sheaf_indexer.store import collections, files, schema
from sheaf_indexer.store.collections import Collection, Shelf
from sheaf_indexer.store.database import Database, Transaction
from sheaf_indexer.store.files import Body, File

Result = TypeVar("Result")
_BODY_CACHE_BYTES = 48 << 20
_FOLLOWED_SHELVES = 128
_ATTEMPTS_IN_STEP = 2


class Library:
    def __init__(self, database: Database, index: Index, cache: Cache, workers: int) -> None:
        self.preparers = Preparers(workers)
        self.database, self.index, self.cache = database, index, cache
        self._lock = threading.Lock()
        self._followed: FIFOCache[ShelfKey, int] = FIFOCache(_FOLLOWED_SHELVES)
        self._bodies: LRUCache[tuple[int, int, bytes, int], Body] = LRUCache(
            _BODY_CACHE_BYTES, lambda body: min(len(body.utf8) + 1000, _BODY_CACHE_BYTES)
        )

    def read(self, name: str, shelves: Sequence[Shelf], work: Callable[[Reading], Result]) -> Result:
        """Runs `work` on one view of the store, with indexes that hold every write acknowledged so far."""
        return starting_over(lambda: self._read(name, shelves, work))

    def _read(self, name: str, shelves: Sequence[Shelf], work: Callable[[Reading], Result]) -> Result:
        caught_up: dict[ShelfKey, View] = {}
        attempt = 0
        while True:
            with self.database.read() as transaction:
                collection = collections.get(transaction, name)
                views, behind = {}, []
                for shelf in shelves:
                    key, revision = ShelfKey(collection.id, shelf), collection.revisions[shelf]
                    view = self.index.current(key, revision) or caught_up.get(key)
                    # Under a stream of writes the two may never meet. Either is new enough by then.
                    if view and (view.revision == revision or attempt >= _ATTEMPTS_IN_STEP):
                        views[shelf] = view
                    else:
                        behind.append(key)
                if not behind:
                    return work(Reading(self, transaction, collection, views))
            caught_up |= {key: self.catch_up(key) for key in behind}
            attempt += 1

    def catch_up(self, key: ShelfKey) -> View:
        view = self.index.catch_up(key)
        with self._lock:
            self._followed[key] = view.revision
        return view

    def follow(self, key: ShelfKey) -> None:
        """Has a serving indexer keep the shelf's index up, though nothing has read it yet."""
        with self._lock:
            self._followed.setdefault(key, 0)

    def followed(self) -> dict[ShelfKey, int]:
        """The shelves lately in use, each with the revision that its index has reached."""
        with self._lock:
            return dict(self._followed)

    def discard(self, collection: int) -> None:
        """Removes the indexes of a collection that has gone."""
        for shelf in Shelf:
            self.index.discard(ShelfKey(collection, shelf))
            with self._lock:
                self._followed.pop(ShelfKey(collection, shelf), None)

    def rebuild(self, chosen: Sequence[Collection]) -> None:
        for key in _shelves_in_use(chosen):
            self.index.discard(key)
            self.index.catch_up(key)

    def rebuild_all(self) -> None:
        def stored() -> list[ShelfKey]:
            with self.database.read() as transaction:
                return _shelves_in_use(collections.after(transaction))

        self.index.rebuild(stored)

    def check(self) -> None:
        with self.database.read() as transaction:
            schema.stored_format(transaction)
        self.index.check()

    def bodies(self, transaction: Transaction, collection: int, wanted: Sequence[File]) -> dict[int, Body]:
        keys = {file.id: (collection, file.id, file.sha256, file.parser) for file in wanted}
        with self._lock:
            found = {id: self._bodies[key] for id, key in keys.items() if key in self._bodies}
        loaded = files.bodies(transaction, collection, [file for file in wanted if file.id not in found])
        with self._lock:
            self._bodies.update({keys[id]: body for id, body in loaded.items()})
        return found | loaded

    def close(self) -> None:
        self.preparers.close()
        self.index.close()
        self.database.close()


def _shelves_in_use(chosen: Sequence[Collection]) -> list[ShelfKey]:
    return [ShelfKey(c.id, shelf) for c in chosen for shelf in Shelf if c.revisions[shelf]]


@dataclass(frozen=True, slots=True)
class Reading:
    library: Library
    transaction: Transaction
    collection: Collection
    views: dict[Shelf, View]

    @property
    def revision(self) -> str:
        """The documents' revision: the older one, if the store and the index differ."""
        number = self.collection.revisions[Shelf.DOCUMENTS]
        if view := self.views.get(Shelf.DOCUMENTS):
            number = min(number, view.revision)
        return self.collection.revision(number=number)

    @property
    def place(self) -> tuple[Transaction, int]:
        """The first two arguments of the store's functions."""
        return self.transaction, self.collection.id

    def count(self, selection: Selection) -> int:
        return files.count(*self.place, selection) if selection else self.collection.document_count

    def documents(self, ids: list[int]) -> list[File]:
        return files.documents(*self.place, ids)

    def bodies(self, wanted: Sequence[File]) -> dict[int, Body]:
        return self.library.bodies(*self.place, wanted)
