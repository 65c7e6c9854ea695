"""The event stage of ranking: how likely each event of a session is to be evidence for a query.

An answer often follows the message that has the question's words, and a discussion keeps to its subject for many
turns. So an event's features are its own BM25 score and those of the events around it, each divided by the best
score. Only events within reach of a match get features, so the work grows with the matches and not with the
session.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sheaf.ranking.model import MODEL, Features

_REACH = 24


def event_features(scores: Mapping[int, float], last_sequence: int) -> tuple[NDArray[np.int64], Features]:
    """From the BM25 scores by sequence: the log's sequences within reach of a match, and their features."""
    matched = np.array(sorted(scores))
    # Gaps that no feature spans are closed up.
    rows = _REACH + np.append(0, np.cumsum(np.minimum(np.diff(matched), 2 * _REACH + 1)))
    own = np.zeros(rows[-1] + _REACH + 1)
    own[rows] = np.array([scores[sequence] for sequence in matched.tolist()]) / max(scores.values())
    decay = np.exp(-np.abs(np.arange(-_REACH, _REACH + 1)) / MODEL["event_window"]["decay_events"])
    nearby = np.convolve(own**2, decay, "same")
    features = {
        "own_score": own,
        "nearby_scores": nearby / nearby.max(),
        "score_two_before": np.roll(own, 2),
        "score_before": np.roll(own, 1),
        "score_after": np.roll(own, -1),
    }
    every_row = np.arange(len(own))
    nearest = np.searchsorted((rows[1:] + rows[:-1]) / 2, every_row)
    sequences = matched[nearest] + every_row - rows[nearest]
    in_log = (sequences > 0) & (sequences <= last_sequence)
    return sequences[in_log], {name: values[in_log] for name, values in features.items()}
