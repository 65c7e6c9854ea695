"""Finds the older events that may be evidence for a query: a session's own, and those of its owner's other sessions."""

from __future__ import annotations

import numpy as np

from sheaf import v1
from sheaf.contract.events import Lane
from sheaf.ranking.model import MODEL, Floats
from sheaf_indexer.model.timeline import Mask, Rows
from sheaf_indexer.search.events.matches import EventMatches
from sheaf_indexer.search.events.ranker import EventFeatures, event_features
from sheaf_indexer.search.events.signals import signals_of
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store import sessions
from sheaf_indexer.store.sessions import EventRow

# The assembler chooses by cost too, so it gets this many times what its budget holds.
_OVERFETCH = 2.5
_SNIPPET_CHARS = 600
_LEAST = MODEL["least_logit"]


class EventRecall:
    def __init__(self, matches: EventMatches, retriever: Retriever) -> None:
        self.matches, self._timeline, self._signals = (
            matches,
            matches.timeline,
            signals_of(matches, retriever),
        )

    def features(self) -> EventFeatures | None:
        return event_features(self._timeline, self.matches.question, self._signals)

    def likeliest(self, max_tokens: int) -> dict[EventRow, float]:
        """Each with its logit, best first."""
        if not (found := self.features()):
            return {}
        timeline, (rows, stages) = self._timeline, found
        logits = MODEL.summed_logits(stages)
        self._lift_statements(rows, logits)
        wanted = self._wanted(rows, logits)
        most = int(_OVERFETCH * max_tokens / min(timeline.average_tokens, 30)) + 8
        if np.count_nonzero(wanted) > most:
            wanted &= logits >= np.partition(logits[wanted], -most)[-most]
        rows, logits = rows[wanted], logits[wanted]
        order = np.lexsort((-timeline.ids[rows], -logits))
        costs = np.minimum(timeline.tokens[rows[order]], max(max_tokens / 8, 50))
        order = order[np.cumsum(costs) - costs < _OVERFETCH * max_tokens + 200][:most]
        ranked = dict(zip(timeline.ids[rows[order]].tolist(), logits[order].tolist(), strict=True))
        stored = sessions.rows_by_ids(*self.matches.snapshot.scope, ranked)
        return {stored[id]: logit for id, logit in ranked.items() if id in stored}

    def snippet(self, row: EventRow, event: v1.Event) -> str:
        """Empty unless the event is a long match."""
        if (
            len(event.content) <= _SNIPPET_CHARS
            or self._timeline.rows_of([row.id])[0] not in self._signals.scores
        ):
            return ""
        return self.matches.snippet(row.id, event, _SNIPPET_CHARS)

    def _lift_statements(self, rows: Rows, logits: Floats) -> None:
        best, newest = logits.max(), self._signals.newest_words
        for chosen, least in (
            (self._signals.possible_updates, _LEAST["possible_update"]),
            (newest[1:], best + _LEAST["next_newest_word"]),
            (newest[:1], best + _LEAST["newest_word"]),
        ):
            places = rows.searchsorted(chosen)
            logits[places] = np.maximum(logits[places], least)

    def _wanted(self, rows: Rows, logits: Floats) -> Mask:
        timeline, matched = self._timeline, np.zeros(len(self._timeline), np.bool_)
        matched[list(self._signals.scores)] = True
        answers = np.roll(matched & timeline.is_users, 1) & timeline.is_reply
        # A session's own events belong in its view anyway. Another's need a reason to be there.
        has_reason = (timeline.sessions[rows] == self.matches.session.id) | (matched | answers)[rows]
        has_reason |= logits >= min(logits.max(), _LEAST["other_session"])
        matched[list(self._signals.nearness)] = True
        lanes = timeline.lanes[rows]
        wanted: Mask = has_reason & ((lanes == Lane.CONVERSATION) | ((lanes == Lane.NOTES) & matched[rows]))
        return wanted
