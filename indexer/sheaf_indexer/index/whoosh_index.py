"""The index as Whoosh folders, one for each shelf. Whichever process holds a shelf's lock advances it."""

from __future__ import annotations

import logging
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from filelock import FileLock

from sheaf.errors import Reason, SheafError
from sheaf_indexer.index import manifest, merging, segment
from sheaf_indexer.index.protocol import (
    Entry,
    Feed,
    IndexDamagedError,
    ListShelves,
    OpenFeed,
    ShelfKey,
    Stub,
    skipping_deleted,
)
from sheaf_indexer.index.segment import Draft, Offer, Segment
from sheaf_indexer.index.snapshot import Part, Snapshot

_log = logging.getLogger(__name__)
_OPEN_SHELVES = 256
_EXPUNGE_ATTEMPTS = 10


class WhooshIndex:
    def __init__(self, folder: Path, open_feed: OpenFeed) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._open_feed = folder, open_feed
        self._lock = threading.Lock()
        self._shelves: LRUCache[ShelfKey, _ShelfIndex] = LRUCache(_OPEN_SHELVES)
        self._offers: dict[object, Offer] = {}
        self._merger = ThreadPoolExecutor(1, thread_name_prefix="merge")

    def current(self, shelf: ShelfKey, revision: int) -> Snapshot | None:
        snapshot = self._shelf(shelf).snapshot
        return snapshot if snapshot and snapshot.revision >= revision and not snapshot.damaged else None

    def catch_up(self, shelf: ShelfKey) -> Snapshot:
        index = self._shelf(shelf)
        with index.locked(), self._open_feed(shelf) as feed:
            snapshot = index.advance(feed, list(self._offers.values()))
            if not index.merge_queued and merging.due(snapshot.parts):
                index.merge_queued = True
                self._merger.submit(index.merge)
        return snapshot

    @staticmethod
    def draft(entries: Sequence[Entry]) -> list[Offer]:
        return list(segment.drafts(entries))

    @contextmanager
    def expecting(self, drafted: list[Offer]) -> Iterator[None]:
        offers = {object(): offer for offer in drafted}
        self._offers.update(offers)
        try:
            yield
        finally:
            for key in offers:
                del self._offers[key]

    def expunge(self, shelf: ShelfKey) -> None:
        index = self._shelf(shelf)
        if index.exists():
            self.catch_up(shelf)
            self._merger.submit(index.expunge).result()

    def rebuild(self, stored: ListShelves) -> None:
        for shelf in stored():
            self.discard(shelf)
            with skipping_deleted():
                self.catch_up(shelf)

    def check(self) -> None:
        """Whatever has become of its files, it can be rebuilt."""

    def discard(self, shelf: ShelfKey) -> None:
        self._shelf(shelf).discard()

    def close(self) -> None:
        self._merger.shutdown()

    def _shelf(self, shelf: ShelfKey) -> _ShelfIndex:
        with self._lock:
            if (index := self._shelves.get(shelf)) is None:
                index = self._shelves[shelf] = _ShelfIndex(
                    self._folder / f"{shelf.collection:012x}-{shelf.shelf}"
                )
            return index


