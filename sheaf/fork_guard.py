"""Makes `os.fork` wait for a moment when no thread is inside Sheaf.

A child has only the thread that forked. A lock that another thread held would stay locked for ever, and
SQLite would believe that it still had its parent's locks on a file.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from importlib import import_module
from weakref import WeakKeyDictionary

from sheaf.errors import Reason, SheafError

# Long enough for an index to be rebuilt, since a slow fork is better than a child that cannot work.
_LONGEST_WAIT_SECONDS = 60.0
# New work waits no longer for a fork, since the work in hand may be waiting for it.
_COURTESY_SECONDS = 1.0
_is_inside = ContextVar("is_inside", default=False)


class _Guard:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = self._forks_waiting = 0
        self._forked_midway = False
        self.before_fork: WeakKeyDictionary[object, Callable[..., None]] = WeakKeyDictionary()

    @contextmanager
    def postponed(self) -> Iterator[None]:
        if self._forked_midway:
            raise SheafError(
                Reason.STORE_UNUSABLE,
                "this process was forked in the middle of a long call to Sheaf; "
                "fork between calls, or use multiprocessing's spawn",
            )
        with self._changed:
            if self._forks_waiting and not _is_inside.get():
                self._changed.wait_for(lambda: not self._forks_waiting, _COURTESY_SECONDS)
            self._inside += 1
        was_inside = _is_inside.get()
        _is_inside.set(True)
        try:
            yield
        finally:
            _is_inside.set(was_inside)
            with self._changed:
                self._inside -= 1
                if self._forks_waiting and not self._inside:
                    self._changed.notify_all()

    def prepare(self) -> None:
        self._changed.acquire()
        self._forks_waiting += 1
        if self._changed.wait_for(lambda: not self._inside, _LONGEST_WAIT_SECONDS):
            for owner, release in list(self.before_fork.items()):
                release(owner)

    def resume_parent(self) -> None:
        self._forks_waiting -= 1
        self._changed.notify_all()
        self._changed.release()

    def start_child(self) -> None:
        self._forked_midway |= self._inside > 0
        self._changed, self._inside, self._forks_waiting = threading.Condition(), 0, 0


def onward_context() -> Context:
    """An empty context for work that another thread does for this one."""
    context = Context()
    context.run(_is_inside.set, _is_inside.get())
    return context


_guard = _Guard()
# These take locks before a fork which Sheaf's threads need in order to finish. The last hook registered runs first.
for _module in ("logging", "concurrent.futures.thread", "filelock"):
    import_module(_module)
os.register_at_fork(
    before=_guard.prepare, after_in_parent=_guard.resume_parent, after_in_child=_guard.start_child
)
postponed = _guard.postponed
# For each owner, what lets go of the things that a child may not inherit.
before_fork = _guard.before_fork
