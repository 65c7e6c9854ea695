"""The ranking formula, which every index back end shares."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

K1 = 0.7
B = 0.6
# An entry scores its best passage plus this share of its text as a whole.
WHOLE_SHARE = 0.2
# A term that is all over a long text says more about it than one that is repeated in a passage.
WHOLE_K1 = 2.0


def idf(doc_freq: int, doc_count: int) -> float:
    return math.log(1 + (doc_count - doc_freq + 0.5) / (doc_freq + 0.5))


def norms(lengths: NDArray[np.float32], mean_length: float, k1: float = K1) -> NDArray[np.float32]:
    return lengths * np.float32(k1 * B / mean_length) + np.float32(k1 * (1 - B))


def saturated(
    frequencies: NDArray[np.float32], norms: NDArray[np.float32], k1: float = K1
) -> NDArray[np.float32]:
    return frequencies * np.float32(k1 + 1) / (frequencies + norms)


MAX_FREQUENCY = 255
