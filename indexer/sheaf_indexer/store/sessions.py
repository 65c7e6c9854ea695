"""Sessions, and the ways to read their logs."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sheaf import v1
from sheaf.contract.events import Lane
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal.v1 import ScanLogRequest, SessionState
from sheaf.text.statements import cues_of
from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in

OF_SESSION = "collection = ? AND session = ?"
_END = 2**62
_FIRST_PAGE, _LARGEST_PAGE = 64, 512
# The lane of a forgotten event, which only a scan returns.
FORGOTTEN = -1


@dataclass(frozen=True, slots=True)
class Session:
    collection: int
    id: int
    name: str
    state: SessionState

    @property
    def key(self) -> tuple[int, int]:
        return self.collection, self.id

    @property
    def owner(self) -> bytes | None:
        return self.state.user_id.encode() or None


class EventRow(NamedTuple):
    """An event without its content."""

    id: int
    session: int
    sequence: int
    # For a tool's result, the sequence of its call. Otherwise its own.
    parent: int
    role: str
    tokens: int
    size: int


_SELECT_ROWS = "SELECT id, session, sequence, head, role, tokens, size FROM events"
# A row of a `Timeline`.
_SELECT_TIMELINE = (
    "SELECT id, session, sequence, time, tokens, cues, speaker, lane,"
    " CASE role WHEN 'user' THEN 1 WHEN 'assistant' THEN 2 ELSE 0 END FROM events"
)
# The sum keeps the database from using the index on the lane.
_KEPT = "lane + 0 >= 0"


def find(transaction: Transaction, collection: int, name: str) -> Session | None:
    rows = transaction.run(
        "SELECT id, state FROM sessions WHERE collection = ? AND name = ?", collection, name.encode()
    )
    return Session(collection, rows[0][0], name, SessionState.FromString(rows[0][1])) if rows else None


def not_found(name: str) -> SheafError:
    return SheafError(
        Reason.SESSION_NOT_FOUND, f"there is no session {quoted(name)}; append an event to create it"
    )


def get(transaction: Transaction, collection: int, name: str) -> Session:
    if session := find(transaction, collection, name):
        return session
    raise not_found(name)


def collection_of(transaction: Transaction, collection: str, name: str) -> Collection:
    """To someone who never chose a collection, it is the session that is missing."""
    if found := collections.get_if_used(transaction, collection):
        return found
    raise not_found(name)


def after(
    transaction: Transaction, collection: int, user_id: str, name: str, limit: int = _END
) -> list[Session]:
    """In order of name. Without a user, everyone's."""
    sql = f"SELECT id, name, state FROM {_of_user(user_id)} AND name > ? ORDER BY name LIMIT ?"
    rows = transaction.run(sql, collection, *filter(None, [user_id.encode()]), name.encode(), limit)
    return [Session(collection, id, key.decode(), SessionState.FromString(state)) for id, key, state in rows]


def count(transaction: Transaction, collection: int, user_id: str) -> int:
    sql = f"SELECT COUNT(*) FROM {_of_user(user_id)}"
    return int(transaction.run(sql, collection, *filter(None, [user_id.encode()]))[0][0])


def _of_user(user_id: str) -> str:
    return "sessions WHERE collection = ?" + " AND owner = ?" * bool(user_id)


def names(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, str]:
    sql = "SELECT id, name FROM sessions WHERE collection = ? AND id IN (...)"
    return {id: name.decode() for id, name in run_in(transaction, sql, collection, among=ids)}


def save(transaction: Transaction, session: Session) -> None:
    transaction.run(
        "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (collection, id) DO UPDATE SET state = excluded.state, owner = excluded.owner",
        *(*session.key, session.name.encode(), session.state.SerializeToString(), session.owner),
    )


def traits(event: v1.Event) -> tuple[int, int, int]:
    """Its time and, of a user's message, its cues and a byte that tells most speakers apart."""
    said = (
        (int(cues_of(event.content)), zlib.crc32(event.name.encode()) & 0xFF)
        if event.role == "user"
        else (0, 0)
    )
    return event.create_time.ToMicroseconds(), *said


def event_ids(transaction: Transaction, collection: int, session: int) -> list[int]:
    return [id for (id,) in transaction.run(f"SELECT id FROM events WHERE {OF_SESSION}", collection, session)]


def forgotten_sequences(transaction: Transaction, session: Session, limit: int) -> list[int]:
    sql = f"SELECT sequence FROM events WHERE {OF_SESSION} AND lane = ? ORDER BY sequence DESC LIMIT ?"
    return [sequence for (sequence,) in transaction.run(sql, *session.key, FORGOTTEN, limit)]


