"""Finds the user's newest word on a subject, so that what has changed since is never outranked by what it replaced."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf.text.statements import Cue
from sheaf_indexer.model.timeline import Timeline
from sheaf_indexer.search.events.question import Question

_WEIGHTS = MODEL["updates"]
_SHORT_TOKENS = 60


def statements_on(timeline: Timeline, question: Question, strengths: Mapping[int, float]) -> dict[int, float]:
    """Of matches by row, the user's statements that match nearly as well as the best of them. Best first."""
    if question.is_about_a_reply or not strengths:
        return {}
    rows = np.array(list(strengths))
    rows = rows[timeline.has(Cue.STATES, rows)]
    # Of a period that is asked about, the newest word is the last one in it.
    if question.period and (inside := question.period.closeness(timeline.times[rows]) > 0).any():
        rows = rows[inside]
    ranked = sorted(rows.tolist(), key=lambda row: -strengths[row])
    if not ranked or strengths[ranked[0]] < _WEIGHTS["least_of_best_match"] * max(strengths.values()):
        return {}
    least = _WEIGHTS["least_of_best_statement"] * strengths[ranked[0]]
    return {row: strengths[row] for row in ranked if strengths[row] >= least}


def newest_words(timeline: Timeline, statements: Mapping[int, float]) -> list[int]:
    """The newest statement, and then the newest that tells of a change, since the first may be beside the point."""
    rows = np.array(list(statements), np.intp)
    changes = rows[timeline.has(Cue.CHANGES, rows)]
    # There, a later word is mostly someone else's, and replaces nothing unless it says just that.
    if timeline.is_of_a_group:
        return timeline.newest(changes[timeline.tokens[changes] <= _SHORT_TOKENS], 1)
    return list(
        dict.fromkeys(timeline.newest(rows, 1) + timeline.newest(changes, 1) + timeline.newest(rows, 2))
    )
