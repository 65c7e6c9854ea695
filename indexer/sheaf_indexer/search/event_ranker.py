"""How likely each event of a session is to bear on a query. Plain arithmetic over arrays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Log odds, rounded from a conditional logit fitted on chats and meetings. An answer often follows the
# message that has the question's words, and a discussion keeps to its subject for many turns.
_OWN = 2.0
_NEIGHBOURS = {-2: 0.4, -1: 1.1, 1: 0.5}
_NEARBY = 4.3
_NEARBY_EVENTS = 8.0
_REACH = 24


def event_logits(sequences: NDArray[np.int64], scores: Floats) -> tuple[NDArray[np.int64], Floats]:
    """The sequences within reach of a match, and their odds."""
    # Gaps beyond reach are closed, so that the work follows the matches and not the session's length.
    order = np.argsort(sequences)
    sequences, scores = sequences[order], scores[order] / scores.max()
    indices = _REACH + np.append(0, np.cumsum(np.minimum(np.diff(sequences), 2 * _REACH + 1)))
    own = np.zeros(indices[-1] + _REACH + 1)
    own[indices] = scores
    nearby = np.convolve(own**2, np.exp(-np.abs(np.arange(-_REACH, _REACH + 1)) / _NEARBY_EVENTS), "same")
    logit = _OWN * own + _NEARBY * nearby / nearby.max()
    for offset, weight in _NEIGHBOURS.items():
        logit += weight * np.roll(own, -offset)
    everywhere = np.arange(len(own))
    nearest = np.searchsorted((indices[1:] + indices[:-1]) / 2, everywhere)
    return sequences[nearest] + everywhere - indices[nearest], logit
