"""Reads a session's log, and lists sessions."""

from __future__ import annotations

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.contract.arguments import DEFAULT_COLLECTION, collection_name
from sheaf.contract.events import last_summarised
from sheaf.internal import v1 as internal
from sheaf_indexer.store import collections, sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sql.protocol import Database

_SCANNED_BYTES = 2 << 20


def scan_log(database: Database, request: internal.ScanLogRequest) -> internal.ScanLogResponse:
    with database.read() as transaction:
        sessions.check_exists(transaction, request.collection, request.session_id)
        collection = collections.get(transaction, request.collection)
        session = sessions.get(transaction, collection.id, request.session_id)
        reply = internal.ScanLogResponse(
            revision=collection.revision(EntryKind.EVENTS), session=session.state
        )
        if request.tree_method:
            reply.summary_tree.CopyFrom(sessions.summary_tree(transaction, session, request.tree_method))
            request.after = last_summarised(reply.summary_tree)
        rows, reply.total = sessions.scan(transaction, session, request)
        ids = [row.id for row in first_batch(rows, lambda row: row.size, _SCANNED_BYTES)]
        events = sessions.events(transaction, collection.id, ids)
    reply.events.extend(events[id] for id in ids)
    return reply


def list_sessions(database: Database, request: internal.ScanSessionsRequest) -> v1.ListSessionsResponse:
    reply = v1.ListSessionsResponse(page=v1.Page(total=0))
    # Someone who never chose a collection has no sessions yet, which is no error.
    named = collection_name(request.collection) != DEFAULT_COLLECTION
    with database.read() as transaction:
        if collection := (collections.get if named else collections.find)(transaction, request.collection):
            reply.revision = collection.revision(EntryKind.EVENTS)
            reply.page.total = sessions.count(transaction, collection.id)
            for session in sessions.after(transaction, collection.id, request.after, request.limit):
                state = session.state
                info = reply.sessions.add(
                    session_id=session.name, total_events=state.last_sequence, total_turns=state.turns
                )
                info.update_time.FromMicroseconds(state.update_time)
    return reply
