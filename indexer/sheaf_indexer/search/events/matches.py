"""Searches the events that a session may recall by their words, whichever index holds them."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from sheaf import v1
from sheaf.contract.events import Lane
from sheaf.text.query import QueryTerm
from sheaf.text.statements import Cue
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.entries import session_facet
from sheaf_indexer.index.histories import History
from sheaf_indexer.index.protocol import Matches
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.model.timeline import Mask, Rows
from sheaf_indexer.search.events.question import Question
from sheaf_indexer.search.snippets import event_snippet, term_weights
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import Session

MOST_MATCHES = 300


class EventMatches:
    def __init__(
        self, snapshot: Snapshot, session: Session, history: History, query: str, *, before: int
    ) -> None:
        """Of the session's own events, only those before that sequence can match."""
        self.snapshot, self.session = snapshot, session
        timeline = history.timeline
        self.timeline, self.owners_indexes, self._index = timeline, history.own, history.words
        rows = timeline.of_session(session.id)
        sequences = timeline.sequences[rows]
        # A question that has just been asked would be its own best match.
        is_asked = (sequences == session.state.newest_turn) & ~timeline.has(Cue.STATES, rows)
        self.can_match: Mask = np.ones(len(timeline), np.bool_)
        self.can_match[rows] = (sequences < before) & ~is_asked
        said = timeline.times[rows][timeline.lanes[rows] == Lane.CONVERSATION]
        now = int(said[-1]) if len(said) else time.time_ns() // 1000
        self.question = Question.of(query, now, is_message=before <= session.state.last_sequence)
        self.query = self.question.as_in_speech()
        self.words = self.search(self.query.terms)

    def search(self, terms: Sequence[QueryTerm], only: Rows | None = None) -> Matches:
        """All of `only` count as matches, whatever they score."""
        ids = None if only is None else self.timeline.ids[only]
        if self._index:
            return self._index.search(terms, FacetFilter(), ids)
        of_session = FacetFilter((session_facet(self.session.id),))
        return self.snapshot.searchers[EntryKind.EVENTS].search(terms, of_session, ids, alone=True)

    def best(self, matches: Matches) -> dict[int, float]:
        """By row."""
        # A user's index holds their facts too.
        facts = len(self.owners_indexes.words.live) - len(self.timeline) if self.owners_indexes else 0
        ids, scores = matches.best(MOST_MATCHES + facts)
        rows = self.timeline.rows_of(ids)
        kept = (rows >= 0) & (scores > 0)
        kept[kept] = self.can_match[rows[kept]]
        return dict(zip(rows[kept].tolist(), scores[kept].tolist(), strict=True))

    def newest(self, chosen: Mask, limit: int) -> list[int]:
        return self.timeline.newest(np.flatnonzero(chosen & self.can_match), limit)

    def snippet(self, id: int, event: v1.Event, chars: int) -> str:
        scores, _ = self.words.passage_scores([id]).get(id, (np.zeros(1, np.float32), 0.0))
        return event_snippet(event, scores, term_weights(self.query, self.words), chars)
