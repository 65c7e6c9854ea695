"""Keeps near-duplicates and generated files from filling the top of a ranking.

It reads down the ranking and keeps each document that is not generated and is like fewer than two that are kept
already. Most rankings have nothing else in their first few, and it stops there. Otherwise it reads on until it has
kept enough, and all that it has not kept is demoted together, so their order among themselves stays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf_indexer.model.document import GENERATED, SIGNATURE_BYTES

_WEIGHTS = MODEL["duplicates"]
WINDOW = 12
_DEEPEST = 2000
_ALIKE_KEPT = 2


class Thinned(NamedTuple):
    # The score of each document that keeps its place, best first.
    kept: dict[int, float]
    # How many near-duplicates stood before the last that was kept.
    passed: int


# From a limit, the ids and the scores of the best matches.
Best = Callable[[int], tuple[list[int], list[float]]]


def thinned(best: Best, signatures_of: Callable[[Sequence[int]], dict[int, bytes]]) -> Thinned | None:
    """None if nothing would change places."""
    kept: dict[int, float] = {}
    leaders = np.empty((0, SIGNATURE_BYTES), np.uint8)
    read = skipped = passed = 0
    floor, moves = 0.0, False
    while len(kept) < WINDOW and read < _DEEPEST:
        ids, scores = best(min(max(4 * read, WINDOW), _DEEPEST))
        ids, scores = ids[read:], scores[read:]
        if not ids or scores[0] < floor:
            break
        signatures = signatures_of(ids)
        rows, usable = _matrix([signatures.get(id, b"") for id in ids])
        if (
            not read
            and GENERATED not in signatures.values()
            and _alike(rows, rows).sum(axis=1).max() <= _ALIKE_KEPT
        ):
            return None
        alike = _alike(rows, leaders).sum(axis=1)
        for number, (id, score) in enumerate(zip(ids, scores, strict=True)):
            is_generated = signatures.get(id) == GENERATED
            if is_generated or (usable[number] and alike[number] >= _ALIKE_KEPT):
                floor, skipped = floor or _WEIGHTS["demotion"] * score, skipped + (not is_generated)
            elif len(kept) < WINDOW and score >= floor:
                kept[id] = score
                passed, moves = skipped, bool(floor)
                alike += _alike(rows, rows[number : number + 1])[:, 0]
                leaders = np.vstack([leaders, rows[number]])
        read += len(ids)
    return Thinned(kept, passed) if moves else None


def _matrix(signatures: list[bytes]) -> tuple[np.ndarray, list[bool]]:
    """A generated file has no signature, and nor has a document that an older parser read."""
    usable = [len(signature) == SIGNATURE_BYTES for signature in signatures]
    joined = b"".join(signature.ljust(SIGNATURE_BYTES, b"\0") for signature in signatures)
    return np.frombuffer(joined, np.uint8).reshape(-1, SIGNATURE_BYTES), usable


def _alike(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (some[:, None] == others).sum(axis=2) >= _WEIGHTS["similarity"] * SIGNATURE_BYTES  # type: ignore[no-any-return]
