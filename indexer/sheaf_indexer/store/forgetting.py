"""Deletes events, sessions, facts and users, each with all that was drawn from it. The collection must be locked."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.contract.events import no_event
from sheaf_indexer.store import (
    change_log,
    erasures,
    facts,
    large_events,
    sessions,
    summary_trees,
    tombstones,
    user_terms,
    vectors,
)
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import OF_SESSION, Session
from sheaf_indexer.store.sql.protocol import Transaction, run_in

_FOR_TOMBSTONES = f"SELECT sequence, event_id, fingerprint FROM events WHERE {OF_SESSION}"


def forget_events(
    transaction: Transaction, collection: Collection, session: Session, sequences: Sequence[int]
) -> v1.ForgetEventsResponse:
    """Each event's row stays, and its payload keeps its sequence, role and time."""
    state = session.state
    for sequence in sequences:
        if not 0 < sequence <= state.last_sequence:
            raise no_event(sequence, state.last_sequence)
    rows = sessions.rows_by_sequences(transaction, session, set(sequences))
    events = sessions.events(transaction, collection.id, [row.id for row in rows])
    chosen = {row.sequence for row in rows}
    sql = f"{_FOR_TOMBSTONES} AND sequence IN (...)"
    tombstones.add(transaction, session, run_in(transaction, sql, *session.key, among=chosen))
    sql = f"DELETE FROM tool_calls WHERE {OF_SESSION} AND sequence IN (...)"
    list(run_in(transaction, sql, *session.key, among=chosen))
    citing = facts.delete_citing(transaction, session, chosen)
    apart = [id for id, event in events.items() if event.truncated]
    state.stored_bytes -= sum(large_events.size(transaction, collection.id, id) for id in apart)
    _erase(transaction, collection, session.owner, [*events, *citing])
    for row in rows:
        time = events[row.id].create_time
        left = v1.Event(
            sequence=row.sequence, role=row.role, create_time=time, forgotten=True
        ).SerializeToString()
        transaction.run("INSERT INTO payloads VALUES (?, ?, ?)", collection.id, row.id, left)
        transaction.run(
            "UPDATE events SET lane = ?, head = sequence, wake_id = ?, event_id = NULL, fingerprint = NULL, tokens = 0,"
            f" size = ?, cues = 0, speaker = 0 WHERE {OF_SESSION} AND sequence = ?",
            *(sessions.FORGOTTEN, b"", len(left), *session.key, row.sequence),
        )
        state.stored_bytes += len(left) - row.size
        # A row has only the lowest count, so the other tokenizers' totals stay a little high.
        for tokenizer in state.tokens:
            state.tokens[tokenizer] -= row.tokens
    state.forgotten += len(rows)
    if state.newest_turn in chosen:
        openers = sessions.turn_opener(transaction, session, state.last_sequence)
        state.newest_turn = openers[0].sequence if openers else 0
    summary_trees.forget(transaction, session, chosen)
    sessions.save(transaction, session)
    return v1.ForgetEventsResponse(forgotten_events=len(rows), deleted_facts=len(citing))


def delete_session(transaction: Transaction, collection: Collection, session: Session) -> None:
    ids = facts.delete_citing(transaction, session) + _delete_rows(transaction, session)
    _erase(transaction, collection, session.owner, ids)


def delete_fact(transaction: Transaction, collection: Collection, owner: bytes, key: str) -> bool:
    ids = facts.delete(transaction, collection.id, owner, key)
    _erase(transaction, collection, owner, ids)
    return bool(ids)


def forget_user(transaction: Transaction, collection: Collection, user_id: str) -> v1.ForgetUserResponse:
    owned = sessions.after(transaction, collection.id, user_id, "")
    ids = facts.delete(transaction, collection.id, user_id.encode())
    reply = v1.ForgetUserResponse(deleted_sessions=len(owned), deleted_facts=len(ids))
    for session in owned:
        tombstones.add(transaction, session, transaction.run(_FOR_TOMBSTONES, *session.key))
        ids += _delete_rows(transaction, session)
    _erase(transaction, collection, user_id.encode(), ids)
    return reply


def _delete_rows(transaction: Transaction, session: Session) -> list[int]:
    """Returns its events' ids."""
    ids = sessions.event_ids(transaction, *session.key)
    for table in ("events", "tool_calls"):
        transaction.run(f"DELETE FROM {table} WHERE {OF_SESSION}", *session.key)
    summary_trees.delete(transaction, session)
    tombstones.outlive(transaction, session)
    transaction.run("DELETE FROM sessions WHERE collection = ? AND id = ?", *session.key)
    # Its name is text too, even if it had no events.
    erasures.request(transaction, session.collection, [EntryKind.EVENTS])
    return ids


def _erase(transaction: Transaction, collection: Collection, owner: bytes | None, ids: list[int]) -> None:
    """Removes the text of events or facts, with their terms and vectors."""
    if not ids:
        return
    sql = "DELETE FROM payloads WHERE collection = ? AND id IN (...)"
    list(run_in(transaction, sql, collection.id, among=ids))
    large_events.delete(transaction, collection.id, ids)
    if owner:
        user_terms.remove(transaction, collection.id, owner, ids)
    vectors.remove(transaction, collection.id, EntryKind.EVENTS, ids)
    change_log.commit(transaction, collection, EntryKind.EVENTS, ids)
    erasures.request(transaction, collection.id, [EntryKind.EVENTS])
