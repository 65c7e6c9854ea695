"""One OpenSearch index for a whole store, behind an alias. Any indexer may advance any shelf of it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress

from sheaf.errors import Reason, SheafError
from sheaf.rpc.calls import waiting
from sheaf_indexer.index.opensearch import OpenSearchSettings, documents, sweeping
from sheaf_indexer.index.opensearch.cluster import Action, Cluster
from sheaf_indexer.index.opensearch.generations import Generations
from sheaf_indexer.index.opensearch.searching import ClusterView, Counts
from sheaf_indexer.index.protocol import (
    Entry,
    Feed,
    IndexDamagedError,
    ListShelves,
    OpenFeed,
    ShelfKey,
    Stub,
    skipping_deleted,
    starting_over,
)

_log = logging.getLogger(__name__)
_LOCKS = 64


class OpenSearchIndex:
    def __init__(self, settings: OpenSearchSettings, store: str, open_feed: OpenFeed) -> None:
        self._open_feed = open_feed
        self._cluster, self._counts = Cluster(settings), Counts()
        self._generations = Generations(self._cluster, settings, store)
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def current(self, shelf: ShelfKey, revision: int) -> ClusterView | None:
        """Asks every time, since another indexer may have advanced, replaced or lost the index."""
        if target := self._generations.last_live:
            with suppress(IndexDamagedError), self._cluster.noticing_replacement(target):
                if (reached := self._reached(target, shelf)) >= max(revision, 1):
                    return self._view(target, shelf, reached)
        return None

    def catch_up(self, shelf: ShelfKey) -> ClusterView:
        with ExitStack() as held:
            # The lock's holder needs a turn after each of its requests, so those who queue give theirs up.
            with waiting():
                held.enter_context(self._locks[hash(shelf) % _LOCKS])
            return starting_over(lambda: self._advance(self._generations.live(), shelf))

    @staticmethod
    def draft(entries: Sequence[Entry]) -> None:
        """Its documents need their ids, which only the commit gives."""

    def expecting(self, drafted: None) -> AbstractContextManager[None]:
        return nullcontext()

    def expunge(self, shelf: ShelfKey) -> None:
        """Also prunes old tombstones. The terms leave the disk when OpenSearch next merges."""

        def sweep() -> None:
            target = self._generations.live()
            with self._cluster.noticing_replacement(target):
                # Parts first: it is a tombstone that shows those of a deleted entry to be old.
                sweeping.drop_old_parts(self._cluster, target, shelf)
                sweeping.prune_tombstones(self._cluster, target, shelf)

        self.catch_up(shelf)
        starting_over(sweep)

    def rebuild(self, stored: ListShelves) -> None:
        """Searches use the old index until the new one is whole."""
        filled: set[ShelfKey] = set()
        with self._generations.building() as target:
            self._mirror(target, stored, filled)
            # The first pass is long. What changed during it must not be left to the calls after the switch.
            self._mirror(target, stored, filled)
        try:
            # What was deleted just before the switch has left only the old index.
            starting_over(lambda: self._mirror(self._generations.live(), stored, filled))
        finally:
            self._generations.delete_retired()

    def check(self) -> None:
        self._generations.live()
        health = self._cluster.request("GET", f"/_cluster/health/{self._generations.alias}", timeout="1s")
        if health["status"] == "red":
            raise SheafError(Reason.UNAVAILABLE, "a shard of the OpenSearch index has no copy")

    def discard(self, shelf: ShelfKey) -> None:
        """A shelf that is still in the store is left to be overwritten, since searches may be reading it."""
        forget = self._unmark if self._is_stored(shelf) else self._clear
        target = self._generations.live()
        with suppress(IndexDamagedError), self._cluster.noticing_replacement(target):
            forget(target, shelf)

    def close(self) -> None:
        self._cluster.close()

    def _is_stored(self, shelf: ShelfKey) -> bool:
        with skipping_deleted(), self._open_feed(shelf):
            return True
        return False

    def _mirror(self, target: str, stored: ListShelves, filled: set[ShelfKey]) -> None:
        """Advances every stored shelf, notes it in `filled`, and clears those of `filled` that have gone."""
        for shelf in stored():
            filled.add(shelf)
            with skipping_deleted():
                self._advance(target, shelf)
        with self._cluster.noticing_replacement(target):
            for shelf in filled.difference(stored()):
                self._clear(target, shelf)

    def _advance(self, target: str, shelf: ShelfKey) -> ClusterView:
        with ExitStack() as held:
            held.enter_context(self._cluster.noticing_replacement(target))
            # Read before the store is, so that no other indexer can have put it ahead of what the feed shows.
            reached = self._reached(target, shelf)
            feed = held.enter_context(self._open_feed(shelf))
            if not feed.had(reached):
                _log.warning(
                    "the index of %s is not of this store's history; rebuilding it",
                    documents.shelf_name(shelf),
                )
                self._clear(target, shelf)
                reached = 0
            if reached < feed.revision:
                changed, stubs = feed.changes(reached)
                self._cluster.bulk(target, self._writes(target, shelf, feed, changed, stubs))
                self._cluster.request("POST", f"/{target}/_refresh")
                sweeping.drop_old_parts(self._cluster, target, shelf, changed)
                self._cluster.bulk(target, [Action.put(documents.shelf_name(shelf), feed.revision, b"{}")])
            return self._view(target, shelf, feed.revision)

    def _writes(
        self, target: str, shelf: ShelfKey, feed: Feed, changed: list[int], stubs: list[Stub]
    ) -> Iterator[Action]:
        takes_parts = False
        for stub, entry in zip(stubs, feed.entries(stubs), strict=True):
            for id, source in documents.sources(shelf, stub, entry):
                if not takes_parts and id != documents.entry_id(shelf, stub.id):
                    self._cluster.request("PUT", f"/{target}/_mapping", documents.PART_FIELDS)
                    takes_parts = True
                yield Action.put(id, feed.revision, source)
        for gone in set(changed) - {stub.id for stub in stubs}:
            yield Action.put(documents.entry_id(shelf, gone), feed.revision, documents.tombstone(shelf))

    def _view(self, target: str, shelf: ShelfKey, revision: int) -> ClusterView:
        return ClusterView(self._cluster, target, shelf, revision, self._counts)

    def _reached(self, target: str, shelf: ShelfKey) -> int:
        marker = self._cluster.request(
            "GET", f"/{target}/_doc/{documents.shelf_name(shelf)}", absent_is_fine=True
        )
        return int(marker.get("_version", 0))

    def _unmark(self, target: str, shelf: ShelfKey) -> None:
        self._cluster.request("DELETE", f"/{target}/_doc/{documents.shelf_name(shelf)}", absent_is_fine=True)

    def _clear(self, target: str, shelf: ShelfKey) -> None:
        self._unmark(target, shelf)
        sweeping.clear(self._cluster, target, shelf)
