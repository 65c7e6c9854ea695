"""The index as Whoosh folders, one for each namespace. Whichever process holds a namespace's lock advances it."""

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
from sheaf_indexer.index.local import manifest, merge_policy, segment
from sheaf_indexer.index.local.searcher import LocalSearcher, Part
from sheaf_indexer.index.local.segment import PendingBatch, PendingSegment, Segment
from sheaf_indexer.index.protocol import (
    ChangeFeed,
    Entry,
    EntryKey,
    IndexDamagedError,
    ListNamespaces,
    Namespace,
    OpenFeed,
    skipping_deleted,
)

_log = logging.getLogger(__name__)
_OPEN_NAMESPACES = 256
_EXPUNGE_ATTEMPTS = 10


class LocalIndex:
    def __init__(self, folder: Path, open_feed: OpenFeed) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._open_feed = folder, open_feed
        self._lock = threading.Lock()
        self._namespaces: LRUCache[Namespace, _NamespaceIndex] = LRUCache(_OPEN_NAMESPACES)
        self._batches: dict[object, PendingBatch] = {}
        self._merger = ThreadPoolExecutor(1, thread_name_prefix="merge")

    def current(self, namespace: Namespace, revision: int) -> LocalSearcher | None:
        searcher = self._namespace(namespace).searcher
        return searcher if searcher and searcher.revision >= revision and not searcher.damaged else None

    def catch_up(self, namespace: Namespace) -> LocalSearcher:
        index = self._namespace(namespace)
        with index.locked(), self._open_feed(namespace) as feed:
            searcher = index.advance(feed, list(self._batches.values()))
            if not index.merge_queued and merge_policy.due(searcher.parts):
                index.merge_queued = True
                with suppress(RuntimeError):  # the program is exiting, and the next one will merge
                    self._merger.submit(index.merge)
        return searcher

    @staticmethod
    def prebuild(entries: Sequence[Entry]) -> list[PendingBatch]:
        return list(segment.build_pending(entries))

    @contextmanager
    def expecting(self, prebuilt: list[PendingBatch]) -> Iterator[None]:
        batches = {object(): batch for batch in prebuilt}
        self._batches.update(batches)
        try:
            yield
        finally:
            for key in batches:
                del self._batches[key]

    def expunge(self, namespace: Namespace) -> None:
        index = self._namespace(namespace)
        if index.exists():
            self.catch_up(namespace)
            try:
                expunged = self._merger.submit(index.expunge)
            except RuntimeError:
                # The program is exiting, so the pool takes no work. Deleted text must still leave the disk.
                index.expunge()
            else:
                expunged.result()

    def rebuild(self, stored: ListNamespaces) -> None:
        for namespace in stored():
            self.discard(namespace)
            with skipping_deleted():
                self.catch_up(namespace)

    def check(self) -> None:
        """Whatever has become of its files, it can be rebuilt."""

    def discard(self, namespace: Namespace) -> None:
        self._namespace(namespace).discard()

    def close(self) -> None:
        self._merger.shutdown()

    def _namespace(self, namespace: Namespace) -> _NamespaceIndex:
        with self._lock:
            if (index := self._namespaces.get(namespace)) is None:
                index = self._namespaces[namespace] = _NamespaceIndex(
                    self._folder / f"{namespace.collection:012x}-{namespace.kind}"
                )
            return index


