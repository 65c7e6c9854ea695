"""Finds the older events that may be evidence for a query: a session's own, and those of its owner's other sessions."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from sheaf import v1
from sheaf.contract.events import Lane
from sheaf.ranking.model import MODEL, Floats
from sheaf.text.query import QueryTerm, parse_query
from sheaf.text.statements import Cue
from sheaf.text.stopwords import EVERYDAY
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.entries import session_facet
from sheaf_indexer.index.protocol import Matches, Searcher
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.model.timeline import Mask, Rows
from sheaf_indexer.search.events import statements
from sheaf_indexer.search.events.question import Question
from sheaf_indexer.search.events.ranker import EventFeatures, Signals, event_features
from sheaf_indexer.search.fusion import query_weight
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.search.snippets import event_snippet, term_weights
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sessions import EventRow, Session

_MATCHES = 300
# Of each kind that counts without a match, so many of the newest.
_UNMATCHED = 60
# The assembler chooses by cost too, so it gets this many times what its budget holds.
_OVERFETCH = 2.5
_SNIPPET_CHARS = 600
_SUBJECT_CHARS, _SUBJECT_TERMS = 120, 12


class EventRecall:
    def __init__(
        self, snapshot: Snapshot, retriever: Retriever, session: Session, query: str, *, before: int
    ) -> None:
        """Of the session's own events, only those before that sequence count as matches."""
        self._snapshot, self._session = snapshot, session
        self.history = snapshot.engine.histories.of_session(
            snapshot.transaction, snapshot.collection, session
        )
        self.timeline = timeline = self.history.timeline
        own = timeline.of_session(session.id)
        self._is_older: Mask = np.ones(len(timeline), np.bool_)
        self._is_older[own] = timeline.sequences[own] < before
        said = timeline.times[own][timeline.lanes[own] == Lane.CONVERSATION]
        now = int(said[-1]) if len(said) else time.time_ns() // 1000
        self.question = Question.of(query, now, is_message=before <= session.state.last_sequence)
        self.query = self.question.as_in_speech()
        self.matches = self._search(self.query.terms)
        scores = self._best(self.matches)
        near = retriever.neighbours(
            EntryKind.EVENTS,
            query,
            (),
            self.query,
            lambda: timeline.ids[self._is_older],
            own=self.history.own and self.history.own.vectors,
        )
        nearness = timeline.by_row({id: passages[0] for id, passages in near.nearness.items()})
        scores, nearness, reasons = self._steered(scores, nearness)
        for row, share in statements.shares_of_repeats(timeline, self.question, scores).items():
            scores[row] *= share
        best = max(scores.values(), default=1.0)
        strengths = {
            row: max(scores.get(row, 0.0) / best, near.trust * nearness.get(row, 0.0))
            for row in scores | nearness
        }
        stated = statements.on_the_subject(timeline, self.question, strengths)
        if self.question.is_for_advice and not timeline.is_of_a_group:
            reasons["preference_for_advice"] = dict.fromkeys(self._newest(timeline.has(Cue.PREFERS)), 1.0)
        if stated and not (self.question.period or timeline.is_of_a_group):
            reasons["later_change"], on_subject = self._changes_after(stated[0])
            stated += [row for row in on_subject if row not in stated]
        self._newest_words = statements.newest_words(timeline, stated, strengths)
        self._signals = Signals(scores, query_weight(self.query, self.matches), nearness, near.trust, reasons)

    def features(self) -> EventFeatures | None:
        return event_features(self.timeline, self.question, self._signals)

    def likeliest(self, max_tokens: int) -> dict[EventRow, float]:
        """Each with its logit, best first."""
        if not (found := self.features()):
            return {}
        timeline, (rows, stages) = self.timeline, found
        logits = MODEL.summed_logits(stages)
        is_own, lanes = timeline.sessions[rows] == self._session.id, timeline.lanes[rows]
        matches = np.zeros(len(timeline), np.bool_)
        matches[[*self._signals.scores, *self._signals.nearness]] = True
        wanted = (lanes == Lane.CONVERSATION) | ((lanes == Lane.NOTES) & matches[rows])
        # A session's own events belong in its view anyway. Another's need a reason to be there.
        wanted &= is_own | (logits >= min(logits.max(), MODEL["event_window"]["other_session_from"]))
        for number, row in enumerate(self._newest_words):
            place = rows == row
            logits[place], wanted[place] = self._lifted(logits, place, is_newest=not number), True
        rows, logits = rows[wanted], logits[wanted]
        order = np.lexsort((-timeline.ids[rows], -logits))
        costs = np.minimum(timeline.tokens[rows[order]], max(max_tokens / 8, 50))
        order = order[np.cumsum(costs) - costs < _OVERFETCH * max_tokens + 200]
        order = order[: int(_OVERFETCH * max_tokens / min(timeline.average_tokens, 30)) + 8]
        ranked = dict(zip(timeline.ids[rows[order]].tolist(), logits[order].tolist(), strict=True))
        stored = sessions.rows_by_ids(*self._snapshot.scope, ranked)
        return {stored[id]: logit for id, logit in ranked.items() if id in stored}

    def snippet(self, row: EventRow, event: v1.Event) -> str:
        """Empty unless the event is a long match."""
        if (
            len(event.content) <= _SNIPPET_CHARS
            or self.timeline.rows_of([row.id])[0] not in self._signals.scores
        ):
            return ""
        scores, _ = self.matches.passage_scores([row.id])[row.id]
        return event_snippet(event, scores, term_weights(self.query, self.matches), _SNIPPET_CHARS)

    @staticmethod
    def _lifted(logits: Floats, place: Mask, *, is_newest: bool) -> float:
        """The newest goes first, by more than its label can cost it. The others follow the best."""
        return max(logits[place].max(), logits.max() + (2.0 if is_newest else -2.1))  # type: ignore[no-any-return]

    def _search(self, terms: Sequence[QueryTerm], only: Rows | None = None) -> Matches:
        ids = None if only is None else self.timeline.ids[only]
        if own := self.history.own:
            return own.words.search(terms, FacetFilter(), ids)
        shared: Searcher = self._snapshot.searchers[EntryKind.EVENTS]
        return shared.search(terms, FacetFilter((session_facet(self._session.id),)), ids, alone=True)

    def _best(self, matches: Matches) -> dict[int, float]:
        # A user's index holds their facts too.
        facts = len(self.history.own.words.live) - len(self.timeline) if self.history.own else 0
        ids, scores = (column.tolist() for column in matches.best(_MATCHES + facts))
        by_row = self.timeline.by_row(dict(zip(ids, scores, strict=True)))
        return {row: score for row, score in by_row.items() if score and self._is_older[row]}

    def _newest(self, chosen: Mask) -> list[int]:
        return self.timeline.newest(np.flatnonzero(chosen & self._is_older), _UNMATCHED)

    def _steered(
        self, scores: dict[int, float], nearness: dict[int, float]
    ) -> tuple[dict[int, float], dict[int, float], dict[str, dict[int, float]]]:
        """Towards the question's period, if anything was said in it. Also gives what the user said then."""
        timeline, period = self.timeline, self.question.period
        if not period or not (closeness := period.closeness(timeline.times) * self._is_older).any():
            return scores, nearness, {}
        if self.matches.total > _MATCHES:
            # The period's matches may all be below the best of all time.
            inside = self._best(self._search(self.query.terms, np.flatnonzero(closeness)))
            matching = self.matches.among(timeline.ids[list(inside)].tolist())
            scores = scores | {row: score for row, score in inside.items() if timeline.ids[row] in matching}
        factors = np.interp(closeness, (0, 1), (MODEL["period"]["outside"], 1))
        said = self._newest(timeline.is_users & (closeness == 1))
        return (
            {row: score * factors[row] for row, score in scores.items()},
            {row: value * factors[row] for row, value in nearness.items()},
            {"said_in_period": dict.fromkeys(said, 1.0)},
        )

    def _changes_after(self, statement: int) -> tuple[dict[int, float], list[int]]:
        """The changes that the user told of later, and those of them that share a telling word with the statement.

        "I moved to Lisbon" has no word of "Where do I live?", and "I left Berlin" has one of "I live in Berlin".
        """
        timeline = self.timeline
        time, id = timeline.times[statement], int(timeline.ids[statement])
        is_later = (timeline.times > time) | ((timeline.times == time) & (timeline.ids > id))
        if not (later := self._newest(timeline.has(Cue.CHANGES) & is_later)):
            return {}, []
        on_subject = []
        if event := sessions.events(*self._snapshot.scope, [id]).get(id):
            subject = self._subject(id, event)
            matches = self._search(subject, np.array(later))
            rarest = max((idf for idf, found in matches.idfs if found), default=0.0)
            least = MODEL["statements"]["least_of_rarest_word"] * rarest
            on_subject = [row for row, score in self._best(matches).items() if score >= least]
        return dict.fromkeys(later, 1.0), on_subject

    def _subject(self, id: int, event: v1.Event) -> list[QueryTerm]:
        """The words around the query's in a statement."""
        scores, _ = self.matches.passage_scores([id]).get(id, (np.zeros(1, np.float32), 0.0))
        said = event_snippet(event, scores, term_weights(self.query, self.matches), _SUBJECT_CHARS)
        terms = parse_query(said[:_SUBJECT_CHARS]).terms
        return [term for term in terms if term.selects and term.word.lower() not in EVERYDAY][:_SUBJECT_TERMS]
