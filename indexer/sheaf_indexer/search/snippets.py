"""The part of a text that best matches a query."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from sheaf import v1
from sheaf.contract.events import searchable_text
from sheaf.text import sentences
from sheaf.text.query import Query
from sheaf.text.term_matcher import TermMatcher
from sheaf_indexer.index.entries import (
    EVENT_PASSAGE,
)
from sheaf_indexer.index.protocol import Scored, Scores


def term_weights(query: Query, matches: Scored) -> dict[str, float]:
    return {term.text: term.weight * idf for term, (idf, _) in zip(query.terms, matches.idfs, strict=True)}


def best_snippet(text: str, weights: Mapping[str, float], chars: int) -> tuple[int, int]:
    """The start and end of the best sentence, with as many neighbours as `chars` allows."""
    cuts = [0, *sentences.split(text)]
    finder, ordered = TermMatcher(list(weights)), list(weights.values())
    found = finder.find_in_each([text[start:end] for start, end in pairwise(cuts)])
    scores = [sum(weight for number, weight in enumerate(ordered) if bits >> number & 1) for bits in found]
    first = last = scores.index(max(scores))
    while last + 1 < len(scores) and cuts[last + 2] - cuts[first] <= chars:
        last += 1
    while first and cuts[last + 1] - cuts[first - 1] <= chars:
        first -= 1
    piece = text[cuts[first] : cuts[last + 1]]
    start = cuts[first] + len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def event_snippet(event: v1.Event, scores: Scores, weights: Mapping[str, float], chars: int) -> str:
    text = searchable_text(event)
    if len(text) <= chars:
        return text
    spans = [match.span() for match in EVENT_PASSAGE.finditer(text)]
    start, end = spans[min(int(scores.argmax()), len(spans) - 1)]
    around = text[max(start - 200, 0) : end + chars]
    start, end = best_snippet(around, weights, chars)
    return around[start:end]
