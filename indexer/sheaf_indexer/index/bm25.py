"""BM25, which every index back end shares."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from sheaf.ranking.model import MODEL

K1, B, WHOLE_SHARE, WHOLE_K1 = (MODEL["bm25"][name] for name in ("k1", "b", "whole_text", "whole_text_k1"))
# A posting stores a term's frequency in one byte.
MAX_FREQUENCY = 255


def idf(doc_freq: int, doc_count: int) -> float:
    return math.log(1 + (doc_count - doc_freq + 0.5) / (doc_freq + 0.5))


def norms(lengths: NDArray[np.float32], mean_length: float, k1: float = K1) -> NDArray[np.float32]:
    return lengths * np.float32(k1 * B / mean_length) + np.float32(k1 * (1 - B))


def saturated(
    frequencies: NDArray[np.float32], norms: NDArray[np.float32], k1: float = K1
) -> NDArray[np.float32]:
    scores = frequencies * np.float32(k1 + 1)
    scores /= frequencies + norms
    return scores
