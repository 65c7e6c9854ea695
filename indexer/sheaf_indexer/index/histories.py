"""Keeps in memory what recall needs of the users, and of the sessions without one, that were lately asked about.

A history is loaded from the store when it is first needed, and then only extended. Any deletion among a collection's
events ends all of its histories, so none outlives the text that it was made from.

A session without an owner is in the collection's shared index, which has to be written and read anew after every turn.
So it gets an index of its own too, with the same scores. A server builds that of a long one in the background.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from cachetools import FIFOCache, LRUCache

from sheaf.text import analyzer
from sheaf_indexer.index.local.user_index import UserIndex, terms_of
from sheaf_indexer.index.protocol import skipping_deleted
from sheaf_indexer.index.vector.user_vectors import UserVectors
from sheaf_indexer.model.timeline import Timeline
from sheaf_indexer.store import change_log, collections, erasures, sessions, user_terms
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Database, Transaction

_HELD_BYTES = 192 << 20
# For its objects, and for each event of a user's the arrays of a search and a vector.
_BYTES_EACH, _BYTES_AN_EVENT = 8 << 10, 1 << 10
# What a view may analyse to make an index, which takes as long as three views, and to keep one complete.
_TOKENS_A_STEP, _TOKENS_A_TURN = 16_000, 128_000
_MOST_BEHIND = 64
# A longer session's index would push out many others.
_MOST_EVENTS, _MOST_TOKENS = 30_000, 3_000_000


class UserIndexes(NamedTuple):
    words: UserIndex
    vectors: UserVectors


class History(NamedTuple):
    timeline: Timeline
    # None for a session without an owner, which is in the collection's shared indexes.
    own: UserIndexes | None = None
    # For such a session, an index of its first events, or of all.
    leading: UserIndex | None = None

    @property
    def words(self) -> UserIndex | None:
        """None if only the shared index has all of the events."""
        if self.own:
            return self.own.words
        return None if self.is_behind else self.leading

    @property
    def is_behind(self) -> bool:
        return self.leading is not None and len(self.leading.live) < len(self.timeline)


class _Held(NamedTuple):
    history: History
    # The collection's revision when it last grew, and the time of the collection's last erasure.
    revision: int
    erased: int


class Histories:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: LRUCache[tuple[int, bytes | int], _Held] = LRUCache(_HELD_BYTES, _size)
        # Each a collection's id and a session's name.
        self._behind: FIFOCache[tuple[int, str], None] = FIFOCache(_MOST_BEHIND)

    def of_session(self, transaction: Transaction, collection: Collection, session: Session) -> History:
        """All that the session may recall from."""
        if session.owner:
            return self.of_user(transaction, collection, session.owner)
        history = self._of_unowned(transaction, collection, session, builds=False)
        if history.is_behind:
            with self._lock:
                self._behind[collection.id, session.name] = None
        return history

    def build(self, database: Database, seconds: float) -> None:
        """For about so long, adds to the indexes that were too far behind for a view to complete."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            with self._lock:
                if not self._behind:
                    return
                (id, name), _ = self._behind.popitem()
            with skipping_deleted(), database.read() as transaction:
                collection, session = collections.by_id(transaction, id), sessions.find(transaction, id, name)
                if not session or session.owner:
                    continue
                if self._of_unowned(transaction, collection, session, builds=True).is_behind:
                    with self._lock:
                        self._behind[id, name] = None

    def of_user(self, transaction: Transaction, collection: Collection, owner: bytes) -> History:
        scope = (transaction, collection.id)

        def extended(old: History | None, revision: int) -> History:
            timeline, own, _ = old or History(Timeline())
            words, vectors = own or (UserIndex(), UserVectors(owner))
            # An entry's id is a revision, so the newer entries are those with a higher id.
            if rows := user_terms.after(*scope, owner, revision):
                stale = sessions.events(*scope, [row.id for row in rows if row.analyzer != analyzer.VERSION])
                words = words.extended(
                    [terms_of(row.id, stale[row.id]) if row.id in stale else row for row in rows]
                )
                timeline = timeline.extended(sessions.timeline_of_user(*scope, owner, revision))
            return History(timeline, UserIndexes(words, vectors))

        return self._current(transaction, collection, owner, extended)

    def drop(self, collection: int) -> None:
        with self._lock:
            for key in [key for key in self._held if key[0] == collection]:
                del self._held[key]

    def _of_unowned(
        self, transaction: Transaction, collection: Collection, session: Session, *, builds: bool
    ) -> History:
        def extended(old: History | None, _revision: int) -> History:
            timeline, _, words = old or History(Timeline())
            last = int(timeline.sequences[-1]) if len(timeline) else 0
            if last < session.state.last_sequence:
                timeline = timeline.extended(sessions.timeline_of_session(transaction, session, last))
            if len(timeline) > _MOST_EVENTS or timeline.tokens.sum() > _MOST_TOKENS:
                return History(timeline)
            words, allowed = words or UserIndex(), _TOKENS_A_TURN if old and old.words else _TOKENS_A_STEP
            ids, tokens = timeline.ids[len(words.live) :], timeline.tokens[len(words.live) :]
            step = int(tokens.cumsum().searchsorted(allowed, "right"))
            if step == len(ids) or builds:
                events = sessions.events(transaction, collection.id, ids[: step or 1].tolist())
                words = words.extended([terms_of(id, events[id]) for id in sorted(events)])
            return History(timeline, None, words)

        return self._current(transaction, collection, session.id, extended)

    def _current(
        self,
        transaction: Transaction,
        collection: Collection,
        whose: bytes | int,
        extended: Callable[[History | None, int], History],
    ) -> History:
        key, revision = (collection.id, whose), collection.revisions[EntryKind.EVENTS]
        with self._lock:
            held = self._held.get(key)
        if held and held.revision == revision and not held.history.is_behind:
            return held.history
        erased = erasures.last_time(transaction, collection.id, EntryKind.EVENTS)
        if (
            held
            and held.erased == erased
            and change_log.has(transaction, collection, EntryKind.EVENTS, held.revision)
        ):
            history = extended(held.history, held.revision)
            # It keeps its older revision, which a call with an older snapshot can use too.
            if history == held.history:
                return history
        else:
            history = extended(None, 0)
        with self._lock:
            self._held[key] = _Held(history, revision, erased)
        return history


def _size(held: _Held) -> int:
    timeline, own, leading = held.history
    words = own.words if own else leading
    indexes = words.size + _BYTES_AN_EVENT * len(words.live) if words else 0
    return min(_BYTES_EACH + 2 * timeline.size + indexes, _HELD_BYTES)
