"""Ranks single events for `Retrieve`: one user's, or those of the sessions that have no owner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.entries import session_facet
from sheaf_indexer.index.histories import History
from sheaf_indexer.index.protocol import Ids, Scored, Searcher
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.model.timeline import Timeline
from sheaf_indexer.search import fusion
from sheaf_indexer.search.events import statements
from sheaf_indexer.search.events.question import Question
from sheaf_indexer.search.retriever import Entries, Retriever
from sheaf_indexer.search.rewriting.rewriter import rewritten
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind

# Hits may be passed over for lacking a phrase.
_HITS, _HITS_WITH_PHRASES = 200, 1000
_WEIGHTS = MODEL["event_hit"]


class EventHits:
    def __init__(
        self,
        snapshot: Snapshot,
        retriever: Retriever,
        of_user: History | None,
        question: Question,
        history: Sequence[str],
        times: FacetFilter,
        left_out: int,
    ) -> None:
        """`left_out` is a session, however many of the best it holds, or 0."""
        self._snapshot, self._of_user, self._question, self._times = snapshot, of_user, question, times
        own = of_user and of_user.own
        self._searcher: Searcher = own.words if own else snapshot.searchers[EntryKind.EVENTS]
        self.query = question.adapted(rewritten(self._searcher, question.text, history, times))
        self.words = self._searcher.search(self.query.terms, times)
        self._unwanted: set[int] = set()
        among: Entries | None = None
        if of_user and own:
            wanted = of_user.timeline.ids[of_user.timeline.sessions != left_out]
            # A user's index holds their facts too.
            self._unwanted = set(np.setdiff1d(own.words.table.ids, wanted).tolist())
            among = partial(self._within_the_times, wanted)
        elif left_out:
            its = self._searcher.search(self.query.terms, FacetFilter((session_facet(left_out),)))
            self._unwanted = set(its.best(its.total)[0].tolist())
            among = partial(sessions.event_ids, *snapshot.scope, left_out)
        elif times:
            among = partial(self._searcher.containing, (), times)
        near = retriever.neighbours(
            EntryKind.EVENTS,
            question.text,
            history,
            self.query,
            among,
            inverted=bool(left_out and not own),
            own=own.vectors if own else None,
        )
        self.matches = fusion.lifted(self.words, fusion.lifts_of(near, self.query, self.words))
        self._left_out = left_out

    def best(self) -> list[tuple[int, float]]:
        """Ids and scores, best first."""
        found, period = self._best(self.matches), self._question.period
        inside = self._in_period(max(found.values(), default=0.0))
        timeline = self._timeline([*found, *inside])
        scores = timeline.by_row(inside | found)
        rows = np.array([row for row in scores if timeline.sessions[row] != self._left_out], np.intp)
        factors = np.ones(len(rows))
        if period and period.closeness(timeline.times[rows]).any():
            factors = period.factors(timeline.times[rows])
        by_words = found if self.matches is self.words else self._best(self.words)
        shares = statements.shares_of_repeats(timeline, self._question, timeline.by_row(by_words))
        scores = {
            row: scores[row] * factor * shares.get(row, 1.0)
            for row, factor in zip(rows.tolist(), factors.tolist(), strict=True)
        }
        stated = statements.on_the_subject(timeline, self._question, scores)
        for row in statements.newest_words(timeline, stated, scores)[:2]:
            scores[row] = max(scores[row], _WEIGHTS["newest_word"] * scores[stated[0]])
        ranked = [(int(timeline.ids[row]), score) for row, score in scores.items()]
        return sorted(ranked, key=lambda hit: (-hit[1], -hit[0]))

    def _within_the_times(self, ids: Ids) -> Ids:
        return np.intersect1d(ids, self._searcher.containing((), self._times))

    def _best(self, matches: Scored) -> dict[int, float]:
        limit = (_HITS_WITH_PHRASES if self.query.phrases else _HITS) + len(self._unwanted)
        ids, scores = (column.tolist() for column in matches.best(limit))
        return {id: score for id, score in zip(ids, scores, strict=True) if id not in self._unwanted}

    def _in_period(self, best: float) -> dict[int, float]:
        """The period's own best matches or, if it has none, its newest events."""
        if not (period := self._question.period):
            return {}
        times = self._times
        within = replace(
            times,
            after=period.start if times.after is None else max(period.start, times.after),
            before=period.end if times.before is None else min(period.end, times.before),
        )
        if matches := self._best(self._searcher.search(self.query.terms, within)):
            return matches
        ids = [id for id in self._searcher.containing((), within).tolist() if id not in self._unwanted]
        score = _WEIGHTS["unmatched_in_period"] * (best or fusion.query_weight(self.query, self.words))
        return dict.fromkeys(ids[:_HITS], score)

    def _timeline(self, ids: list[int]) -> Timeline:
        if self._of_user:
            return self._of_user.timeline
        return Timeline().extended(sessions.timeline_by_ids(*self._snapshot.scope, set(ids)))
