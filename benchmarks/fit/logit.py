"""A conditional logit: for each question, a softmax over its candidates.

The loss is the cross-entropy between that softmax and how the question's evidence is spread over the candidates.
It is convex, so Newton's method from zero finds the one best set of weights, with no seed and no starting guess.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheaf.ranking.model import Floats

# Keeps a weight finite when its feature alone tells the evidence apart, and at zero when it tells nothing.
_L2 = 1e-4
_MAX_STEPS = 50
_CONVERGED = 1e-7


class Example(NamedTuple):
    """One question. Each array has a row for each candidate."""

    features: Floats
    # The part of the logit that is not fitted.
    offsets: Floats
    # How much evidence the candidate holds. Some candidate must hold some.
    evidence: Floats


def fit(groups: Sequence[Sequence[Example]]) -> Floats:
    """Each group counts the same, however many examples it has."""
    examples = [example for group in groups for example in group]
    sizes = [len(example.offsets) for example in examples]
    starts = np.cumsum([0, *sizes[:-1]])
    shares = np.array([1 / (len(groups) * len(group)) for group in groups for _ in group])
    row_shares = np.repeat(shares, sizes)
    features = np.concatenate([example.features for example in examples])
    offsets = np.concatenate([example.offsets for example in examples])
    target = np.concatenate([example.evidence / example.evidence.sum() for example in examples])

    def log_softmax(weights: Floats) -> Floats:
        logits = features @ weights + offsets
        return logits - np.repeat(np.logaddexp.reduceat(logits, starts), sizes)

    def loss(weights: Floats) -> float:
        return float(-(row_shares * target) @ log_softmax(weights) + _L2 / 2 * weights @ weights)

    weights = np.zeros(features.shape[1])
    for _ in range(_MAX_STEPS):
        chances = np.exp(log_softmax(weights))
        gradient = features.T @ (row_shares * (chances - target)) + _L2 * weights
        means = np.add.reduceat(features * chances[:, None], starts)
        hessian = (features.T * (row_shares * chances)) @ features - (means.T * shares) @ means
        step = np.linalg.solve(hessian + _L2 * np.eye(len(weights)), gradient)
        if np.abs(step).max() < _CONVERGED:
            return weights
        current = loss(weights)
        while loss(weights - step) > current + 1e-12:
            step /= 2
        weights = weights - step
    raise ArithmeticError(f"the fit did not converge in {_MAX_STEPS} steps")
