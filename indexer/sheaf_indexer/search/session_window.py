"""Gathers all that a session's context window may show. The work follows the budget, not the session's length."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import islice, product, tee

import numpy as np

from sheaf import v1
from sheaf.batches import first_batch
from sheaf.cancellation import with_checkpoints
from sheaf.contract.arguments import MAX_QUERY_CHARS, newest_history
from sheaf.contract.blocks import types_alone, with_references
from sheaf.contract.events import (
    CATCH_UP_EVENTS,
    IS_ERROR,
    SHORT_RESULT_CHARS,
    WINDOW_BYTES,
    Lane,
    clip,
    clipped_chars,
    effective_settings,
    last_summarised,
    stable_cap,
    tree_tokens,
)
from sheaf.internal.v1 import FederatedSearchRequest, GatherSessionRequest, GatherSessionResponse, LoggedEvent
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.index.histories import History
from sheaf_indexer.model.timeline import Timeline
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
# What a lane may read. Tools' results are far larger than what is shown of them.
_READ_BYTES = 32 << 20
# Under gRPC's usual limit of 4 MiB.
_REPLY_BYTES = 3 << 20
_OVERFLOW_CHARS = 4000
# A result may be shown as a pointer, so many of them may be needed.
_POINTER_TOKENS = 10
# System messages are cut before any is dropped, so all that could be shown cut are fetched.
_CUT_SYSTEM_TOKENS = 8
# Added to each event's offset. Where messages are short, compacting costs little, so it is done in smaller steps.
_OFFSET_AN_EVENT = 16
_LEAST_FACT_TOKENS, _MOST_FACTS = 8, 2000
_FORGOTTEN_LISTED = 10_000


def gather_session(engine: Engine, models: Models, request: GatherSessionRequest) -> GatherSessionResponse:
    def gather(snapshot: Snapshot) -> GatherSessionResponse | None:
        session = sessions.get(*snapshot.scope, request.session_id)
        history = engine.histories.of_session(snapshot.transaction, snapshot.collection, session)
        # Meanwhile it may have grown by much, or have been deleted and made anew without an owner.
        if not _indexes_for(request, session, history) <= snapshot.searchers.keys():
            return None
        return _gather(snapshot, Retriever(snapshot, models, request.retrieval), session, history, request)

    while True:
        with engine.database.read() as transaction:
            collection = sessions.collection_of(transaction, request.collection, request.session_id)
            session = sessions.get(transaction, collection.id, request.session_id)
            history = engine.histories.of_session(transaction, collection, session)
        if reply := engine.read(request.collection, sorted(_indexes_for(request, session, history)), gather):
            return reply


def _indexes_for(request: GatherSessionRequest, session: Session, history: History) -> set[EntryKind]:
    own = [] if history.words else [v1.SOURCE_SESSIONS]
    return shared_indexes([*own, *request.sources], session.state.user_id)


def _gather(
    snapshot: Snapshot,
    retriever: Retriever,
    session: Session,
    history: History,
    request: GatherSessionRequest,
) -> GatherSessionResponse:
    transaction, state = snapshot.transaction, session.state
    settings = effective_settings(state.settings, request.overrides)
    budget = min(settings.max_tokens, WINDOW_BYTES // 2)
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
    is_stable = settings.layout == v1.LAYOUT_STABLE
    lanes = {lane: sessions.newest_first(transaction, session, lane) for lane in Lane}
    lanes[Lane.CONVERSATION], conversation = tee(lanes[Lane.CONVERSATION])
    for lane, found in lanes.items():
        taken = list(islice(found, 1) if lane >= Lane.OUTCOME else _within(found, budget, is_stable))
        wanted += taken
        if is_stable and lane == Lane.CONVERSATION and taken:
            wanted += sessions.turn_opener(transaction, session, taken[-1].sequence)
        if lane < Lane.OUTCOME and next(found, None):
            reply.complete = False

    # With no query, the newest turn is the query. It matches itself best, and is shown anyway.
    before = state.last_sequence + 1 if request.query else state.newest_turn
    recall = EventRecall(EventMatches(snapshot, session, history, query, before=before), retriever)
    logits = recall.likeliest(budget)
    by_id = _with_exchanges(snapshot, history.timeline, [*wanted, *logits])
    reply.tail_start = _tail_start(conversation, by_id)
    events = sessions.events(*snapshot.scope, by_id)
    names = sessions.names(*snapshot.scope, {row.session for row in logits} - {session.id})
    offsets = _offsets(recall.matches.timeline, session, budget, list(by_id)) if is_stable else {}
    for row in with_checkpoints(sorted(by_id.values(), key=lambda row: (row.session, row.sequence))):
        logged = (reply.events if row.session == session.id else reply.other_events).add(
            event=events[row.id],
            parent=row.parent,
            logit=logits.get(row),
            snippet="" if row.role == "tool" else recall.snippet(row, events[row.id]),
            session_id=names.get(row.session),
            tokens=row.tokens,
            offset=offsets.get(row.id),
        )
        _lighten(logged)
        if row.role != "tool" and (row.tokens > budget or row.size > WINDOW_BYTES):
            clip(logged.event, clipped_chars(budget))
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
        earlier = newest_history(
            [e.content for e in said if e.sequence >= reply.tail_start and e.content != query]
        )
        ask = FederatedSearchRequest(
            query=query, history=earlier, sources=sources, limit=_CANDIDATES, user_id=state.user_id
        )
        reply.candidates.extend(
            federated_search(snapshot, retriever, ask, recall.matches.question, session.id)
        )
    reply.retrieval = retriever.used
    _cut_to_fit(reply)
    return reply


def _lighten(logged: LoggedEvent) -> None:
    event = logged.event
    if event.truncated:
        logged.blocks_json, event.truncated = event.raw_json, False  # it is stored apart
    elif event.raw_json or event.provider_json:
        logged.blocks_json, event.provider_json = with_references(event)
    event.raw_json = types_alone(logged.blocks_json)
    if metadata := event.metadata:
        for key in [key for key in metadata if (key, metadata[key]) != (IS_ERROR, "true")]:
            del metadata[key]


def _offsets(timeline: Timeline, session: Session, budget: int, ids: list[int]) -> dict[int, int]:
    """By id, for those of the session: the tokens of its history up to each one's end."""
    own = timeline.of_session(session.id)
    lanes, is_result = timeline.lanes[own], timeline.is_result[own]
    caps = np.where(is_result, stable_cap(budget, is_result=True), stable_cap(budget, is_result=False))
    ends = np.cumsum(
        (np.minimum(timeline.tokens[own], caps) + _OFFSET_AN_EVENT)
        * ((lanes == Lane.CONVERSATION) | (lanes == Lane.NOTES))
    )
    rows = zip(ids, timeline.rows_of(ids).tolist(), strict=True)
    return {id: int(ends[row - own.start]) for id, row in rows if own.start <= row < own.stop}


