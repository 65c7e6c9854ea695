"""The event stage of ranking: how likely each event of a session is to be evidence for a query.

An answer often follows the message that has the question's words, and a discussion keeps to its subject for many
turns. So an event's features are its own BM25 score and those of the events around it, each divided by the best
score. With a model, the same goes for their nearness in meaning. Only events within reach of a match get features,
so the work grows with the matches and not with the session.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf.ranking.model import MODEL, Features, Floats

_REACH = 24
_WINDOW = MODEL["event_window"]


class Near(NamedTuple):
    """An event that is among the nearest in meaning."""

    nearness: float
    is_users: bool


class Meaning(NamedTuple):
    # By sequence. Never empty.
    near: Mapping[int, Near]
    trust: float
    # About what an event scores that has all of the query's words.
    query_weight: float
    # Of the session's events.
    average_tokens: float
    users_share: float


class EventFeatures(NamedTuple):
    sequences: NDArray[np.int64]
    stages: dict[str, Features]


def event_features(
    scores: Mapping[int, float], last_sequence: int, meaning: Meaning | None = None
) -> EventFeatures:
    """For the log's sequences within reach of a match. `scores` are BM25's, by sequence."""
    near = meaning.near if meaning else {}
    matched = np.array(sorted({*scores, *near}))
    # Gaps that no feature spans are closed up.
    rows = _REACH + np.append(0, np.cumsum(np.minimum(np.diff(matched), 2 * _REACH + 1)))

    def column(values: Mapping[int, float]) -> Floats:
        spread = np.zeros(rows[-1] + _REACH + 1)
        spread[rows] = [values.get(sequence, 0.0) for sequence in matched.tolist()]
        return spread

    bm25 = column(scores)
    own = bm25 / max(scores.values(), default=1.0)
    words = {
        "own_score": own,
        "nearby_scores": _nearby(own),
        "score_two_before": np.roll(own, 2),
        "score_before": np.roll(own, 1),
        "score_after": np.roll(own, -1),
    }
    stages = {"event": words}
    if meaning:
        nearness = column({sequence: each.nearness for sequence, each in near.items()})
        users = column({sequence: each.nearness * each.is_users for sequence, each in near.items()})
        around, chat = _nearby(nearness), _chat(meaning)
        coverage = np.minimum(bm25 / meaning.query_weight, 1)
        unmatched = (1 - coverage.max()) ** 2
        added = {
            "nearness": nearness,
            "nearby_nearness": around,
            # The less of the query any event has, the less its words say.
            "unmatched_nearness": unmatched * nearness,
            # In a chat with an assistant the facts are the user's, and a subject lasts for few turns.
            "chat_users_nearness": chat * users,
            "chat_own_score": chat * own,
            "chat_full_match": chat * coverage**3,
            "chat_nearness": chat * nearness,
            "chat_nearby_nearness": chat * around,
            "muted_nearby_scores": min(chat + 2 * unmatched, 1.0) * words["nearby_scores"],
        }
        stages["event_meaning"] = {name: meaning.trust * values for name, values in added.items()}
    every_row = np.arange(len(own))
    nearest = np.searchsorted((rows[1:] + rows[:-1]) / 2, every_row)
    sequences = matched[nearest] + every_row - rows[nearest]
    in_log = (sequences > 0) & (sequences <= last_sequence)
    return EventFeatures(
        sequences[in_log],
        {
            stage: {name: values[in_log] for name, values in features.items()}
            for stage, features in stages.items()
        },
    )


def _nearby(own: Floats) -> Floats:
    decay = np.exp(-np.abs(np.arange(-_REACH, _REACH + 1)) / _WINDOW["decay_events"])
    nearby = np.convolve(own**2, decay, "same")
    return nearby / (nearby.max() or 1.0)


def _chat(meaning: Meaning) -> float:
    """1 for long replies to a user, and 0 for people who talk among themselves or in short turns."""
    length = np.interp(meaning.average_tokens, (_WINDOW["short_tokens"], _WINDOW["long_tokens"]), (0, 1))
    return float(length) * min(2 * (1 - meaning.users_share), 1.0)
