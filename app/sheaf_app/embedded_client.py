"""A client that runs the services in its own process, and keeps a folder in sync with them."""

from __future__ import annotations

import atexit
import os
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

from sheaf import Client, SheafError, fork_guard, v1
from sheaf.errors import Reason
from sheaf.rpc.channel import Channel
from sheaf_app.folder.note_copy import copy_note
from sheaf_app.folder.scanner import Scanner, existing_folder
from sheaf_app.folder.sync import Mirror, own_collection
from sheaf_app.runtime.services import Services
from sheaf_app.runtime.vector_wait import BRIEF_SECONDS, await_vectors
from sheaf_app.settings import Settings

# Vectors come after the words, and a model has to be loaded for them.
_VECTORS_WAIT_FACTOR = 3


class _ClosedError(Exception):
    pass


class EmbeddedClient(Client):
    def __init__(
        self,
        settings: Settings,
        folder: str | os.PathLike[str] | None,
        include: Sequence[str],
        exclude: Sequence[str],
        *,
        convert: bool = True,
    ) -> None:
        self._root = None if folder is None else existing_folder(folder)
        scanner = (
            Scanner(self._root, include, exclude, settings.data_path, convert=convert) if self._root else None
        )
        self._stop, self._synced = threading.Event(), threading.Event()
        self._watcher: threading.Thread | None = None
        self._progress, self._problem, self._first_asked = 0.0, "", 0.0
        self._notices: list[str] = []
        self._settings, self._has_folder = settings, scanner is not None
        self._opening, self._channels, self._timeout = threading.Lock(), {}, None
        self._services = ExitStack()
        self._running: Services | None = None
        self._has_had_vectors = False
        self.collection = settings.collection or (own_collection(self._root) if self._root else "")
        indexer = self._channel("indexer")
        self._mirror = Mirror(indexer, self.collection, scanner) if scanner else None
        _open_clients.add(self)

    def sync(self, *, watch: bool, wait: bool = True) -> None:
        if self._mirror and wait:
            self._notices = self._mirror.sync().notices
            for notice in self._notices:
                warnings.warn(notice, stacklevel=3)  # at the call of `sheaf_app.open`
        if wait and (notice := self._vectors_notice(BRIEF_SECONDS)):
            warnings.warn(notice, stacklevel=3)
        if self._mirror and watch:
            self._watcher = threading.Thread(
                target=self._follow, args=(self._mirror,), name="watch", daemon=True
            )
            self._watcher.start()
        if wait or not self._watcher:
            self._synced.set()

    def notice(self, wait_seconds: float) -> str:
        """Why results may not match the folder. Empty if they do.

        Waits for the first sync until `wait_seconds` after the first call, so a large folder delays only that one.
        """
        self._first_asked = self._first_asked or time.monotonic()
        if not self._synced.wait(self._first_asked + wait_seconds - time.monotonic()) and not self._problem:
            return f"Still indexing the folder ({self._progress:.0%}): results may be incomplete."
        if self._problem:
            return f"The folder is out of sync ({self._problem})."
        vectors = self._vectors_notice(
            self._first_asked + _VECTORS_WAIT_FACTOR * wait_seconds - time.monotonic()
        )
        return " ".join(filter(None, [*self._notices, vectors]))

    def _vectors_notice(self, wait_seconds: float) -> str:
        """Only until they have first been complete, since those of a later write follow within a moment."""
        if self._has_had_vectors or not self._running:
            return ""
        embedding = await_vectors(self._running, self.collection, wait_seconds)
        self._has_had_vectors = not embedding.pending
        share = embedding.done / max(embedding.done + embedding.pending, 1)
        return (
            f"Still embedding ({share:.0%}): the rest is found only by its words."
            if embedding.pending
            else ""
        )

    def close(self) -> None:
        _open_clients.discard(self)
        self._stop.set()
        if self._watcher:
            self._watcher.join()
        self._services.close()

    def _channel(self, role: str) -> Channel:
        if not self._channels:
            with self._opening, fork_guard.postponed():
                self._channels = self._channels or self._start()
        return self._channels[role]

    def _start(self) -> dict[str, Channel]:
        settings = self._settings
        with ExitStack() as started:
            services = started.enter_context(Services.lasting(settings, embedded=True))
            assembler = services.assembler
            has_indexer = not settings.assembler or settings.indexer or self._has_folder
            channels = {"assembler": assembler, "indexer": services.indexer if has_indexer else assembler}
            self._services, self._running = started.pop_all(), services
        return channels

    def _start_over(self) -> None:
        """Runs in a forked child. Its next call starts new services, and only the parent keeps watching."""
        _parents_services.append(self._services)
        self._services, self._running = ExitStack(), None
        self._opening, self._stop, self._channels, self._watcher = (
            threading.Lock(),
            threading.Event(),
            {},
            None,
        )

    def _follow(self, mirror: Mirror) -> None:
        from sheaf_app.folder.watcher import watch

        while not self._stop.is_set():
            try:
                for result in watch(mirror, self._stop, self._advance):
                    self._problem = result.reason if isinstance(result, SheafError) else ""
                    self._notices = [] if isinstance(result, SheafError) else result.notices
                    self._synced.set()
            # Once the program begins to exit, thread pools refuse work with a RuntimeError.
            except (SheafError, RuntimeError) as error:
                self._problem = error.reason if isinstance(error, SheafError) else Reason.UNAVAILABLE
                self._stop.wait(1)
            except _ClosedError:
                return

    def _advance(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _ClosedError
        self._progress = done / max(total, 1)

    def _delivered(self, batch: v1.CollectContextResponse) -> v1.CollectContextResponse:
        if self._root:
            copy_note(self._channel("assembler"), self.collection, self._root, batch.memory_write)
        return batch


def _close_open_clients() -> None:
    for client in list(_open_clients):
        client.close()


def _start_over_in_child() -> None:
    for client in _open_clients:
        client._start_over()


_open_clients: set[EmbeddedClient] = set()
# Referenced for ever, so that a child's garbage collector closes nothing that its parent is using.
_parents_services: list[ExitStack] = []
os.register_at_fork(after_in_child=_start_over_in_child)
# Python has stopped every thread pool by then, so nothing that closing waits for may need one.
atexit.register(_close_open_clients)
