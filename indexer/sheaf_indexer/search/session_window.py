"""Gathers all that a session's context window may show. The work follows the budget, not the session's length."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import islice

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.cancellation import with_checkpoints
from sheaf.contract.arguments import MAX_QUERY_CHARS, MAX_REPLY_BYTES, newest_history
from sheaf.contract.events import (
    CATCH_UP_EVENTS,
    Lane,
    clip,
    effective_settings,
    last_summarised,
    placeholder_json,
    tree_tokens,
)
from sheaf.internal.v1 import FederatedSearchRequest, GatherSessionRequest, GatherSessionResponse
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.search.events.facts import matching_facts
from sheaf_indexer.search.events.matches import EventMatches
from sheaf_indexer.search.events.recall import EventRecall
from sheaf_indexer.search.federated import federated_search, shared_indexes
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store import facts, sessions, summary_trees
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import EventRow, Session
from sheaf_indexer.store.sql.protocol import Transaction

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
_LEAST_FACT_TOKENS, _MOST_FACTS = 8, 2000
_FORGOTTEN_LISTED = 10_000


def gather_session(engine: Engine, models: Models, request: GatherSessionRequest) -> GatherSessionResponse:
    def gather(snapshot: Snapshot) -> GatherSessionResponse | None:
        session = sessions.get(*snapshot.scope, request.session_id)
        # It may have been deleted meanwhile, and made anew without an owner.
        if not (session.owner or EntryKind.EVENTS in snapshot.searchers):
            return None
        return _gather(snapshot, Retriever(snapshot, models, request.retrieval), session, request)

    while True:
        with engine.database.read() as transaction:
            collection = sessions.collection_of(transaction, request.collection, request.session_id)
            user_id = sessions.get(transaction, collection.id, request.session_id).state.user_id
        kinds = shared_indexes([v1.SOURCE_SESSIONS, *request.sources], user_id)
        if reply := engine.read(request.collection, sorted(kinds), gather):
            return reply


def _gather(
    snapshot: Snapshot, retriever: Retriever, session: Session, request: GatherSessionRequest
) -> GatherSessionResponse:
    transaction, state = snapshot.transaction, session.state
    settings = effective_settings(state.settings, request.overrides)
    budget = min(settings.max_tokens, _WINDOW_BYTES // 2)
    reply = GatherSessionResponse(
        revision=snapshot.collection.revision(EntryKind.EVENTS), session=state, complete=True
    )
    _add_summary_tree(transaction, session, settings, reply)
    if state.forgotten:
        reply.forgotten.extend(sessions.forgotten_sequences(transaction, session, _FORGOTTEN_LISTED))
    wanted = sessions.rows_by_sequences(transaction, session, [state.newest_turn])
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
    before = state.last_sequence + 1 if request.query else state.newest_turn
    recall = EventRecall(snapshot, retriever, session, query, before=before)
    logits = recall.likeliest(budget)
    by_id = _with_exchanges(snapshot, [*wanted, *logits])
    reply.tail_start = _tail_start(sessions.newest_first(transaction, session, Lane.CONVERSATION), by_id)
    events = sessions.events(*snapshot.scope, by_id)
    names = sessions.names(*snapshot.scope, {row.session for row in logits} - {session.id})
    for row in with_checkpoints(sorted(by_id.values(), key=lambda row: (row.session, row.sequence))):
        event = events[row.id]
        snippet = recall.snippet(row, event)
        if row.tokens > budget or row.size > _WINDOW_BYTES:
            clip(event, min(max(6 * budget, 2000), _WINDOW_BYTES))
        event.raw_json = placeholder_json(event.raw_json)
        event.ClearField("metadata")
        (reply.events if row.session == session.id else reply.other_events).add(
            event=event,
            parent=row.parent,
            logit=logits.get(row),
            snippet=snippet,
            session_id=names.get(row.session),
        )
    if session.owner:
        _add_facts(snapshot, retriever, recall.matches, session.owner, budget, reply)
    # The facts that match have a section of their own.
    if (sources := set(request.sources) - {v1.SOURCE_FACTS}) and query.strip():
        # The newest turn is the question itself, unless another is given.
        said = [
            e.event
            for e in reply.events
            if e.event.sequence < before and e.event.role in ("user", "assistant")
        ]
        history = newest_history(
            [e.content for e in said if e.sequence >= reply.tail_start and e.content != query]
        )
        ask = FederatedSearchRequest(
            query=query, history=history, sources=sources, limit=_CANDIDATES, user_id=state.user_id
        )
        reply.candidates.extend(
            federated_search(snapshot, retriever, ask, recall.matches.question, session.id)
        )
    reply.retrieval = retriever.used
    _cut_to_fit(reply)
    return reply


def _add_summary_tree(
    transaction: Transaction, session: Session, settings: v1.SessionSettings, reply: GatherSessionResponse
) -> None:
    key = summary_trees.key_of(settings.summary_method, tree_tokens(session.state.settings, settings))
    tree = summary_trees.get(transaction, session, key)
    if session.state.last_sequence - last_summarised(tree) > CATCH_UP_EVENTS:
        fullest_key, tree = summary_trees.fullest(transaction, session)
        reply.tree_is_substitute = fullest_key != key
    reply.summary_tree.CopyFrom(tree)


def _with_exchanges(snapshot: Snapshot, rows: list[EventRow]) -> dict[int, EventRow]:
    """By id. A call and its results go together."""
    parents = defaultdict(set)
    for row in rows:
        if row.role in ("assistant", "tool"):
            parents[row.session].add(row.parent)
    for session, some in parents.items():
        rows = rows + sessions.rows_by_parents(*snapshot.scope, session, some)
    return {row.id: row for row in rows}


def _add_facts(
    snapshot: Snapshot,
    retriever: Retriever,
    matches: EventMatches,
    owner: bytes,
    budget: int,
    reply: GatherSessionResponse,
) -> None:
    assert matches.owners_indexes
    current = facts.current(*snapshot.scope, owner)
    pinned = sorted(filter(current.__getitem__, current), reverse=True)
    others = current.keys() - set(pinned)
    matching = matching_facts(
        retriever, matches.owners_indexes, others, matches.question.text, (), matches.query
    )
    reply.pinned_facts, reply.matching_facts = len(pinned), len(matching)
    most = min(budget // _LEAST_FACT_TOKENS + 1, _MOST_FACTS)
    found = facts.by_ids(*snapshot.scope, [*pinned, *matching][:most])
    reply.facts.extend(first_batch(list(found.values()), v1.Fact.ByteSize, 2 * _WINDOW_BYTES))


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
        for logged in (*reply.events, *reply.other_events):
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
