"""How much of the query a document's picked sentences hold. `relevance` and `confidence` report it."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.ranking.model import MODEL
from sheaf_assembler.evidence.sentences import Sentences


def coverage(sentences: Sentences, rows: Sequence[int]) -> float:
    """From 0 to 1. Terms count fully when they stand together, and partly when they are spread out."""
    query, picked, weights = sentences.query, set(rows), MODEL["coverage"]
    anywhere, in_one_place = 0, 0.0
    for row in rows:
        near = sentences.above[row] | sentences.terms[row]
        if (previous := sentences.previous[row]) in picked:
            near |= sentences.terms[previous]
        anywhere |= near
        in_one_place = max(in_one_place, query.coverage(near))
    return weights["in_one_place"] * in_one_place + weights["anywhere"] * query.coverage(anywhere)


def relevance(sentences: Sentences, rows: Sequence[int]) -> v1.Relevance.ValueType:
    """By words or by meaning, whichever says more."""
    nearness = max((sentences.excerpt[row].nearness for row in rows), default=0.0)
    covered = max(
        coverage(sentences, rows), nearness * sentences.meaning.trust * sentences.meaning.best_similarity
    )
    if covered >= MODEL["coverage"]["high_from"]:
        return v1.RELEVANCE_HIGH
    return v1.RELEVANCE_MEDIUM if covered >= MODEL["coverage"]["medium_from"] else v1.RELEVANCE_LOW
