"""Knows a forgotten event when it is sent again. It keeps only hashes, which take the event's id to check."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in


def _hashed(session: Session, event_id: bytes, fingerprint: bytes = b"") -> bytes:
    return hashlib.sha256(b"%s\0%s\0%s" % (session.name.encode(), event_id, fingerprint)).digest()[:16]


def add(transaction: Transaction, session: Session, events: Iterable[Row]) -> None:
    """Each of `events` is a sequence, an event's id or None, and a fingerprint."""
    transaction.run_many(
        "INSERT INTO tombstones VALUES (?, ?, ?, ?, ?)",
        [
            (
                session.collection,
                _hashed(session, id),
                _hashed(session, id, fingerprint),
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
        sql = "SELECT name, fingerprint, sequence FROM tombstones WHERE collection = ? AND name IN (...)"
        self._found: dict[bytes, dict[bytes, int]] = defaultdict(dict)
        for name, fingerprint, sequence in run_in(transaction, sql, session.collection, among=names):
            self._found[names[name]][fingerprint] = sequence

    def find(self, event_id: bytes, fingerprint: bytes) -> tuple[int, bytes] | None:
        """The sequence that has this id, and `fingerprint` if it is the same event. A new session may reuse an id."""
        if not (found := self._found.get(event_id)):
            return None
        if (sequence := found.get(_hashed(self._session, event_id, fingerprint))) is not None:
            return sequence, fingerprint
        return (sequence, b"") if (sequence := max(found.values())) else None
