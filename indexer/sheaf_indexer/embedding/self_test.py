"""Measures a model on the collection's own text, for each script, so that it counts only as far as it works there.

A few words are cut from each passage of a sample, and asked as a query. A model that reads the language puts the
passage first. The score is the mean reciprocal rank. Only passages that lack most of those words count as rivals,
so a collection of near-duplicates is not held against the model.
"""

from __future__ import annotations

import random
from collections.abc import Mapping
from statistics import fmean

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf.text import analyzer
from sheaf_indexer.embedding.inputs import LATIN, script_of
from sheaf_indexer.index.vector.protocol import unit
from sheaf_indexer.inference.protocol import Embedder
from sheaf_indexer.store.vector_sets import VectorSet

SAMPLE = 256
_QUERIES = 64
_CUTS_TRIED = 6
# In UTF-8, where the scripts that say more in a character also take more bytes for it.
_QUERY_BYTES, _SHORTEST_BYTES = 120, 24
_RETEST_FROM = 1.25


def scripts_due(vector_set: VectorSet) -> list[str]:
    """All of them each time that a backlog has doubled the vectors, and at its end those that have grown."""
    if vector_set.done < vector_set.total:
        return list(vector_set.sizes) if vector_set.done > 2 * vector_set.done_at_test else []
    tested = vector_set.tested_sizes
    return [
        script for script, size in vector_set.sizes.items() if size > _RETEST_FROM * tested.get(script, -1)
    ]


def record(vector_set: VectorSet, read: VectorSet, scores: Mapping[str, float | None]) -> None:
    """`read` is the set as it was when the samples were drawn."""
    vector_set.done_at_test = read.done
    for script, score in scores.items():
        vector_set.tested_sizes[script] = read.sizes[script] if read.done == read.total else 0
        if score is not None:
            vector_set.scores[script] = score


def self_test(embedder: Embedder, script: str, vectors: Mapping[str, bytes]) -> float | None:
    """`vectors` is the sample, by text. None if it is empty."""
    texts = list(vectors)
    cuts = [(own, cut) for own, text in enumerate(texts) if (cut := _cut(text, script))][:_QUERIES]
    if not cuts:
        return 1.0 if texts else None
    passages = unit(np.stack([np.frombuffer(vector, np.int8) for vector in vectors.values()]))
    queries = unit(embedder.in_background([cut for _, cut in cuts], as_queries=True))
    terms, reciprocal_ranks = [set(analyzer.terms(text)) for text in texts], []
    for (own, cut), query in zip(cuts, queries, strict=True):
        # A cut with nothing in it for the model says nothing about it.
        if query.any() and len(query) == passages.shape[1]:
            asked, similarities = set(analyzer.terms(cut)), (passages * query).sum(axis=1)
            ahead = np.flatnonzero(similarities > similarities[own]).tolist()
            reciprocal_ranks.append(
                1 / (1 + sum(2 * len(asked & terms[rival]) < len(asked) for rival in ahead))
            )
    return round(fmean(reciprocal_ranks or [1.0]), 3)


def trust(vector_set: VectorSet, query: str) -> float:
    """From 0 to 1. While vectors are missing it is less, since they favour the passages that have one."""
    weights, script, scores = MODEL["trust"], script_of(query), vector_set.scores

    def of(score: float) -> float:
        return min(
            max((score - weights["none_up_to"]) / (weights["full_from"] - weights["none_up_to"]), 0.0), 1.0
        )

    if script in vector_set.sizes:
        earned = of(scores.get(script, 0.0))
    else:
        main = max(vector_set.sizes, key=vector_set.sizes.__getitem__, default=LATIN)
        earned = weights["other_script"] * of(scores.get(main, 0.0))
    return earned * vector_set.done / max(vector_set.total, 1)


def _cut(text: str, script: str) -> str:
    """From below the headings, and at most half of what is there. Empty if none is found in the script."""
    data = text.rpartition("\n")[2].encode()
    length, generator = min(_QUERY_BYTES, len(data) // 2), random.Random(data)
    for _ in range(_CUTS_TRIED * (length >= _SHORTEST_BYTES)):
        start = generator.randrange(len(data) - length)
        words = data[start : start + length].decode(errors="ignore").split()
        if script_of(cut := " ".join(words[1:-1] if len(words) > 4 else words)) == script:
            return cut
    return ""
