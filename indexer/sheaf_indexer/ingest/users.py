"""Stores and erases facts, and erases users."""

from __future__ import annotations

from sheaf import v1
from sheaf.contract.events import no_event
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal import v1 as internal
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.local.user_index import terms_of
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.ingest.erasure import erase_now
from sheaf_indexer.store import collections, facts, forgetting, sessions, user_terms
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Transaction


def put_fact(engine: Engine, request: internal.SaveFactRequest) -> v1.PutFactResponse:
    owner, fact = request.user_id.encode(), request.fact
    with engine.database.write() as transaction:
        collection = collections.lock(transaction, request.collection)
        scope = (transaction, collection.id)
        source = _source(*scope, owner, fact) if fact.source_session_id else None
        before = facts.holding_key(*scope, owner, fact.key)
        for held in facts.by_ids(*scope, before).values():
            if without(held, "create_time") == fact:
                return v1.PutFactResponse(fact=held)
        id, text = facts.add(transaction, collection, owner, fact, source)
        user_terms.add(*scope, owner, [terms_of(id, text)])
        stored, *superseded = facts.by_ids(*scope, [id, *before]).values()
    return v1.PutFactResponse(fact=stored, superseded=next(iter(superseded), None))


def _source(transaction: Transaction, collection: int, owner: bytes, fact: v1.Fact) -> Session:
    session, sequence = sessions.get(transaction, collection, fact.source_session_id), fact.source_sequence
    if session.owner != owner:
        problem = f"the session {quoted(session.name)} is not this user's; cite one that is, or none"
        raise SheafError(Reason.OWNER_MISMATCH, problem)
    if not 0 <= sequence <= session.state.last_sequence:
        raise no_event(sequence, session.state.last_sequence)
    if sequence and not sessions.rows_by_sequences(transaction, session, [sequence]):
        raise SheafError(
            Reason.EVENT_NOT_FOUND, f"event {sequence} was forgotten, so no fact may be drawn from it"
        )
    return session


def delete_fact(engine: Engine, request: internal.EraseFactRequest) -> None:
    with engine.database.write() as transaction:
        collection = collections.lock_if_used(transaction, request.collection)
        if not (
            collection
            and forgetting.delete_fact(transaction, collection, request.user_id.encode(), request.key)
        ):
            problem = (
                f"the user has no fact with the key {quoted(request.key)}; list the facts to see their keys"
            )
            raise SheafError(Reason.FACT_NOT_FOUND, problem)
    erase_now(engine, [Namespace(collection.id, EntryKind.EVENTS)])


def forget_user(engine: Engine, request: internal.EraseUserRequest) -> v1.ForgetUserResponse:
    with engine.database.write() as transaction:
        if not (collection := collections.lock_if_used(transaction, request.collection)):
            return v1.ForgetUserResponse()
        reply = forgetting.forget_user(transaction, collection, request.user_id)
    erase_now(engine, [Namespace(collection.id, EntryKind.EVENTS)])
    return reply
