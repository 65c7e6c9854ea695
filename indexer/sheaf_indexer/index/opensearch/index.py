"""One OpenSearch index for a whole store, behind an alias. Any indexer may advance any namespace of it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress

from sheaf.cancellation import blocked
from sheaf.errors import Reason, SheafError
from sheaf_indexer.index.opensearch import OpenSearchSettings, cleanup, mapping
from sheaf_indexer.index.opensearch.aliases import Aliases
from sheaf_indexer.index.opensearch.searcher import Counts, OpenSearchSearcher
from sheaf_indexer.index.opensearch.transport import Action, Transport
from sheaf_indexer.index.protocol import (
    ChangeFeed,
    Entry,
    EntryKey,
    IndexDamagedError,
    ListNamespaces,
    Namespace,
    OpenFeed,
    retry_if_damaged,
    skipping_deleted,
)

_log = logging.getLogger(__name__)
_LOCKS = 64


class OpenSearchIndex:
    def __init__(self, settings: OpenSearchSettings, store: str, open_feed: OpenFeed) -> None:
        self._open_feed = open_feed
        self._transport, self._counts = Transport(settings), Counts()
        self._aliases = Aliases(self._transport, settings, store)
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def current(self, namespace: Namespace, revision: int) -> OpenSearchSearcher | None:
        """Asks every time, since another indexer may have advanced, replaced or lost the index."""
        if target := self._aliases.last_live:
            with suppress(IndexDamagedError), self._transport.noticing_replacement(target):
                if (reached := self._reached(target, namespace)) >= max(revision, 1):
                    return self._searcher(target, namespace, reached)
        return None

    def catch_up(self, namespace: Namespace) -> OpenSearchSearcher:
        with ExitStack() as held:
            # The lock's holder needs a slot after each of its requests, so those who queue give theirs up.
            with blocked():
                held.enter_context(self._locks[hash(namespace) % _LOCKS])
            return retry_if_damaged(lambda: self._advance(self._aliases.live(), namespace))

    @staticmethod
    def prebuild(entries: Sequence[Entry]) -> None:
        """Its documents need their ids, which only the commit gives."""

    def expecting(self, prebuilt: None) -> AbstractContextManager[None]:
        return nullcontext()

    def expunge(self, namespace: Namespace) -> None:
        """Also prunes old tombstones. The terms leave the disk when OpenSearch next merges."""

        def sweep() -> None:
            target = self._aliases.live()
            with self._transport.noticing_replacement(target):
                # Parts first: it is a tombstone that shows those of a deleted entry to be old.
                cleanup.drop_old_parts(self._transport, target, namespace)
                cleanup.prune_tombstones(self._transport, target, namespace)

        self.catch_up(namespace)
        retry_if_damaged(sweep)

    def rebuild(self, stored: ListNamespaces) -> None:
        """Searches use the old index until the new one is whole."""
        filled: set[Namespace] = set()
        with self._aliases.building() as target:
            self._mirror(target, stored, filled)
            # The first pass is long. What changed during it must not be left to the calls after the switch.
            self._mirror(target, stored, filled)
        try:
            # What was deleted just before the switch has left only the old index.
            retry_if_damaged(lambda: self._mirror(self._aliases.live(), stored, filled))
        finally:
            self._aliases.delete_retired()

    def check(self) -> None:
        self._aliases.live()
        health = self._transport.request("GET", f"/_cluster/health/{self._aliases.alias}", timeout="1s")
        if health["status"] == "red":
            raise SheafError(Reason.UNAVAILABLE, "a shard of the OpenSearch index has no copy")

    def discard(self, namespace: Namespace) -> None:
        """A namespace that is still in the store is left to be overwritten, since searches may be reading it."""
        forget = self._unmark if self._is_stored(namespace) else self._clear
        target = self._aliases.live()
        with suppress(IndexDamagedError), self._transport.noticing_replacement(target):
            forget(target, namespace)

    def close(self) -> None:
        self._transport.close()

    def _is_stored(self, namespace: Namespace) -> bool:
        with skipping_deleted(), self._open_feed(namespace):
            return True
        return False

    def _mirror(self, target: str, stored: ListNamespaces, filled: set[Namespace]) -> None:
        """Advances every stored namespace, notes it in `filled`, and clears those of `filled` that have gone."""
        for namespace in stored():
            filled.add(namespace)
            with skipping_deleted():
                self._advance(target, namespace)
        with self._transport.noticing_replacement(target):
            for namespace in filled.difference(stored()):
                self._clear(target, namespace)

    def _advance(self, target: str, namespace: Namespace) -> OpenSearchSearcher:
        with ExitStack() as held:
            held.enter_context(self._transport.noticing_replacement(target))
            # Read before the store is, so that no other indexer can have put it ahead of what the feed shows.
            reached = self._reached(target, namespace)
            feed = held.enter_context(self._open_feed(namespace))
            if not feed.had(reached):
                _log.warning(
                    "the index of %s is not of this store's history; rebuilding it",
                    mapping.namespace_name(namespace),
                )
                self._clear(target, namespace)
                reached = 0
            if reached < feed.revision:
                changed, entry_keys = feed.changes(reached)
                self._transport.bulk(target, self._writes(target, namespace, feed, changed, entry_keys))
                self._transport.request("POST", f"/{target}/_refresh")
                cleanup.drop_old_parts(self._transport, target, namespace, changed)
                self._transport.bulk(
                    target, [Action.put(mapping.namespace_name(namespace), feed.revision, b"{}")]
                )
            return self._searcher(target, namespace, feed.revision)

    def _writes(
        self,
        target: str,
        namespace: Namespace,
        feed: ChangeFeed,
        changed: list[int],
        entry_keys: list[EntryKey],
    ) -> Iterator[Action]:
        for entry_key, entry in zip(entry_keys, feed.entries(entry_keys), strict=True):
            for id, source in mapping.sources(namespace, entry_key, entry):
                yield Action.put(id, feed.revision, source)
        for gone in set(changed) - {entry_key.id for entry_key in entry_keys}:
            yield Action.put(mapping.entry_id(namespace, gone), feed.revision, mapping.tombstone(namespace))

    def _searcher(self, target: str, namespace: Namespace, revision: int) -> OpenSearchSearcher:
        return OpenSearchSearcher(self._transport, target, namespace, revision, self._counts)

    def _reached(self, target: str, namespace: Namespace) -> int:
        marker = self._transport.request(
            "GET", f"/{target}/_doc/{mapping.namespace_name(namespace)}", absent_is_fine=True
        )
        return int(marker.get("_version", 0))

    def _unmark(self, target: str, namespace: Namespace) -> None:
        self._transport.request(
            "DELETE", f"/{target}/_doc/{mapping.namespace_name(namespace)}", absent_is_fine=True
        )

    def _clear(self, target: str, namespace: Namespace) -> None:
        self._unmark(target, namespace)
        cleanup.clear(self._transport, target, namespace)
