"""Reads a session's log, and lists sessions and facts."""

from __future__ import annotations

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.contract.events import last_summarised
from sheaf.internal import v1 as internal
from sheaf_indexer.store import collections, facts, large_events, sessions, summary_trees
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sql.protocol import Database

_SCANNED_BYTES = 2 << 20


def scan_log(database: Database, request: internal.ScanLogRequest) -> internal.ScanLogResponse:
    with database.read() as transaction:
        collection = sessions.collection_of(transaction, request.collection, request.session_id)
        session = sessions.get(transaction, collection.id, request.session_id)
        reply = internal.ScanLogResponse(
            revision=collection.revision(EntryKind.EVENTS), session=session.state
        )
        if request.tree_method:
            key = summary_trees.key_of(request.tree_method, request.tree_tokens)
            reply.summary_tree.CopyFrom(summary_trees.get(transaction, session, key))
            request.after = last_summarised(reply.summary_tree)
        rows, reply.total = sessions.scan(transaction, session, request)
        ids = [row.id for row in first_batch(rows, lambda row: row.size, _SCANNED_BYTES)]
        events = sessions.events(transaction, collection.id, ids)
        if request.HasField("json_start") and ids and events[ids[0]].truncated:
            reply.json_piece, reply.json_bytes = large_events.piece(
                transaction, collection.id, ids[0], request.json_start
            )
    reply.events.extend(events[id] for id in ids)
    return reply


def list_sessions(database: Database, request: internal.ScanSessionsRequest) -> v1.ListSessionsResponse:
    reply = v1.ListSessionsResponse(page=v1.Page(total=0))
    with database.read() as transaction:
        if collection := collections.get_if_used(transaction, request.collection):
            reply.revision = collection.revision(EntryKind.EVENTS)
            reply.page.total = sessions.count(transaction, collection.id, request.user_id)
            for session in sessions.after(
                transaction, collection.id, request.user_id, request.after, request.limit
            ):
                state = session.state
                info = reply.sessions.add(
                    session_id=session.name,
                    total_events=state.last_sequence,
                    total_turns=state.turns,
                    user_id=state.user_id,
                )
                info.update_time.FromMicroseconds(state.update_time)
    return reply


def list_facts(database: Database, request: internal.ScanFactsRequest) -> internal.ScanFactsResponse:
    found = internal.ScanFactsResponse(reply=v1.ListFactsResponse(page=v1.Page(total=0)))
    with database.read() as transaction:
        if collection := collections.get_if_used(transaction, request.collection):
            ids, found.reply.page.total = facts.scan(transaction, collection.id, request)
            found.ids.extend(ids)
            found.reply.facts.extend(facts.by_ids(transaction, collection.id, ids).values())
    return found
