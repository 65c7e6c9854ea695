"""Finds a topic's terms in a text, and weighs them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from sheaf.internal.v1 import Term
from sheaf.text.query import phrases_in
from sheaf.text.term_matcher import TermMatcher


class Topic:
    """A set of the topic's terms is an integer with a bit for each."""

    def __init__(self, terms: Sequence[Term], phrases: Iterable[str] = ()) -> None:
        self._terms = terms
        self._weights = [term.weight for term in terms]
        self.hits = TermMatcher([term.text for term in terms]).find
        self._phrases = list(phrases)
        self._sums: dict[int, float] = {0: 0.0}
        # What a text could score at most, and what a collection that covered the topic would allow.
        self.attainable = sum(term.weight for term in terms if term.found)
        self._whole = self.attainable + sum(term.weight * _absence(term) for term in terms if not term.found)
        # Pairs of an alphabet's letters stand in most sentences by chance, so half of them mean little.
        letter_pairs = sum(
            term.weight for term in terms if "\u0e00" <= term.text[0] <= "\u17ff" and len(term.text) == 2
        )
        self._strictness = 1 + min(letter_pairs / (self._whole or 1), 1)

    def __bool__(self) -> bool:
        return bool(self._terms)

    def weight(self, hits: int) -> float:
        if (total := self._sums.get(hits)) is None:
            total = self._sums[hits] = sum(map(self._weights.__getitem__, _members(hits)))
        return total

    def local_idf_weights(self, rivals: Sequence[int]) -> dict[int, float]:
        """Weighs each of `rivals` again: a term that they all have does not tell them apart."""
        counts = Counter(rivals)
        members = {hits: _members(hits) for hits in counts}
        having = [0] * len(self._weights)
        for hits, count in counts.items():
            for term in members[hits]:
                having[term] += count
        weights = [
            w * math.log(1 + len(rivals) / (n + 1)) for w, n in zip(self._weights, having, strict=True)
        ]
        return {hits: sum(map(weights.__getitem__, terms)) for hits, terms in members.items()}

    def coverage(self, hits: int) -> float:
        """From 0 to 1. Words that the collection lacks count against it."""
        return float(min(self.weight(hits) / self._whole, 1.0) ** self._strictness) if self._whole else 0.0

    def has_phrase(self, text: str) -> bool:
        return bool(self._phrases) and phrases_in(text, self._phrases) > 0

    def missing_words(self) -> list[str]:
        found = {term.word for term in self._terms if term.found and term.selects}
        return list(dict.fromkeys(term.word for term in self._terms if term.word not in found))


def _members(hits: int) -> list[int]:
    members = []
    while hits:
        members.append(top := hits.bit_length() - 1)
        hits ^= 1 << top
    return members


def _absence(term: Term) -> float:
    """A character pair that is found nowhere is often only the seam between two words."""
    if not term.selects:
        return 0.0
    return 0.3 if len(term.word) > 3 and len(term.text) == 2 and not term.text.isascii() else 1.0
