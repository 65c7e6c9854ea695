"""Appends to, changes and deletes sessions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sheaf.internal import v1 as internal
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.ingest.erasure import erase_now
from sheaf_indexer.store import collections, sessions
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Transaction


def append_events(engine: Engine, request: internal.AppendRequest) -> internal.AppendResponse:
    """The index is left to the refresher or the next read, so that one segment serves many appends."""
    with engine.database.write() as transaction:
        collection = collections.lock(transaction, request.collection)
        session, sequences = sessions.append(transaction, collection, request.session_id, request.events)
    engine.track(Namespace(collection.id, EntryKind.EVENTS))
    revision = collection.revision(EntryKind.EVENTS)
    return internal.AppendResponse(revision=revision, sequences=sequences, session=session.state)


def put_summary_tree(engine: Engine, request: internal.PutSummaryTreeRequest) -> None:
    with _locked(engine, request.collection, request.session_id) as (transaction, _, session):
        if session.state.identity == request.identity:
            sessions.put_summary_tree(transaction, session, request.method, request.summary_tree)


def update_settings(engine: Engine, request: internal.UpdateLogRequest) -> internal.SessionState:
    with _locked(engine, request.collection, request.session_id) as (transaction, _, session):
        session.state.settings.MergeFrom(request.settings)
        sessions.save(transaction, session)
    return session.state


def delete_session(engine: Engine, name: str, session_id: str) -> None:
    with _locked(engine, name, session_id) as (transaction, collection, session):
        sessions.delete(transaction, collection, session)
    erase_now(engine, [Namespace(collection.id, EntryKind.EVENTS)])


@contextmanager
def _locked(engine: Engine, name: str, session_id: str) -> Iterator[tuple[Transaction, Collection, Session]]:
    with engine.database.write() as transaction:
        sessions.check_exists(transaction, name, session_id)
        collection = collections.lock(transaction, name, create=False)
        yield transaction, collection, sessions.get(transaction, collection.id, session_id)
