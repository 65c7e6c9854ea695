"""Syncs a folder whenever it changes."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator

import watchfiles

from sheaf.errors import SheafError
from sheaf_app.folder.gitignore import IGNORE_FILES
from sheaf_app.folder.scanner import spelled
from sheaf_app.folder.sync import Mirror, Progress, Report

_QUIET_MS, _LONGEST_BURST_MS, _IDLE_MS = 50, 400, 250
# Events can be lost, as when the folder is replaced or the kernel's queue overflows.
_IDLE_ROUNDS_BETWEEN_SCANS = 120


def watch(mirror: Mirror, stop: threading.Event, progress: Progress) -> Iterator[Report | SheafError]:
    """Yields the first sync and each later one. A sync that fails is yielded too, and tried again."""
    root = mirror.scanner.root

    def matters(_change: watchfiles.Change, location: str) -> bool:
        *folders, name = spelled(os.path.relpath(location, root)).split(os.sep)  # noqa: PTH206
        # A deleted path may have been a folder, so every path is matched as a folder.
        names = folders if name in (".", *IGNORE_FILES) else [*folders, name]
        hidden = mirror.scanner.choice.hides("/".join(names) + "/")
        return not hidden and not location.startswith(mirror.scanner.data_dir + os.sep)

    yield mirror.sync(progress)
    failure = None
    while not stop.is_set():
        try:
            identity = root.stat().st_ino
            events = watchfiles.watch(
                root,
                watch_filter=matters,
                step=_QUIET_MS,
                debounce=_LONGEST_BURST_MS,
                rust_timeout=_IDLE_MS,
                yield_on_timeout=True,
                stop_event=stop,
                ignore_permission_denied=True,
            )
            for number, changes in enumerate(events):
                # The first round finds what changed before the watch was set up.
                if number % _IDLE_ROUNDS_BETWEEN_SCANS == 0:
                    yield mirror.sync()
                elif changes:
                    yield mirror.sync_saved({location for _, location in changes})
                failure = None
                if root.stat().st_ino != identity:
                    break
        except (SheafError, OSError, RuntimeError) as error:
            problem = (
                error if isinstance(error, SheafError) else SheafError("UNREADABLE", f"cannot watch: {error}")
            )
            if str(problem) != failure:
                failure = str(problem)
                yield problem
            stop.wait(1)