class _NamespaceIndex:
    def __init__(self, folder: Path) -> None:
        self.searcher: LocalSearcher | None = None
        self.merge_queued = False
        self._folder = folder
        self._stamp = b""
        self._threads = threading.Lock()
        self._processes = FileLock(f"{folder}.lock", thread_local=False, poll_interval=0.005)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._threads, self._processes:
            yield

    def advance(self, feed: ChangeFeed, batches: list[PendingBatch]) -> LocalSearcher:
        searcher = self._latest()
        if not feed.had(searcher.revision):
            _log.warning(
                "the index %s is far behind, or of another history; rebuilding it", self._folder.name
            )
            searcher = LocalSearcher([], 0)
        if searcher.revision == feed.revision:
            self.searcher = searcher
            return searcher
        changed, entry_keys = feed.changes(searcher.revision)
        parts = []
        for old, live in searcher.parts:
            if (still := live & ~np.isin(old.ids, changed)).any():
                parts.append(Part(old, still))
        waiting = {entry_key.fingerprint: entry_key for entry_key in entry_keys}
        for fingerprints, pending in batches:
            if all(fingerprint in waiting for fingerprint in fingerprints):
                parts.append(
                    self._new_part(pending, [waiting.pop(fingerprint) for fingerprint in fingerprints])
                )
        for fingerprints, pending in segment.build_pending(feed.entries(list(waiting.values()))):
            parts.append(self._new_part(pending, [waiting[fingerprint] for fingerprint in fingerprints]))
        return self._publish(LocalSearcher(parts, feed.revision))

    def exists(self) -> bool:
        with self.locked():  # waits for a build that is under way
            return self._folder.exists()

    def merge(self) -> None:
        try:
            while self.searcher and (parts := merge_policy.due(self.searcher.parts)):
                self._merge(parts)
        except IndexDamagedError:
            if self.searcher:
                self.searcher.damaged = True
        except Exception:
            _log.exception("merging the index %s failed", self._folder.name)
        finally:
            self.merge_queued = False

    def expunge(self) -> None:
        """Rewrites each segment that has deleted entries, and removes every file that is not in use."""
        try:
            # Another process may rewrite the same segment first, and need not have known of every deletion.
            for _ in range(_EXPUNGE_ATTEMPTS):
                parts = [part for part in self.searcher.parts if not part.live.all()] if self.searcher else []
                if all(self._merge([part]) for part in parts):
                    break
            else:
                raise SheafError(Reason.UNAVAILABLE, "other processes keep merging the same segments")
            with self.locked():
                if self.searcher is not None:
                    self._save(self._latest())
        except (IndexDamagedError, OSError):
            # Damaged, or the disk has no room for the rewrite. Either way the store can fill it again.
            self.discard()

    def discard(self) -> None:
        with self.locked():
            self.searcher, self._stamp = None, b""
            shutil.rmtree(self._folder, ignore_errors=True)

    def _merge(self, parts: Sequence[Part]) -> bool:
        """Builds outside the lock, so neither reads nor writes wait for it. False if it came too late."""
        pending = segment.merged_pending([(part.segment.as_pending(), part.live) for part in parts])
        result = Segment.of(
            pending, [entry_key for part in parts for entry_key in part.segment.entry_keys(part.live)]
        )
        with self.locked():
            if self.searcher is None:
                return False
            self.searcher = now = self._latest()
            if (swapped := merge_policy.swapped(now.parts, parts, result)) is not None:
                self._publish(LocalSearcher(swapped, now.revision))
        return swapped is not None

    def _latest(self) -> LocalSearcher:
        """What another process has published, if that is newer. Empty if nothing can be trusted."""
        held = self.searcher if self.searcher and not self.searcher.damaged else None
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
        return held or LocalSearcher([], 0)

    def _new_part(self, pending: PendingSegment, entry_keys: list[EntryKey]) -> Part:
        new = Segment.of(pending, entry_keys)
        # Saving now keeps a rebuild's memory to one segment. If it fails, `_publish` tries again and says so.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            new.save(self._folder)
        return Part(new, np.ones(len(entry_keys), np.bool_))

    def _save(self, searcher: LocalSearcher) -> None:
        self.searcher = searcher
        manifest.save(self._folder, searcher)
        self._stamp = manifest.stamp(self._folder)

    def _publish(self, searcher: LocalSearcher) -> LocalSearcher:
        try:
            self._save(searcher)
        except OSError as error:
            _log.warning(
                "cannot save the index %s (%s); it is held in memory", self._folder.name, error.strerror
            )
        return searcher
