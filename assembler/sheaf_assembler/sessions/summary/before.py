"""The points of a summary that must not change: that of the events before a stable view's history.

The summary tree changes with every turn, and may lag behind the log. These points depend on the log alone. They come
from a bounded part of it: its opening, the events just before the history, and the user's messages before those.
"""

from __future__ import annotations

import threading
from typing import Any

from cachetools import LRUCache

from sheaf import v1
from sheaf.cancellation import with_checkpoints
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel
from sheaf_assembler.sessions.summary.tree import node_of

_OPENING_EVENTS, _LATEST_EVENTS, _USERS_MESSAGES = 8, 160, 120
_HELD_POINTS = 100_000


class PointsBefore:
    def __init__(self, indexer: Channel) -> None:
        self._indexer, self._lock = indexer, threading.Lock()
        self._held: LRUCache[tuple[Any, ...], list[internal.Point]] = LRUCache(
            _HELD_POINTS, lambda points: len(points) + 1
        )

    def of(
        self, ask: internal.GatherSessionRequest, state: internal.SessionState, method: int, first: v1.Event
    ) -> list[internal.Point]:
        """Of the events before `first`, whose time tells a session from what it became after a restore."""
        key = (
            ask.collection,
            state.identity,
            state.forgotten,
            method,
            first.sequence,
            first.create_time.nanos,
        )
        with self._lock:
            points = self._held.get(key)
        if points is None:
            # A few sentences of a log or of a file say nothing of what was asked and found.
            events = [
                event for event in self._sample(ask, first.sequence) if event.content and event.role != "tool"
            ]
            points = [point for event in with_checkpoints(events) for point in node_of(event, method).points]
            with self._lock:
                self._held[key] = points
        return points

    def _sample(self, ask: internal.GatherSessionRequest, before: int) -> list[v1.Event]:
        events: list[v1.Event] = []
        for scan in (
            internal.ScanLogRequest(limit=_LATEST_EVENTS, backwards=True),
            internal.ScanLogRequest(limit=_USERS_MESSAGES, backwards=True, roles=["user"]),
            internal.ScanLogRequest(limit=_OPENING_EVENTS),
        ):
            if before > 1:
                scan.collection, scan.session_id, scan.before = ask.collection, ask.session_id, before
                events += self._indexer.call(scan, internal.ScanLogResponse).events
                before = min((event.sequence for event in events), default=0)
        return sorted(events, key=lambda event: event.sequence)