def timeline_of_session(transaction: Transaction, session: Session, after_sequence: int) -> list[Row]:
    sql = f"{_SELECT_TIMELINE} WHERE {OF_SESSION} AND sequence > ? AND {_KEPT} ORDER BY sequence"
    return transaction.run(sql, *session.key, after_sequence)


def timeline_of_user(transaction: Transaction, collection: int, owner: bytes, after_id: int) -> list[Row]:
    sql = f"{_SELECT_TIMELINE} WHERE collection = ? AND owner = ? AND id > ? AND {_KEPT} ORDER BY id"
    return transaction.run(sql, collection, owner, after_id)


def timeline_by_ids(transaction: Transaction, collection: int, ids: Iterable[int]) -> list[Row]:
    sql = f"{_SELECT_TIMELINE} WHERE collection = ? AND {_KEPT} AND id IN (...)"
    return sorted(run_in(transaction, sql, collection, among=ids))


def unowned_by_ids(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, int]:
    """The time of each that belongs in the collection's shared index."""
    sql = f"SELECT id, time FROM events WHERE collection = ? AND owner IS NULL AND {_KEPT} AND id IN (...)"
    return dict(run_in(transaction, sql, collection, among=ids))


def owners(transaction: Transaction, collection: int, ids: Sequence[int]) -> dict[int, bytes | None]:
    """Of the events and the facts that exist."""
    return {
        id: owner
        for table in ("events", "facts")
        for id, owner in run_in(
            transaction,
            f"SELECT id, owner FROM {table} WHERE collection = ? AND id IN (...)",
            collection,
            among=ids,
        )
    }


def scan(transaction: Transaction, session: Session, request: ScanLogRequest) -> tuple[list[EventRow], int]:
    """The first of the events that a request selects, and how many it selects."""
    before = min(request.before or _END, session.state.last_sequence + 1)
    sql = f" WHERE {OF_SESSION} AND sequence > ? AND sequence < ?"
    values: list[object] = [*session.key, request.after, before]
    if request.roles:
        sql += f" AND role IN ({','.join('?' * len(request.roles))})"
        values += request.roles
    if request.wake_id:
        sql += " AND wake_id = ?"
        values.append(request.wake_id.encode())
    order = f" ORDER BY sequence {'DESC' if request.backwards else 'ASC'} LIMIT ?"
    rows = transaction.run(_SELECT_ROWS + sql + order, *values, request.limit)
    total = max(before - request.after - 1, 0)
    if request.roles or request.wake_id:
        total = transaction.run("SELECT COUNT(*) FROM events" + sql, *values)[0][0]
    return [EventRow(*row) for row in rows], total


def newest_first(transaction: Transaction, session: Session, lane: Lane) -> Iterator[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {OF_SESSION} AND lane = ? AND sequence < ? ORDER BY sequence DESC LIMIT ?"
    before, size = _END, _FIRST_PAGE
    while True:
        rows = list(map(EventRow._make, transaction.run(sql, *session.key, int(lane), before, size)))
        yield from rows
        if len(rows) < size:
            return
        before, size = rows[-1].sequence, min(2 * size, _LARGEST_PAGE)


def turn_opener(transaction: Transaction, session: Session, sequence: int) -> list[EventRow]:
    """The user's message that began the turn of an event."""
    sql = f"{_SELECT_ROWS} WHERE {OF_SESSION} AND lane = ? AND sequence <= ? AND role = 'user'"
    rows = transaction.run(
        f"{sql} ORDER BY sequence DESC LIMIT 1", *session.key, int(Lane.CONVERSATION), sequence
    )
    return [EventRow(*row) for row in rows]


def oldest(transaction: Transaction, session: Session, lane: Lane) -> list[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {OF_SESSION} AND lane = ? ORDER BY sequence LIMIT 1"
    return [EventRow(*row) for row in transaction.run(sql, *session.key, int(lane))]


def rows_by_sequences(transaction: Transaction, session: Session, sequences: Iterable[int]) -> list[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {OF_SESSION} AND {_KEPT} AND sequence IN (...)"
    return [EventRow(*row) for row in run_in(transaction, sql, *session.key, among=sequences)]


def rows_by_parents(
    transaction: Transaction, collection: int, session: int, parents: Iterable[int]
) -> list[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {OF_SESSION} AND {_KEPT} AND head IN (...)"
    return [EventRow(*row) for row in run_in(transaction, sql, collection, session, among=parents)]


def rows_by_ids(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, EventRow]:
    sql = f"{_SELECT_ROWS} WHERE collection = ? AND {_KEPT} AND id IN (...)"
    return {row[0]: EventRow(*row) for row in run_in(transaction, sql, collection, among=ids)}


def events(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, v1.Event]:
    sql = "SELECT id, payload FROM payloads WHERE collection = ? AND id IN (...)"
    return {
        id: v1.Event.FromString(payload) for id, payload in run_in(transaction, sql, collection, among=ids)
    }
