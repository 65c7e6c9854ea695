"""Appends to, changes and deletes sessions, and erases their events."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import starmap

from sheaf import v1
from sheaf.contract.events import effective_settings
from sheaf.internal import v1 as internal
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.local.user_index import terms_of
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.ingest.erasure import erase_now
from sheaf_indexer.store import appending, collections, forgetting, sessions, summary_trees, user_terms
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Transaction


def append_events(engine: Engine, request: internal.AppendRequest) -> internal.AppendResponse:
    """The shared index is left to the refresher or the next read, so that one segment serves many appends."""
    with engine.database.write() as transaction:
        collection = collections.lock(transaction, request.collection)
        session, sequences, added = appending.append(transaction, collection, request)
        if session.owner:
            user_terms.add(transaction, collection.id, session.owner, starmap(terms_of, added.items()))
    if not session.owner:
        engine.track(Namespace(collection.id, EntryKind.EVENTS))
    revision = collection.revision(EntryKind.EVENTS)
    return internal.AppendResponse(revision=revision, sequences=sequences, session=session.state)


def put_summary_tree(engine: Engine, request: internal.PutSummaryTreeRequest) -> None:
    with _locked(engine, request.collection, request.session_id) as (transaction, _, session):
        if (session.state.identity, session.state.forgotten) == (request.identity, request.forgotten):
            key = summary_trees.key_of(request.method, request.tree_tokens)
            summary_trees.put(transaction, session, key, request.summary_tree)


def update_settings(engine: Engine, request: internal.UpdateLogRequest) -> internal.SessionState:
    with _locked(engine, request.collection, request.session_id) as (transaction, _, session):
        state, before = session.state, effective_settings(session.state.settings)
        state.settings.MergeFrom(request.settings)
        now = effective_settings(state.settings)
        # Its trees lack the points to fill a larger summary. The next view makes them anew, since it does not fit.
        is_long = now.enable_summarization and min(state.tokens.values(), default=0) > now.max_tokens
        if is_long and now.max_summary_tokens > before.max_summary_tokens:
            summary_trees.delete(transaction, session)
        sessions.save(transaction, session)
    return state


def delete_session(engine: Engine, name: str, session_id: str) -> None:
    with _locked(engine, name, session_id) as (transaction, collection, session):
        forgetting.delete_session(transaction, collection, session)
    erase_now(engine, [Namespace(collection.id, EntryKind.EVENTS)])


def forget_events(engine: Engine, request: internal.EraseEventsRequest) -> v1.ForgetEventsResponse:
    with _locked(engine, request.collection, request.session_id) as (transaction, collection, session):
        reply = forgetting.forget_events(transaction, collection, session, request.sequences)
    erase_now(engine, [Namespace(collection.id, EntryKind.EVENTS)])
    return reply


@contextmanager
def _locked(engine: Engine, name: str, session_id: str) -> Iterator[tuple[Transaction, Collection, Session]]:
    with engine.database.write() as transaction:
        if not (collection := collections.lock_if_used(transaction, name)):
            raise sessions.not_found(session_id)
        yield transaction, collection, sessions.get(transaction, collection.id, session_id)
