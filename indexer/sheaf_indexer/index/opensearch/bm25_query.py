"""Sheaf's BM25 as OpenSearch clauses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sheaf_indexer.index import bm25
from sheaf_indexer.index.bm25 import MAX_FREQUENCY
from sheaf_indexer.index.opensearch.mapping import SCORED_PASSAGES
from sheaf_indexer.index.opensearch.transport import Json
from sheaf_indexer.index.protocol import Scores

_SATURATED = (
    "double f = Math.min(_score, params.most);"
    " return params.weight * f / (f + params.base + params.slope * doc[params.length].value);"
)


class Totals(NamedTuple):
    entries: int
    passages: int
    terms: int


class Scoring:
    """An entry scores its best passage, and a share of its text as a whole."""

    def __init__(self, weights: dict[str, float], totals: Totals) -> None:
        self.weights = weights
        entries, passages, terms = (max(total, 1) for total in totals)
        self._passage_length, self._entry_length = terms / passages, terms / entries

    def best_passage(self, *, listing: bool = False) -> list[Json]:
        """With `listing`, each hit has what `listed_passages` reads."""
        each = self._clauses(
            "passages.terms", "passages.length", 1.0, bm25.K1, self._passage_length, MAX_FREQUENCY
        )
        best: Json = {"path": "passages", "score_mode": "max", "query": {"bool": {"should": each}}}
        if listing:
            best["inner_hits"] = {"size": SCORED_PASSAGES, "_source": False, "stored_fields": "_none_"}
        return [{"nested": best}] if each else []

    def whole(self) -> list[Json]:
        return self._clauses("whole", "length", bm25.WHOLE_SHARE, bm25.WHOLE_K1, self._entry_length, 2**30)

    def whole_score(self, frequencies: Scores, length: int) -> float:
        """What `whole` gives an entry that has each of the terms so many times."""
        norm = bm25.norms(np.array([length], np.float32), self._entry_length, bm25.WHOLE_K1)
        saturated = bm25.saturated(frequencies, norm, bm25.WHOLE_K1)
        return bm25.WHOLE_SHARE * float(saturated @ np.array(list(self.weights.values())))

    def _clauses(
        self, field: str, length: str, share: float, k1: float, mean_length: float, most: int
    ) -> list[Json]:
        shape = {
            "length": length,
            "most": most,
            "base": k1 * (1 - bm25.B),
            "slope": k1 * bm25.B / mean_length,
        }
        return [
            {
                "script_score": {
                    "query": {"term": {field: term}},
                    "script": {"source": _SATURATED, "params": shape | {"weight": share * weight * (k1 + 1)}},
                }
            }
            for term, weight in self.weights.items()
        ]


def listed_passages(hit: Json) -> dict[int, float]:
    """The scores of a hit's best passages, by their offset in it."""
    passages = hit["inner_hits"]["passages"]["hits"]["hits"] if "inner_hits" in hit else ()
    return {passage["_nested"]["offset"]: passage["_score"] for passage in passages}
