"""Gathers all that a session's context window may show. The work follows the budget, not the session's length."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import islice

from sheaf.cancellation import with_checkpoints
from sheaf.contract.arguments import MAX_QUERY_CHARS, MAX_REPLY_BYTES, newest_history
from sheaf.contract.events import (
    CATCH_UP_EVENTS,
    Lane,
    clip,
    effective_settings,
    last_summarised,
    placeholder_json,
)
from sheaf.internal.v1 import GatherSessionRequest, GatherSessionResponse
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.search.event_recall import EventRecall
from sheaf_indexer.search.federated import ENTRY_KINDS, federated_search
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import EventRow

_CANDIDATES = 8
# A reply holds its text twice, as a prompt and as messages.
_WINDOW_BYTES = MAX_REPLY_BYTES // 2
# What a lane may read. Images make an event far larger than its tokens.
_READ_BYTES = 32 << 20
# Under gRPC's usual limit of 4 MiB.
_REPLY_BYTES = 3 << 20
# A long result is cut to a part of the budget, so several of them may be shown.
_RESULT_SHARE = 0.1
# System messages are cut before any is dropped, so all that could be shown cut are fetched.
_CUT_SYSTEM_TOKENS = 8


def gather_session(engine: Engine, models: Models, request: GatherSessionRequest) -> GatherSessionResponse:
    with engine.database.read() as transaction:
        sessions.check_exists(transaction, request.collection, request.session_id)
    kinds = {EntryKind.EVENTS, *(ENTRY_KINDS[source] for source in request.sources)}
    return engine.read(
        request.collection,
        sorted(kinds),
        lambda snapshot: _gather(snapshot, Retriever(snapshot, models, request.retrieval), request),
    )


def _gather(snapshot: Snapshot, retriever: Retriever, request: GatherSessionRequest) -> GatherSessionResponse:
    transaction = snapshot.transaction
    session = sessions.get(*snapshot.scope, request.session_id)
    settings = effective_settings(session.state.settings, request.overrides)
    budget = min(settings.max_tokens, _WINDOW_BYTES // 2)
    reply = GatherSessionResponse(
        revision=snapshot.collection.revision(EntryKind.EVENTS),
        session=session.state,
        summary_tree=sessions.summary_tree(transaction, session, settings.summary_method),
        complete=True,
    )
    covered = last_summarised(reply.summary_tree)
    if session.state.last_sequence - covered > CATCH_UP_EVENTS:
        method, fullest = sessions.fullest_summary_tree(transaction, session)
        reply.summary_tree.CopyFrom(fullest)
        reply.tree_is_substitute = method != settings.summary_method
    wanted = sessions.rows_by_sequences(transaction, session, [session.state.newest_turn])
    newest = sessions.events(*snapshot.scope, [row.id for row in wanted])
    query = request.query or "".join(event.content[:MAX_QUERY_CHARS] for event in newest.values())
    wanted += sessions.oldest(transaction, session, Lane.SYSTEM)
    for lane in Lane:
        found = sessions.newest_first(transaction, session, lane)
        taken = list(islice(found, 1) if lane >= Lane.OUTCOME else _within(found, budget))
        wanted += taken
        if lane < Lane.OUTCOME and next(found, None):
            reply.complete = False

    # With no query, the newest turn is the query. It matches itself best, and is shown anyway.
    before = session.state.last_sequence + 1 if request.query else session.state.newest_turn
    recall = EventRecall(snapshot, retriever, session, query, before=before)
    logits = recall.likeliest(budget)
    wanted += logits
    # A call and its results go together.
    in_exchanges = {row.parent for row in wanted if row.role in ("assistant", "tool")}
    by_id = {row.id: row for row in (*wanted, *sessions.rows_by_parents(transaction, session, in_exchanges))}
    reply.tail_start = _tail_start(sessions.newest_first(transaction, session, Lane.CONVERSATION), by_id)
    events = sessions.events(*snapshot.scope, by_id)
    for row in with_checkpoints(sorted(by_id.values(), key=lambda row: row.sequence)):
        event = events[row.id]
        snippet = recall.snippet(row, event)
        if row.tokens > budget or row.size > _WINDOW_BYTES:
            clip(event, min(max(6 * budget, 2000), _WINDOW_BYTES))
        event.raw_json = placeholder_json(event.raw_json)
        event.ClearField("metadata")
        reply.events.add(event=event, parent=row.parent, logit=logits.get(row), snippet=snippet)
    if request.sources and query.strip():
        # The newest turn is the question itself, unless another is given.
        said = [
            e.event
            for e in reply.events
            if e.event.sequence < before and e.event.role in ("user", "assistant")
        ]
        history = newest_history(
            [e.content for e in said if e.sequence >= reply.tail_start and e.content != query]
        )
        reply.candidates.extend(
            federated_search(snapshot, retriever, query, history, request.sources, _CANDIDATES, session.id)
        )
    reply.retrieval = retriever.used
    _cut_to_fit(reply)
    return reply


def _tail_start(newest_first: Iterator[EventRow], fetched: Container[int]) -> int:
    """Where the unbroken end of the conversation starts among the `fetched` ids. Zero if all of it is there."""
    start = 0
    for row in with_checkpoints(newest_first):
        if row.id not in fetched:
            return start
        start = row.sequence
    return 0


def _cut_to_fit(reply: GatherSessionResponse) -> None:
    """One call may bring many huge results with it."""
    chars = _WINDOW_BYTES
    while reply.ByteSize() > _REPLY_BYTES and (chars := chars // 2):
        for logged in reply.events:
            clip(logged.event, chars)


def _within(events: Iterator[EventRow], budget: float) -> Iterator[EventRow]:
    """Events until they pass the budget, the one that passes it included."""
    tokens = size = 0.0
    for row in with_checkpoints(events):
        yield row
        share = min(_RESULT_SHARE * budget / max(row.tokens, 1), 1) if row.role == "tool" else 1
        tokens += min(row.tokens, _CUT_SYSTEM_TOKENS) if row.role == "system" else row.tokens * share
        size += row.size
        if tokens > budget or size > _READ_BYTES:
            return
