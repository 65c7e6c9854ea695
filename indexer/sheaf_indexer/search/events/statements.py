"""Puts the user's own word first: ahead of a reply that repeats it, and the newest ahead of what it replaced.

Matches are given as a score for each row of a timeline.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf.text.statements import Cue
from sheaf_indexer.model.timeline import Timeline
from sheaf_indexer.search.events.question import Question

_WEIGHTS = MODEL["statements"]
_LONG_TOKENS = MODEL["event_window"]["long_reply_tokens"]


def shares_of_repeats(
    timeline: Timeline, question: Question, scores: Mapping[int, float]
) -> dict[int, float]:
    """The factors that put long replies behind the user's best message, unless they have far more of the words."""
    if question.is_about_a_reply or not scores:
        return {}
    rows, values = np.array(list(scores)), np.array(list(scores.values()))
    best = values[timeline.is_users[rows]].max(initial=0.0)
    ceiling = _WEIGHTS["repeat_at_most"] * best
    repeats = timeline.is_reply[rows] & (timeline.tokens[rows] > _LONG_TOKENS) & (values > ceiling)
    repeats &= _WEIGHTS["repeat_from"] * values <= best
    return dict(zip(rows[repeats].tolist(), (ceiling / values[repeats]).tolist(), strict=True))


def on_the_subject(timeline: Timeline, question: Question, scores: Mapping[int, float]) -> list[int]:
    """The user's statements that match nearly as well as the best of them. Best first."""
    if question.is_about_a_reply or not scores:
        return []
    rows = np.array(list(scores))
    rows = rows[timeline.has(Cue.STATES, rows)]
    # Of a period that is asked about, the newest word is the last one in it.
    if question.period and len(rows):
        closeness = question.period.closeness(timeline.times[rows])
        rows = rows[closeness == closeness.max()]
    ranked = sorted(rows.tolist(), key=lambda row: -scores[row])
    if not ranked or scores[ranked[0]] < _WEIGHTS["least_of_best_match"] * max(scores.values()):
        return []
    least = _WEIGHTS["least_of_best_statement"] * scores[ranked[0]]
    return [row for row in ranked if scores[row] >= least]


def newest_words(timeline: Timeline, statements: list[int], scores: Mapping[int, float]) -> list[int]:
    """The newest statement, and then the next likeliest to hold now, since the first may be beside the point.

    None if only one statement matches at all and it tells of no change, since it then replaces nothing.
    """
    rows, matches = np.array(statements, np.intp), np.array(list({*scores, *statements}), np.intp)
    changes = rows[timeline.has(Cue.CHANGES, rows)]
    if not len(changes) and np.count_nonzero(timeline.has(Cue.STATES, matches)) < 2:
        return []
    # There, a later word is mostly someone else's, and replaces nothing unless it says just that.
    if timeline.is_of_a_group:
        return timeline.newest(changes[timeline.tokens[changes] <= _LONG_TOKENS], 1)
    return list(
        dict.fromkeys(timeline.newest(rows, 1) + timeline.newest(changes, 1) + timeline.newest(rows, 2))
    )


def possible_updates(timeline: Timeline, question: Question, scores: Mapping[int, float]) -> list[int]:
    """The best statement, however weak, and the newest few after it that match at all.

    "Ran a 5k in 25:50" has one word of "What is my 5k personal best?", and the old record has all.
    """
    rows = np.array(list(scores), np.intp)
    rows = rows[timeline.has(Cue.STATES, rows)]
    if not len(rows) or question.is_about_a_reply or question.period or timeline.is_of_a_group:
        return []
    values = np.array([scores[row] for row in rows.tolist()])
    best = int(rows[values.argmax()])
    later = rows[timeline.is_after(best)[rows] & (values >= _WEIGHTS["least_of_an_update"] * values.max())]
    return [best, *timeline.newest(later, 2)]
