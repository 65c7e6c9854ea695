"""Knows a forgotten event when it is sent again. It keeps only hashes, which take the event's id to check."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in


def _hashed(session: Session, *parts: bytes) -> bytes:
    return hashlib.sha256(repr((session.name.encode(), *parts)).encode()).digest()[:16]


def _fingerprints(session: Session, event_id: bytes, fingerprint: bytes) -> tuple[bytes, bytes]:
    """Without the owner, whom a retry need not name, and with them."""
    return _hashed(session, event_id, fingerprint), _hashed(
        session, event_id, fingerprint, session.owner or b""
    )


def add(transaction: Transaction, session: Session, events: Iterable[Row]) -> None:
    """Each of `events` is a sequence, an event's id or None, and a fingerprint."""
    transaction.run_many(
        "INSERT INTO tombstones VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (collection, name, owned_fingerprint)"
        " DO UPDATE SET session = excluded.session, sequence = excluded.sequence",
        [
            (
                session.collection,
                _hashed(session, id),
                *_fingerprints(session, id, fingerprint),
                session.id,
                sequence,
            )
            for sequence, id, fingerprint in events
            if id
        ],
    )


def outlive(transaction: Transaction, session: Session) -> None:
    """For a session that is being deleted."""
    sql = "UPDATE tombstones SET session = 0, sequence = 0 WHERE collection = ? AND session = ?"
    transaction.run(sql, *session.key)


class Tombstones:
    def __init__(self, transaction: Transaction, session: Session, event_ids: Iterable[bytes]) -> None:
        self._session = session
        names = {_hashed(session, id): id for id in event_ids}
        sql = "SELECT name, sequence, fingerprint, owned_fingerprint FROM tombstones"
        sql += " WHERE collection = ? AND name IN (...)"
        self._found: dict[bytes, list[Row]] = defaultdict(list)
        for row in run_in(transaction, sql, session.collection, among=names):
            self._found[names[row[0]]].append(row[1:])

    def find(self, event_id: bytes, fingerprint: bytes) -> tuple[int, bytes] | None:
        """The sequence that has this id, and `fingerprint` if it is the same event.

        Once its session has gone, an id is free for other content, and for another user.
        """
        for sequence, stored, stored_with_owner in sorted(self._found.get(event_id, ()), reverse=True):
            plain, with_owner = _fingerprints(self._session, event_id, fingerprint)
            if sequence:
                return sequence, fingerprint * (plain == stored)
            if with_owner == stored_with_owner or (plain == stored and not self._session.owner):
                return 0, fingerprint
        return None
