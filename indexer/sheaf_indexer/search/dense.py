"""Finds the passages or messages that are nearest to a query in meaning, and says how near each is.

Cosines differ in scale between models, and between queries. So a neighbour's nearness runs from 0, for the last of
the neighbours or for text that has nothing to do with the query, to 1 for the first. All are lower if even the
first is hardly related.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from sheaf.ranking.model import MODEL
from sheaf_indexer.index.vector.protocol import Nearest, Vectors, quantised, unit
from sheaf_indexer.inference.protocol import Floats

_WEIGHTS = MODEL["fusion"]
NEIGHBOURS = 100
_QUERY_CHARS, _HISTORY_CHARS, _MESSAGES = 1000, 300, 2

# By entry, the nearest first, and then by the number of the passage.
ByPassage = dict[int, dict[int, float]]


@dataclass(frozen=True, slots=True)
class Neighbours:
    nearness: ByPassage = field(default_factory=dict)
    trust: float = 0.0
    # Of the first, from 0 for unrelated text to 1 for the same.
    best_similarity: float = 0.0
    # The vector that they are near to.
    query: Floats | None = None


def query_texts(text: str, history: Sequence[str]) -> list[str]:
    """The question alone and, with history, after the last messages."""
    before = [message[:_HISTORY_CHARS] for message in history[-_MESSAGES:]]
    question = text[:_QUERY_CHARS]
    return [question, "\n".join([*before, question])] if before else [question]


def steered(vectors: Floats, search: Callable[[Floats], Neighbours], *, leans: bool) -> Neighbours:
    """`vectors` are those of `query_texts`. History cannot put first what a question that stands alone is far from."""
    if len(vectors) == 1:
        return search(unit(vectors[0]))
    share = _WEIGHTS["history_leaning" if leans else "history_standing_alone"]
    question, with_history = unit(vectors)
    mixed = search(unit((1 - share) * question + share * with_history))
    if leans:
        return mixed
    alone = search(question)
    for entry, passages in islice(mixed.nearness.items(), 1):
        if alone.nearness.get(entry, {}).get(next(iter(passages)), 0.0) >= _WEIGHTS["standing_alone_keeps"]:
            return mixed
    return alone


def neighbours(
    nearest: Callable[[Vectors, int], Nearest], probe: Floats, trust: float, query: Floats
) -> Neighbours:
    """`probe` stands for text that has nothing to do with the query."""
    if not (trust and query.any()):
        return Neighbours()
    found = nearest(quantised(query), NEIGHBOURS)
    similarities, unrelated = found.similarities.tolist(), float(query @ probe)
    floor = max([unrelated, *similarities[NEIGHBOURS - 1 :]])
    if not similarities or similarities[0] <= floor:
        return Neighbours()
    best = (similarities[0] - unrelated) / max(1 - unrelated, 1e-6)
    scale = min(best / _WEIGHTS["related_from"], 1.0) ** 2 / (similarities[0] - floor)
    nearness: ByPassage = {}
    for entry, number, similarity in zip(
        found.entries.tolist(), found.numbers.tolist(), similarities, strict=True
    ):
        if similarity > floor:
            nearness.setdefault(entry, {})[number] = scale * (similarity - floor)
    return Neighbours(nearness, trust, best, query)