def _add_summary_tree(
    transaction: Transaction, session: Session, settings: v1.SessionSettings, reply: GatherSessionResponse
) -> None:
    key = summary_trees.key_of(settings.summary_method, tree_tokens(session.state.settings, settings))
    tree = summary_trees.get(transaction, session, key)
    if session.state.last_sequence - last_summarised(tree) > CATCH_UP_EVENTS:
        fullest_key, tree = summary_trees.fullest(transaction, session)
        reply.tree_is_substitute = fullest_key != key
    reply.summary_tree.CopyFrom(tree)


def _with_exchanges(snapshot: Snapshot, timeline: Timeline, rows: list[EventRow]) -> dict[int, EventRow]:
    """By id. A call and its results go together."""
    parents = defaultdict(set)
    for row in rows if timeline.is_result.any() else ():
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
    reply.facts.extend(first_batch(list(found.values()), v1.Fact.ByteSize, 2 * WINDOW_BYTES))


def _tail_start(newest_first: Iterator[EventRow], fetched: Container[int]) -> int:
    """Where the unbroken end of the conversation starts among the `fetched` ids. Zero if all of it is there."""
    start = 0
    for row in with_checkpoints(newest_first):
        if row.id not in fetched:
            return start
        start = row.sequence
    return 0


def _cut_to_fit(reply: GatherSessionResponse) -> None:
    """A session may hold many huge results. The oldest are cut first, since those are shown as pointers."""
    if (excess := reply.ByteSize() - _REPLY_BYTES) <= 0:
        return
    events = sorted([*reply.other_events, *reply.events], key=lambda logged: logged.event.role != "tool")
    for chars, logged in product((_OVERFLOW_CHARS, SHORT_RESULT_CHARS), events):
        excess -= logged.ByteSize()
        clip(logged.event, chars)
        if (excess := excess + logged.ByteSize()) <= 0:
            return


def _within(events: Iterator[EventRow], budget: int, is_stable: bool) -> Iterator[EventRow]:
    """Events until they pass the budget, the one that passes it included."""
    tokens = size = 0
    most = {"tool": _POINTER_TOKENS, "system": _CUT_SYSTEM_TOKENS}
    # A stable view cuts a long message, and goes on to those before it.
    most_of_others = stable_cap(budget, is_result=False) // 2 if is_stable else budget + 1
    for row in with_checkpoints(events):
        yield row
        tokens += min(row.tokens, most.get(row.role, most_of_others))
        size += row.size
        if tokens > budget or size > _READ_BYTES:
            return
