"""Finds the older events of a session that may be evidence for a query."""

from __future__ import annotations

from functools import partial

import numpy as np

from sheaf import v1
from sheaf.contract.events import LANES, Lane
from sheaf.ranking.model import MODEL
from sheaf.text.query import Query, parse_query
from sheaf.text.stopwords import EVERYDAY
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.entries import session_facet
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search.event_ranker import EventFeatures, Meaning, Near, event_features
from sheaf_indexer.search.fusion import query_weight
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.search.snippets import event_snippet, term_weights
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import EventRow, Session

_MATCHES = 300
# The assembler chooses by cost too, so it gets this many times what its budget holds.
_OVERFETCH = 2.5
_SNIPPET_CHARS = 600


class EventRecall:
    def __init__(
        self, snapshot: Snapshot, retriever: Retriever, session: Session, query: str, *, before: int
    ) -> None:
        """Only events before that sequence count as matches."""
        self._snapshot, self._session, self._query = snapshot, session, _as_in_speech(parse_query(query))
        own = FacetFilter((session_facet(session.id),))
        self._matches = snapshot.searchers[EntryKind.EVENTS].search(self._query.terms, own, alone=True)
        ids, scores = (column.tolist() for column in self._matches.best(_MATCHES))
        near = retriever.neighbours(
            EntryKind.EVENTS,
            query,
            (),
            self._query,
            partial(sessions.event_ids, *snapshot.scope, session.id, before),
        )
        rows = sessions.rows_by_ids(*snapshot.scope, {*ids, *near.nearness})
        self._near = {
            rows[id].sequence: Near(passages[0], rows[id].role == "user")
            for id, passages in near.nearness.items()
            if id in rows
        }
        self._trust = near.trust
        self._average_tokens = min(session.state.tokens.values(), default=0) / max(
            session.state.last_sequence, 1
        )
        # BM25, by sequence.
        self._scores = {
            rows[id].sequence: score
            for id, score in zip(ids, scores, strict=True)
            if id in rows and rows[id].sequence < before
        }

    def features(self) -> EventFeatures | None:
        """None if nothing matches."""
        state = self._session.state
        if not self._near:
            return event_features(self._scores, state.last_sequence) if self._scores else None
        meaning = Meaning(
            self._near,
            self._trust,
            query_weight(self._query, self._matches),
            self._average_tokens,
            state.turns / state.last_sequence,
        )
        return event_features(self._scores, state.last_sequence, meaning)

    def likeliest(self, max_tokens: int) -> dict[EventRow, float]:
        """Each with its logit, best first."""
        if not (found := self.features()):
            return {}
        sequences, stages = found
        logits = MODEL.summed_logits(stages)
        typical_tokens = min(self._average_tokens, 30)
        order = np.argsort(-logits, kind="stable")[: int(_OVERFETCH * max_tokens / typical_tokens) + 8]
        ranked = dict(zip(sequences[order].tolist(), logits[order].tolist(), strict=True))
        rows = sessions.rows_by_sequences(self._snapshot.transaction, self._session, ranked)
        chosen, remaining = {}, _OVERFETCH * max_tokens + 200
        for row in sorted(rows, key=lambda row: (-ranked[row.sequence], -row.sequence)):
            lane, matches = LANES[row.role], row.sequence in self._scores or row.sequence in self._near
            if remaining > 0 and (lane == Lane.CONVERSATION or (lane == Lane.NOTES and matches)):
                chosen[row] = ranked[row.sequence]
                remaining -= min(row.tokens, max(max_tokens / 8, 50))
        return chosen

    def snippet(self, row: EventRow, event: v1.Event) -> str:
        """Empty unless the event is a long match."""
        if row.sequence not in self._scores or len(event.content) <= _SNIPPET_CHARS:
            return ""
        scores, _ = self._matches.passage_scores([row.id])[row.id]
        return event_snippet(event, scores, term_weights(self._query, self._matches), _SNIPPET_CHARS)


def _as_in_speech(query: Query) -> Query:
    """Everyday words keep their full weight, since a conversation has enough of them for their IDF to tell."""
    share = MODEL["query"]["everyday_word"]
    terms = (t._replace(weight=t.weight / share) if t.word.lower() in EVERYDAY else t for t in query.terms)
    return query._replace(terms=tuple(terms))
