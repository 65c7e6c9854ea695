"""Adds what a model finds to the scores of the words, so that all later stages see one kind of match."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf.text.query import Origin, Query, QueryTerm
from sheaf_indexer.index.protocol import Ids, Scored, Scores
from sheaf_indexer.search.dense import ByPassage, Neighbours

_WEIGHTS = MODEL["fusion"]
# So many entries at most match by meaning.
_NEAREST_ENTRIES = 30


def query_weight(query: Query, words: Scored) -> float:
    """About what a passage scores that has each typed word once."""
    return sum(term.weight * idf for term, idf, _ in _typed(query, words)) or 1.0


def _typed(query: Query, words: Scored) -> list[tuple[QueryTerm, float, bool]]:
    """Each with its IDF, and whether any entry has it."""
    pairs = zip(query.terms, words.idfs, strict=True)
    return [(term, *idf) for term, idf in pairs if term.origin is Origin.TYPED and term.selects]


def lifts_of(neighbours: Neighbours, query: Query, words: Scored) -> ByPassage:
    """A share of what the whole query would score, so vectors count most where no passage has many of its words."""
    if not neighbours.nearness:
        return {}
    weight, typed = query_weight(query, words), _typed(query, words)
    if len({term.word for term, _, _ in typed}) <= _WEIGHTS["keywords"] and all(
        found for _, _, found in typed
    ):
        weight = min(weight, float(words.best(1)[1].sum()) or weight)
    unit = _WEIGHTS["lift"] * neighbours.trust * weight
    return {
        id: {number: unit * nearness for number, nearness in passages.items()}
        for id, passages in islice(neighbours.nearness.items(), _NEAREST_ENTRIES)
        if max(passages.values()) >= _WEIGHTS["least_nearness"]
    }


def lifted(base: Scored, lifts: ByPassage) -> Scored:
    return _Lifted(base, lifts) if lifts else base


class _Lifted:
    """`base`, with lifts added to some passages. An entry with a lift is a match, so it must pass any filter."""

    def __init__(self, base: Scored, lifts: ByPassage) -> None:
        self._base, self.idfs = base, base.idfs
        self._lifted: dict[int, tuple[Scores, float]] = {}
        for id, (scores, whole) in base.passage_scores(list(lifts)).items():
            lifted = scores.copy()
            for number, lift in lifts[id].items():
                # The index may have another version of the document.
                lifted[min(number, len(lifted) - 1)] += lift
            self._lifted[id] = (lifted, whole)

    @property
    def total(self) -> int:
        return self._base.total + len(self._joined)

    def best(self, limit: int) -> tuple[Ids, Scores]:
        ids, scores = self._base.best(limit)
        lifted = sorted(self._lifted)
        kept = ~np.isin(ids, lifted, kind="sort")
        own = [some.max() + whole for some, whole in map(self._lifted.__getitem__, lifted)]
        ids, scores = (
            np.append(np.array(lifted, np.int64), ids[kept]),
            np.append(np.array(own, np.float32), scores[kept]),
        )
        order = np.argsort(-scores, kind="stable")[:limit]
        return ids[order], scores[order]

    def among(self, ids: Sequence[int]) -> set[int]:
        return self._base.among(ids) | self._lifted.keys() & ids

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        others = [id for id in ids if id not in self._lifted]
        found = self._base.passage_scores(others) if others else {}
        return found | {id: self._lifted[id] for id in ids if id in self._lifted}

    @cached_property
    def _joined(self) -> set[int]:
        return self._lifted.keys() - self._base.among(list(self._lifted))
