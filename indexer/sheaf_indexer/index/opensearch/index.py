"""One OpenSearch index for a whole store, behind an alias. Any indexer may advance any shelf of it."""

from __future__ import annotations

import logging
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from itertools import chain

from sheaf.errors import Reason, SheafError
from sheaf.rpc.calls import waiting
from sheaf_indexer.index.opensearch import OpenSearchSettings, documents
from sheaf_indexer.index.opensearch.cluster import AlreadyExistsError, Cluster, Json
from sheaf_indexer.index.opensearch.searching import ClusterView, Counts
from sheaf_indexer.index.protocol import Entry, Feed, IndexDamagedError, OpenFeed, ShelfKey

_log = logging.getLogger(__name__)
_BULK_CHARS = 4 << 20
_BULK_DOCUMENTS = 1000
_LOCKS = 64


class OpenSearchIndex:
    """Each physical index also has an alias of its own, so that work begun on one never ends on another."""

    def __init__(self, settings: OpenSearchSettings, store: str, open_feed: OpenFeed) -> None:
        self._settings, self._open_feed = settings, open_feed
        self._cluster, self._counts = Cluster(settings), Counts()
        self._alias = f"sheaf-{store}-{documents.LAYOUT}"
        self._locks = [threading.Lock() for _ in range(_LOCKS)]
        self._known = ""

    def current(self, shelf: ShelfKey, revision: int) -> ClusterView | None:
        """Asks every time, since another indexer may have advanced, replaced or lost the index."""
        if target := self._known:
            with suppress(IndexDamagedError), self._cluster.noticing_replacement(target):
                if (reached := self._reached(target, shelf)) >= max(revision, 1):
                    return self._view(target, shelf, reached)
        return None

    def catch_up(self, shelf: ShelfKey) -> ClusterView:
        with ExitStack() as held:
            # The lock's holder needs a turn after each of its requests, so those who queue give theirs up.
            with waiting():
                held.enter_context(self._locks[hash(shelf) % _LOCKS])
            try:
                return self._advance(self._target(), shelf)
            except IndexDamagedError:
                return self._advance(self._target(), shelf)

    @staticmethod
    def draft(entries: Sequence[Entry]) -> None:
        """Its documents need their ids, which only the commit gives."""

    def expecting(self, drafted: None) -> AbstractContextManager[None]:
        return nullcontext()

    def expunge(self, shelf: ShelfKey) -> None:
        """The terms leave the disk when OpenSearch next merges."""
        self.catch_up(shelf)

    def rebuild(self, shelves: Sequence[ShelfKey]) -> None:
        """Searches use the old index until the new one is whole. Writes made meanwhile are caught up after."""
        name = f"{self._alias}-{secrets.token_hex(4)}"
        target = self._create(name, [])
        try:
            for shelf in shelves:
                self._advance(target, shelf)
            self._switch_to(name)
        except BaseException:
            with suppress(SheafError):
                if name not in self._aliased():
                    self._cluster.request("DELETE", f"/{name}")
            raise
        self._delete_retired()

    def check(self) -> None:
        self._target()
        health = self._cluster.request("GET", f"/_cluster/health/{self._alias}", timeout="1s")
        if health["status"] == "red":
            raise SheafError(Reason.UNAVAILABLE, "a shard of the OpenSearch index has no copy")

    def discard(self, shelf: ShelfKey) -> None:
        """A shelf that is still in the store is left to be overwritten, since searches may be reading it."""
        try:
            with self._open_feed(shelf):
                forget = self._unmark
        except SheafError as error:
            if error.reason != Reason.COLLECTION_NOT_FOUND:
                raise
            forget = self._clear
        target = self._target()
        with suppress(IndexDamagedError), self._cluster.noticing_replacement(target):
            forget(target, shelf)

    def close(self) -> None:
        self._cluster.close()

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
                for batch in _batches(shelf, feed, reached):
                    self._cluster.put(target, feed.revision, batch)
                self._cluster.request("POST", f"/{target}/_refresh")
                self._cluster.put(target, feed.revision, {documents.shelf_name(shelf): "{}"})
            return self._view(target, shelf, feed.revision)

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
        name = documents.shelf_name(shelf)
        self._unmark(target, shelf)
        self._cluster.request("POST", f"/{target}/_refresh")
        everything = {"query": {"terms": {"shelf": [name, f"{name}-gone"]}}}
        self._cluster.request(
            "POST", f"/{target}/_delete_by_query", everything, conflicts="proceed", refresh="true"
        )

    def _described(self, part: str) -> Json:
        """That part of the physical index behind the alias, by its name. Empty if there is none."""
        found = self._cluster.request("GET", f"/{self._alias}/{part}", absent_is_fine=True)
        return {} if "error" in found else found

    def _aliased(self) -> dict[str, list[str]]:
        """The physical index behind the alias, if there is one, with all of its aliases."""
        return {name: list(entry["aliases"]) for name, entry in self._described("_alias").items()}

    def _target(self) -> str:
        if not (found := self._aliased()):
            # Indexers that start together choose the same name, so only one of them creates it.
            with suppress(AlreadyExistsError):
                self._create(f"{self._alias}-0", [self._alias])
            found = self._aliased()
        own = [
            alias for aliases in found.values() for alias in aliases if alias.startswith(f"{self._alias}-as-")
        ]
        if len(own) != 1:
            raise SheafError(
                Reason.UNAVAILABLE, f"the OpenSearch alias {self._alias} was changed; run `sheaf reindex`"
            )
        if own[0] != self._known:
            # Another indexer may have created it this moment, and be waiting for its shards.
            with suppress(SheafError):
                path = f"/_cluster/health/{own[0]}"
                self._cluster.request("GET", path, wait_for_no_initializing_shards="true", timeout="5s")
        self._known = own[0]
        return own[0]

    def _switch_to(self, name: str) -> None:
        """The old index loses all its aliases before it is deleted, so a call that fails on it can tell why."""
        removals = [
            {"remove": {"index": old, "alias": alias, "must_exist": True}}
            for old, aliases in self._aliased().items()
            for alias in aliases
        ]
        addition = {"add": {"index": name, "alias": self._alias}}
        with suppress(IndexDamagedError):
            self._cluster.request("POST", "/_aliases", {"actions": [*removals, addition]})
        if name not in self._aliased():
            raise SheafError(Reason.SUPERSEDED, "another reindex replaced the index at the same moment")

    def _delete_retired(self) -> None:
        """Also those of a reindex that was stopped before it got this far."""
        for name, entry in self._cluster.request("GET", f"/{self._alias}-*/_alias").items():
            if not entry["aliases"]:
                self._cluster.request("DELETE", f"/{name}", absent_is_fine=True)

    def _shape(self) -> tuple[int, int]:
        """The shards and replicas of a new index."""
        found = self._described("_settings")
        old = next(iter(found.values()))["settings"]["index"] if found else {}
        shards, replicas = self._settings.shards, self._settings.replicas
        return (
            int(old.get("number_of_shards", 1)) if shards is None else shards,
            int(old.get("number_of_replicas", 1)) if replicas is None else replicas,
        )

    def _create(self, name: str, aliases: list[str]) -> str:
        own = f"{self._alias}-as-{secrets.token_hex(4)}"
        definition: dict[str, object] = documents.index_definition(*self._shape()) | {
            "aliases": {alias: {} for alias in (own, *aliases)}
        }
        self._cluster.request("PUT", f"/{name}", definition)
        return own


def _batches(shelf: ShelfKey, feed: Feed, since: int) -> Iterator[dict[str, str]]:
    changed, stubs = feed.changes(since)
    present = (
        (stub.id, documents.document(shelf, stub, entry))
        for stub, entry in zip(stubs, feed.entries(stubs), strict=True)
    )
    gone = ((id, documents.tombstone(shelf)) for id in set(changed) - {stub.id for stub in stubs})
    batch: dict[str, str] = {}
    chars = 0
    for id, source in chain(present, gone):
        batch[documents.entry_id(shelf, id)] = source
        chars += len(source)
        if chars >= _BULK_CHARS or len(batch) >= _BULK_DOCUMENTS:
            yield batch
            batch, chars = {}, 0
    if batch:
        yield batch
