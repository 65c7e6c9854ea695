"""Gathers all that a view of a session may show. The work follows the budget, not the session's length."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import islice

import numpy as np

from sheaf import v1
from sheaf.cancellation import with_checkpoints
from sheaf.contract.arguments import MAX_QUERY_CHARS, MAX_REPLY_BYTES
from sheaf.contract.events import CATCH_UP_EVENTS, LANES, Lane, clip, effective_settings, placeholder_json
from sheaf.internal.v1 import GatherSessionRequest, GatherSessionResponse
from sheaf.text.query import parse_query
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.entries import session_facet
from sheaf_indexer.index.protocol import Matches
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search.event_ranker import event_logits
from sheaf_indexer.search.federated import federated_search, term_weights
from sheaf_indexer.search.snippets import event_snippet
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import Listed, Session

_MATCHES = 300
_RECALL_SURPLUS = 2.5
_CANDIDATES = 8
_SNIPPET_CHARS = 600
# A view shows its text twice, as a prompt and as messages.
_VIEW_BYTES = MAX_REPLY_BYTES // 2
# What a lane may read. Images make an event far larger than its tokens.
_READ_BYTES = 32 << 20
# Under gRPC's usual limit of 4 MiB.
_REPLY_BYTES = 3 << 20
# A long result is cut to a part of the budget, so several of them may be shown.
_RESULT_SHARE = 0.1
# System messages are cut before any is dropped, so all that could be shown cut are fetched.
_CUT_SYSTEM_TOKENS = 8


def gather_session(snapshot: Snapshot, request: GatherSessionRequest) -> GatherSessionResponse:
    transaction = snapshot.transaction
    session = sessions.get(*snapshot.scope, request.session_id)
    settings = effective_settings(session.state.settings, request.overrides)
    budget = min(settings.max_tokens, _VIEW_BYTES // 2)
    reply = GatherSessionResponse(
        revision=snapshot.collection.revision(EntryKind.EVENTS),
        session=session.state,
        summary_tree=sessions.summary_tree(transaction, session, settings.summary_method),
        complete=True,
    )
    covered = reply.summary_tree.parts[-1].last_sequence if reply.summary_tree.parts else 0
    if session.state.last_sequence - covered > CATCH_UP_EVENTS:
        method, fullest = sessions.fullest_summary_tree(transaction, session)
        reply.summary_tree.CopyFrom(fullest)
        reply.tree_is_substitute = method != settings.summary_method
    wanted = sessions.listed_by(transaction, session, "sequence", [session.state.newest_turn])
    newest = sessions.events(*snapshot.scope, [listed.id for listed in wanted])
    query = request.query or "".join(event.content[:MAX_QUERY_CHARS] for event in newest.values())
    wanted += sessions.oldest(transaction, session, Lane.SYSTEM)
    for lane in Lane:
        found = sessions.newest_first(transaction, session, lane)
        taken = list(islice(found, 1) if lane >= Lane.OUTCOME else _within(found, budget))
        wanted += taken
        if lane < Lane.OUTCOME and next(found, None):
            reply.complete = False

    recall = _Recall(snapshot, session, query, implied=not request.query)
    wanted += recall.likeliest(budget)
    # A call and its results go together.
    in_exchanges = {listed.parent for listed in wanted if listed.role in ("assistant", "tool")}
    by_id = {
        listed.id: listed
        for listed in (*wanted, *sessions.listed_by(transaction, session, "head", in_exchanges))
    }
    reply.tail_start = _tail_start(sessions.newest_first(transaction, session, Lane.CONVERSATION), by_id)
    events = sessions.events(*snapshot.scope, by_id)
    for listed in with_checkpoints(sorted(by_id.values(), key=lambda listed: listed.sequence)):
        event = events[listed.id]
        snippet = recall.snippet(listed, event)
        if listed.tokens > budget or listed.size > _VIEW_BYTES:
            clip(event, min(max(6 * budget, 2000), _VIEW_BYTES))
        event.raw_json = placeholder_json(event.raw_json)
        event.ClearField("metadata")
        reply.events.add(
            event=event, parent=listed.parent, logit=recall.logit.get(listed.sequence), snippet=snippet
        )
    if request.sources and query.strip():
        reply.candidates.extend(federated_search(snapshot, query, request.sources, _CANDIDATES, session.id))
    _cut_to_fit(reply)
    return reply


def _tail_start(newest_first: Iterator[Listed], fetched: Container[int]) -> int:
    """Where the unbroken end of the conversation starts among the `fetched` ids. Zero if all of it is there."""
    start = 0
    for listed in with_checkpoints(newest_first):
        if listed.id not in fetched:
            return start
        start = listed.sequence
    return 0


def _cut_to_fit(reply: GatherSessionResponse) -> None:
    """One call may bring many huge results with it."""
    chars = _VIEW_BYTES
    while reply.ByteSize() > _REPLY_BYTES and (chars := chars // 2):
        for logged in reply.events:
            clip(logged.event, chars)


def _within(events: Iterator[Listed], budget: float) -> Iterator[Listed]:
    """Events until they pass the budget, the one that passes it included."""
    tokens = size = 0.0
    for listed in with_checkpoints(events):
        yield listed
        share = min(_RESULT_SHARE * budget / max(listed.tokens, 1), 1) if listed.role == "tool" else 1
        tokens += min(listed.tokens, _CUT_SYSTEM_TOKENS) if listed.role == "system" else listed.tokens * share
        size += listed.size
        if tokens > budget or size > _READ_BYTES:
            return


class _Recall:
    def __init__(self, snapshot: Snapshot, session: Session, query: str, *, implied: bool) -> None:
        self._snapshot, self._session = snapshot, session
        self._query = parse_query(query)
        facet_filter = FacetFilter((session_facet(session.id),))
        self._matches: Matches = snapshot.searchers[EntryKind.EVENTS].search(
            self._query.terms, facet_filter, alone=True
        )
        ids, scores = self._matches.best(_MATCHES)
        found = sessions.listed_by_ids(*snapshot.scope, ids.tolist())
        # The newest turn matches its own words best, and is shown anyway.
        end = session.state.newest_turn if implied else session.state.last_sequence + 1
        self._scores = {
            found[id].sequence: score
            for id, score in zip(ids.tolist(), scores.tolist(), strict=True)
            if id in found and found[id].sequence < end
        }
        self.logit: dict[int, float] = {}

    def likeliest(self, budget: int) -> list[Listed]:
        if not self._scores:
            return []
        state = self._session.state
        sequences, logit = event_logits(np.array(list(self._scores)), np.array(list(self._scores.values())))
        real = (sequences > 0) & (sequences <= state.last_sequence)
        typical = min(min(state.tokens.values()) / state.last_sequence, 30)
        order = np.argsort(-logit[real], kind="stable")[: int(_RECALL_SURPLUS * budget / typical) + 8]
        ranked = dict(zip(sequences[real][order].tolist(), logit[real][order].tolist(), strict=True))
        listed = sessions.listed_by(self._snapshot.transaction, self._session, "sequence", ranked)
        chosen, remaining = [], _RECALL_SURPLUS * budget + 200
        for event in sorted(listed, key=lambda event: (-ranked[event.sequence], -event.sequence)):
            lane = LANES[event.role]
            if remaining > 0 and (
                lane == Lane.CONVERSATION or (lane == Lane.NOTES and event.sequence in self._scores)
            ):
                chosen.append(event)
                self.logit[event.sequence] = ranked[event.sequence]
                remaining -= min(event.tokens, max(budget / 8, 50))
        return chosen

    def snippet(self, listed: Listed, event: v1.Event) -> str:
        if listed.sequence not in self._scores or len(event.content) <= _SNIPPET_CHARS:
            return ""
        scores, _ = self._matches.passage_scores([listed.id])[listed.id]
        return event_snippet(event, scores, term_weights(self._query, self._matches), _SNIPPET_CHARS)
