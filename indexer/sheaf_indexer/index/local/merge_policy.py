"""Chooses segments to merge, and puts the result in their place."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sheaf_indexer.index.local.searcher import Part
from sheaf_indexer.index.local.segment import Segment

_PER_TIER = 8
# Merging larger segments would cost more memory than their number costs time.
_FULL_PASSAGES, _FULL_BYTES = 4000, 8 << 20
_DEAD_SHARE = 0.3


def due(parts: Sequence[Part]) -> list[Part]:
    tiers: dict[int, list[Part]] = defaultdict(list)
    for part in parts:
        passages = int(part.segment.sizes[part.live].sum())
        if len(part.segment.lengths) - passages > _DEAD_SHARE * len(part.segment.lengths):
            return [part]
        if passages < _FULL_PASSAGES and part.segment.size < _FULL_BYTES:
            tiers[int(math.log(passages + 1, _PER_TIER))].append(part)
    return next((tier[: 4 * _PER_TIER] for _, tier in sorted(tiers.items()) if len(tier) >= _PER_TIER), [])


def swapped(parts: Sequence[Part], merged: Sequence[Part], result: Segment) -> list[Part] | None:
    """`parts` with `result` for the `merged` ones, keeping deletions made since the merge began.

    None if one of those has gone, since the result might then bring erased terms back.
    """
    now = {part.segment.name: part.live for part in parts}
    if any(part.segment.name not in now for part in merged):
        return None
    live = np.concatenate([now.pop(part.segment.name)[part.live] for part in merged])
    return [*(part for part in parts if part.segment.name in now), Part(result, live)]
