"""Sessions, their append-only logs and their derived summary trees."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sheaf import v1
from sheaf.contract.arguments import DEFAULT_COLLECTION, collection_name
from sheaf.contract.events import LANES, Lane
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal.v1 import CountedEvent, ScanLogRequest, SessionState, SummaryTree
from sheaf_indexer.store import change_log, collections, erasures, vectors
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sql.protocol import Transaction, run_in

_OF_SESSION = "collection = ? AND session = ?"
_END = 2**62
_ROWS_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class Session:
    collection: int
    id: int
    name: str
    state: SessionState

    @property
    def key(self) -> tuple[int, int]:
        return self.collection, self.id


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


def check_exists(transaction: Transaction, collection: str, name: str) -> None:
    """To someone who never chose a collection, it is the session that is missing."""
    if collection_name(collection) == DEFAULT_COLLECTION and not collections.find(transaction, collection):
        raise not_found(name)


def after(transaction: Transaction, collection: int, name: str, limit: int) -> list[Session]:
    sql = "SELECT id, name, state FROM sessions WHERE collection = ? AND name > ? ORDER BY name LIMIT ?"
    rows = transaction.run(sql, collection, name.encode(), limit)
    return [Session(collection, id, key.decode(), SessionState.FromString(state)) for id, key, state in rows]


def count(transaction: Transaction, collection: int) -> int:
    return int(transaction.run("SELECT COUNT(*) FROM sessions WHERE collection = ?", collection)[0][0])


def names(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, str]:
    sql = "SELECT id, name FROM sessions WHERE collection = ? AND id IN (...)"
    return {id: name.decode() for id, name in run_in(transaction, sql, collection, among=ids)}


def save(transaction: Transaction, session: Session) -> None:
    transaction.run(
        "INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT (collection, id) DO UPDATE SET state = excluded.state",
        *(*session.key, session.name.encode(), session.state.SerializeToString()),
    )


def append(
    transaction: Transaction, collection: Collection, name: str, events: Sequence[CountedEvent]
) -> tuple[Session, list[int]]:
    """The collection must be locked, which is what makes sequences gapless."""
    session = find(transaction, collection.id, name)
    if session is None:
        state = SessionState(identity=collections.new_id())
        session = Session(collection.id, collection.next_revision(EntryKind.EVENTS), name, state)
    state, now = session.state, time.time_ns() // 1000
    sql = f"SELECT event_id, sequence, fingerprint FROM events WHERE {_OF_SESSION} AND event_id IN (...)"
    given_ids = {counted.event.event_id.encode() for counted in events if counted.event.event_id}
    known = {row[0]: row[1:] for row in run_in(transaction, sql, *session.key, among=given_ids)}
    sql = f"SELECT call_id, sequence FROM tool_calls WHERE {_OF_SESSION} AND call_id IN (...)"
    answered = {counted.event.tool_call_id.encode() for counted in events if counted.event.tool_call_id}
    calls: dict[bytes, int] = dict(run_in(transaction, sql, *session.key, among=answered))
    rows, payloads, sequences = [], [], []
    for counted in events:
        event, fingerprint = counted.event, _fingerprint(counted.event)
        if event_id := event.event_id.encode() or None:
            sequence, first_fingerprint = known.setdefault(event_id, (state.last_sequence + 1, fingerprint))
            if first_fingerprint != fingerprint:
                problem = (
                    f"event_id {quoted(event.event_id)} is that of event {sequence}, which has other content"
                )
                raise SheafError(Reason.EVENT_CONFLICT, f"{problem}; nothing was appended. Use a new id")
            if sequence <= state.last_sequence:
                sequences.append(sequence)
                continue
        event.sequence = state.last_sequence = state.last_sequence + 1
        if not event.HasField("create_time"):
            event.create_time.FromMicroseconds(now)
        if event.role == "user":
            state.turns, state.newest_turn = state.turns + 1, event.sequence
        parent = (
            calls.get(event.tool_call_id.encode(), event.sequence) if event.role == "tool" else event.sequence
        )
        calls |= {call.id.encode(): event.sequence for call in event.tool_calls}
        payload, id = event.SerializeToString(), collection.next_revision(EntryKind.EVENTS)
        state.stored_bytes += len(payload)
        for tokenizer, tokens in counted.tokens.items():
            state.tokens[tokenizer] += tokens
        described = (int(LANES[event.role]), event.role, event.wake_id.encode(), event_id, fingerprint)
        rows.append(
            (*session.key, event.sequence, id, parent, *described, min(counted.tokens.values()), len(payload))
        )
        payloads.append((collection.id, id, payload))
        sequences.append(event.sequence)
    state.update_time = now if rows or not state.update_time else state.update_time
    transaction.run_many("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    transaction.run_many("INSERT INTO payloads VALUES (?, ?, ?)", payloads)
    transaction.run_many(
        "INSERT INTO tool_calls VALUES (?, ?, ?, ?)"
        " ON CONFLICT (collection, session, call_id) DO UPDATE SET sequence = excluded.sequence",
        [(*session.key, *call) for call in calls.items()],
    )
    save(transaction, session)
    change_log.commit(transaction, collection, EntryKind.EVENTS, [id for _, id, _ in payloads])
    return session, sequences


def _fingerprint(event: v1.Event) -> bytes:
    """Leaves out the time, which a caller may stamp anew on each retry."""
    fields = [event.role, event.name, event.content, event.tool_call_id, event.wake_id, event.raw_json]
    calls = [(call.id, call.name, call.arguments) for call in event.tool_calls]
    return hashlib.sha256(json.dumps([fields, calls, sorted(event.metadata.items())]).encode()).digest()[:16]


def delete(transaction: Transaction, collection: Collection, session: Session) -> None:
    ids = event_ids(transaction, *session.key)
    transaction.run_many(
        "DELETE FROM payloads WHERE collection = ? AND id = ?", [(collection.id, id) for id in ids]
    )
    vectors.remove(transaction, collection.id, EntryKind.EVENTS, ids)
    for table in ("events", "tool_calls", "digests"):
        transaction.run(f"DELETE FROM {table} WHERE {_OF_SESSION}", *session.key)
    transaction.run("DELETE FROM sessions WHERE collection = ? AND id = ?", *session.key)
    change_log.commit(transaction, collection, EntryKind.EVENTS, ids)
    erasures.request(transaction, collection.id, [EntryKind.EVENTS])


def event_ids(transaction: Transaction, collection: int, session: int, before: int = _END) -> list[int]:
    sql = f"SELECT id FROM events WHERE {_OF_SESSION} AND sequence < ?"
    return [id for (id,) in transaction.run(sql, collection, session, before)]


def scan(transaction: Transaction, session: Session, request: ScanLogRequest) -> tuple[list[EventRow], int]:
    """The first of the events that a request selects, and how many it selects."""
    before = min(request.before or _END, session.state.last_sequence + 1)
    sql = f" WHERE {_OF_SESSION} AND sequence > ? AND sequence < ?"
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
    sql = f"{_SELECT_ROWS} WHERE {_OF_SESSION} AND lane = ? AND sequence < ? ORDER BY sequence DESC LIMIT ?"
    before = _END
    while True:
        rows = [
            EventRow(*row) for row in transaction.run(sql, *session.key, int(lane), before, _ROWS_AT_ONCE)
        ]
        yield from rows
        if len(rows) < _ROWS_AT_ONCE:
            return
        before = rows[-1].sequence


def oldest(transaction: Transaction, session: Session, lane: Lane) -> list[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {_OF_SESSION} AND lane = ? ORDER BY sequence LIMIT 1"
    return [EventRow(*row) for row in transaction.run(sql, *session.key, int(lane))]


def rows_by_sequences(transaction: Transaction, session: Session, sequences: Iterable[int]) -> list[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {_OF_SESSION} AND sequence IN (...)"
    return [EventRow(*row) for row in run_in(transaction, sql, *session.key, among=sequences)]


def rows_by_parents(transaction: Transaction, session: Session, parents: Iterable[int]) -> list[EventRow]:
    sql = f"{_SELECT_ROWS} WHERE {_OF_SESSION} AND head IN (...)"
    return [EventRow(*row) for row in run_in(transaction, sql, *session.key, among=parents)]


def rows_by_ids(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, EventRow]:
    sql = f"{_SELECT_ROWS} WHERE collection = ? AND id IN (...)"
    return {row[0]: EventRow(*row) for row in run_in(transaction, sql, collection, among=ids)}


def events(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, v1.Event]:
    sql = "SELECT id, payload FROM payloads WHERE collection = ? AND id IN (...)"
    return {
        id: v1.Event.FromString(payload) for id, payload in run_in(transaction, sql, collection, among=ids)
    }


def summary_tree(transaction: Transaction, session: Session, method: int) -> SummaryTree:
    rows = transaction.run(
        f"SELECT digest FROM digests WHERE {_OF_SESSION} AND method = ?", *session.key, method
    )
    return SummaryTree.FromString(rows[0][0] if rows else b"")


def fullest_summary_tree(transaction: Transaction, session: Session) -> tuple[int, SummaryTree]:
    """The method and the summary tree that cover the most events."""
    sql = f"SELECT method, digest FROM digests WHERE {_OF_SESSION} ORDER BY covered DESC, method LIMIT 1"
    method, data = next(iter(transaction.run(sql, *session.key)), (0, b""))
    return method, SummaryTree.FromString(data)


def put_summary_tree(
    transaction: Transaction, session: Session, method: int, summary_tree: SummaryTree
) -> None:
    transaction.run(
        "INSERT INTO digests VALUES (?, ?, ?, ?, ?) ON CONFLICT (collection, session, method) DO UPDATE"
        " SET covered = excluded.covered, digest = excluded.digest WHERE digests.covered < excluded.covered",
        *(*session.key, method, summary_tree.parts[-1].last_sequence, summary_tree.SerializeToString()),
    )
