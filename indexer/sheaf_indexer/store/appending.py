"""Appends to a session's log, and gives the session its owner."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from sheaf import v1
from sheaf.contract.events import LANES
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal.v1 import AppendRequest, CountedEvent, SessionState
from sheaf_indexer.store import change_log, collections, erasures, large_events, sessions, tombstones, vectors
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import OF_SESSION, Session
from sheaf_indexer.store.sql.protocol import Transaction, run_in

# No UTF-8 has this byte, so no id starts with it.
_BY_NAME = b"\xff"


class Appended(NamedTuple):
    session: Session
    sequences: list[int]
    # By id, the events that the session's owner did not have before, or all new ones if it has none.
    added: dict[int, v1.Event]


def append(transaction: Transaction, collection: Collection, request: AppendRequest) -> Appended:
    """The collection must be locked, which is what makes sequences gapless."""
    found = sessions.find(transaction, collection.id, request.session_id)
    session = found or Session(
        collection.id,
        collection.next_revision(EntryKind.EVENTS),
        request.session_id,
        SessionState(identity=collections.new_id()),
    )
    added = _set_owner(transaction, session, request.user_id)
    sequences, fresh = _numbered(transaction, session, request.events)
    # A retry must not bring back even the name of a session that was forgotten.
    if found or fresh or not sequences:
        added |= _insert(transaction, collection, session, fresh)
        sessions.save(transaction, session)
    change_log.commit(transaction, collection, EntryKind.EVENTS, added)
    return Appended(session, sequences, added)


def _set_owner(transaction: Transaction, session: Session, user_id: str) -> dict[int, v1.Event]:
    """Returns the events that the session had without an owner. They leave the shared indexes."""
    if user_id in ("", session.state.user_id):
        return {}
    if session.owner:
        problem = f"the session {quoted(session.name)} belongs to another user; nothing was appended"
        raise SheafError(Reason.OWNER_MISMATCH, f"{problem}. Use another session_id")
    session.state.user_id = user_id
    if not session.state.last_sequence:
        return {}
    sql = f"UPDATE events SET owner = ? WHERE {OF_SESSION} RETURNING id"
    ids = sorted(id for (id,) in transaction.run(sql, session.owner, *session.key))
    vectors.remove(transaction, session.collection, EntryKind.EVENTS, ids)
    erasures.request(transaction, session.collection, [EntryKind.EVENTS])
    events = sessions.events(transaction, session.collection, ids)
    return {id: event for id, event in events.items() if not event.forgotten}


def _numbered(
    transaction: Transaction, session: Session, events: Sequence[CountedEvent]
) -> tuple[list[int], list[tuple[CountedEvent, bytes]]]:
    """Each event's sequence, and those that are new, with their fingerprints."""
    given_ids = {counted.event.event_id.encode() for counted in events if counted.event.event_id}
    sql = f"SELECT event_id, sequence, fingerprint FROM events WHERE {OF_SESSION} AND event_id IN (...)"
    known = {row[0]: row[1:] for row in run_in(transaction, sql, *session.key, among=given_ids)}
    forgotten = tombstones.Tombstones(transaction, session, given_ids - known.keys())
    sequences, fresh, last = [], [], session.state.last_sequence
    for counted in events:
        event, fingerprint = counted.event, _fingerprint(counted.event)
        sequence = last + 1
        if event_id := event.event_id.encode():
            first = forgotten.find(event_id, fingerprint) or (sequence, fingerprint)
            sequence, first_fingerprint = known.setdefault(event_id, first)
            if first_fingerprint != fingerprint:
                problem = (
                    f"event_id {quoted(event.event_id)} is that of event {sequence}, which has other content"
                )
                raise SheafError(Reason.EVENT_CONFLICT, f"{problem}; nothing was appended. Use a new id")
        if sequence > last:
            event.sequence = last = sequence
            fresh.append((counted, fingerprint))
        sequences.append(sequence)
    return sequences, fresh


def _insert(
    transaction: Transaction,
    collection: Collection,
    session: Session,
    fresh: list[tuple[CountedEvent, bytes]],
) -> dict[int, v1.Event]:
    state, now = session.state, time.time_ns() // 1000
    sql = f"SELECT call_id, sequence FROM tool_calls WHERE {OF_SESSION} AND call_id IN (...)"
    answered = {_call_key(counted.event) for counted, _ in fresh if counted.event.role == "tool"}
    calls: dict[bytes, int] = dict(run_in(transaction, sql, *session.key, among=answered))
    rows, payloads, added = [], [], {}
    for counted, fingerprint in fresh:
        event = counted.event
        state.last_sequence = sequence = event.sequence
        if not event.HasField("create_time"):
            event.create_time.FromMicroseconds(now)
        if event.role == "user":
            state.turns, state.newest_turn = state.turns + 1, sequence
        parent = calls.get(_call_key(event), sequence) if event.role == "tool" else sequence
        for call in event.tool_calls:
            calls[call.id.encode()] = calls[_BY_NAME + call.name.encode()] = sequence
        id = collection.next_revision(EntryKind.EVENTS)
        event = large_events.set_apart(transaction, collection.id, id, event)
        payload = event.SerializeToString()
        state.stored_bytes += len(payload) + (
            event.truncated and large_events.size(transaction, collection.id, id)
        )
        for tokenizer, tokens in counted.tokens.items():
            state.tokens[tokenizer] += tokens
        named = (int(LANES[event.role]), event.role, event.wake_id.encode(), event.event_id.encode() or None)
        sized = (fingerprint, min(counted.tokens.values()), len(payload))
        rows.append(
            (*session.key, sequence, id, parent, *named, *sized, session.owner, *sessions.traits(event))
        )
        payloads.append((collection.id, id, payload))
        added[id] = event
    state.update_time = now if rows or not state.update_time else state.update_time
    transaction.run_many("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    transaction.run_many("INSERT INTO payloads VALUES (?, ?, ?)", payloads)
    transaction.run_many(
        "INSERT INTO tool_calls VALUES (?, ?, ?, ?)"
        " ON CONFLICT (collection, session, call_id) DO UPDATE SET sequence = excluded.sequence",
        [(*session.key, *call) for call in calls.items()],
    )
    return added


def _call_key(result: v1.Event) -> bytes:
    """Gemini's results, and those of OpenAI's older function calls, name only their tool."""
    return result.tool_call_id.encode() or _BY_NAME + result.name.encode()


def _fingerprint(event: v1.Event) -> bytes:
    """Leaves out the time, which a caller may stamp anew on each retry, and what release 0.1 did not send."""
    fields = [event.role, event.name, event.content, event.tool_call_id, event.wake_id, event.raw_json]
    calls = [(call.id, call.name, call.arguments) for call in event.tool_calls]
    return hashlib.sha256(json.dumps([fields, calls, sorted(event.metadata.items())]).encode()).digest()[:16]