class _ShelfIndex:
    def __init__(self, folder: Path) -> None:
        self.snapshot: Snapshot | None = None
        self.merge_queued = False
        self._folder = folder
        self._stamp = b""
        self._threads = threading.Lock()
        self._processes = FileLock(f"{folder}.lock", thread_local=False, poll_interval=0.005)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._threads, self._processes:
            yield

    def advance(self, feed: Feed, offers: list[Offer]) -> Snapshot:
        snapshot = self._latest()
        if not feed.had(snapshot.revision):
            _log.warning(
                "the index %s is far behind, or of another history; rebuilding it", self._folder.name
            )
            snapshot = Snapshot([], 0)
        if snapshot.revision == feed.revision:
            self.snapshot = snapshot
            return snapshot
        changed, stubs = feed.changes(snapshot.revision)
        parts = []
        for old, live in snapshot.parts:
            if (still := live & ~np.isin(old.ids, changed)).any():
                parts.append(Part(old, still))
        waiting = {stub.fingerprint: stub for stub in stubs}
        for fingerprints, draft in offers:
            if all(fingerprint in waiting for fingerprint in fingerprints):
                parts.append(
                    self._new_part(draft, [waiting.pop(fingerprint) for fingerprint in fingerprints])
                )
        for fingerprints, draft in segment.drafts(feed.entries(list(waiting.values()))):
            parts.append(self._new_part(draft, [waiting[fingerprint] for fingerprint in fingerprints]))
        return self._publish(Snapshot(parts, feed.revision))

    def exists(self) -> bool:
        with self.locked():  # waits for a build that is under way
            return self._folder.exists()

    def merge(self) -> None:
        try:
            while self.snapshot and (parts := merging.due(self.snapshot.parts)):
                self._merge(parts)
        except IndexDamagedError:
            if self.snapshot:
                self.snapshot.damaged = True
        except Exception:
            _log.exception("merging the index %s failed", self._folder.name)
        finally:
            self.merge_queued = False

    def expunge(self) -> None:
        """Rewrites each segment that has deleted entries, and removes every file that is not in use."""
        try:
            # Another process may rewrite the same segment first, and need not have known of every deletion.
            for _ in range(_EXPUNGE_ATTEMPTS):
                parts = [part for part in self.snapshot.parts if not part.live.all()] if self.snapshot else []
                if all(self._merge([part]) for part in parts):
                    break
            else:
                raise SheafError(Reason.UNAVAILABLE, "other processes keep merging the same segments")
            with self.locked():
                if self.snapshot is not None:
                    self._save(self._latest())
        except (IndexDamagedError, OSError):
            # Damaged, or the disk has no room for the rewrite. Either way the store can fill it again.
            self.discard()

    def discard(self) -> None:
        with self.locked():
            self.snapshot, self._stamp = None, b""
            shutil.rmtree(self._folder, ignore_errors=True)

    def _merge(self, parts: Sequence[Part]) -> bool:
        """Builds outside the lock, so neither reads nor writes wait for it. False if it came too late."""
        draft = segment.merged_draft([(part.segment.as_draft(), part.live) for part in parts])
        result = Segment.of(draft, [stub for part in parts for stub in part.segment.stubs(part.live)])
        with self.locked():
            if self.snapshot is None:
                return False
            self.snapshot = now = self._latest()
            if (swapped := merging.swapped(now.parts, parts, result)) is not None:
                self._publish(Snapshot(swapped, now.revision))
        return swapped is not None

    def _latest(self) -> Snapshot:
        """What another process has published, if that is newer. Empty if nothing can be trusted."""
        held = self.snapshot if self.snapshot and not self.snapshot.damaged else None
        stamp = manifest.stamp(self._folder)
        if stamp and (held is None or stamp != self._stamp):
            try:
                known = {part.segment.name: part.segment for part in held.parts} if held else {}
                loaded = manifest.load(self._folder, known)
                self._stamp = stamp
                if held is None or loaded.revision >= held.revision:
                    return loaded
            except IndexDamagedError as error:
                _log.warning("rebuilding the index %s: %s", self._folder.name, error)
        return held or Snapshot([], 0)

    def _new_part(self, draft: Draft, stubs: list[Stub]) -> Part:
        new = Segment.of(draft, stubs)
        # Saving now keeps a rebuild's memory to one segment. If it fails, `_publish` tries again and says so.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            new.save(self._folder)
        return Part(new, np.ones(len(stubs), np.bool_))

    def _save(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        manifest.save(self._folder, snapshot)
        self._stamp = manifest.stamp(self._folder)

    def _publish(self, snapshot: Snapshot) -> Snapshot:
        try:
            self._save(snapshot)
        except OSError as error:
            _log.warning(
                "cannot save the index %s (%s); it is held in memory", self._folder.name, error.strerror
            )
        return snapshot
