"""Finds a query's terms in a text, and weighs them. A set of the terms is an integer with a bit for each."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sheaf.internal.v1 import Term
from sheaf.ranking.model import MODEL
from sheaf.text.query import Origin, phrases_in
from sheaf.text.term_matcher import TermMatcher

_ASKS_FOR_STEPS = re.compile(
    r"\b(?:how (?:do|can|should) (?:i|we|you)|how to|steps?|procedure|instructions|walk me|what do (?:i|we)"
    r"|wie kann|schritte|comment faire|étapes|cómo (?:puedo|se)|pasos)\b"
    r"|순서|절차|단계|방법|어떻게|려면|如何|怎么|步骤|手順|方法",
    re.IGNORECASE,
)
_ASKS_FOR_CODE = re.compile(
    r"^\W*where\b|\b(?:which|what) (?:function|method|class|file|module|code)|\bimplement|어디|구현|함수",
    re.IGNORECASE,
)


class QueryTerms:
    def __init__(self, terms: Sequence[Term], phrases: Iterable[str] = (), topic: str = "") -> None:
        self.asks_for_steps = bool(_ASKS_FOR_STEPS.search(topic))
        self.asks_for_code = bool(_ASKS_FOR_CODE.search(topic))
        self._terms = terms
        self._weights = [term.weight for term in terms]
        matcher = TermMatcher([term.text for term in terms])
        self.find, self.find_in_each = matcher.find, matcher.find_in_each
        self.phrases = list(phrases)
        self._sums: dict[int, float] = {0: 0.0}
        self._coverages: dict[int, float] = {}
        # The terms of the question itself, as against those of the messages before it.
        self.asked = sum(1 << number for number, term in enumerate(terms) if term.origin != Origin.HISTORY)
        self.heaviest = max(self._weights, default=1.0)
        self._total = _question_weight(terms)
        # In Thai and its neighbours, most sentences have some of a query's letter pairs by chance.
        letter_pairs = sum(
            term.weight for term in terms if "\u0e00" <= term.text[0] <= "\u17ff" and len(term.text) == 2
        )
        self._exponent = 1 + min(letter_pairs / (self._total or 1), 1)

    def __bool__(self) -> bool:
        return bool(self._terms)

    def weight(self, terms: int) -> float:
        """The sum of their IDFs in the collection, each times its weight in the query."""
        if (total := self._sums.get(terms)) is None:
            total = self._sums[terms] = sum(map(self._weights.__getitem__, _members(terms)))
        return total

    def local_idf_weights(self, candidates: Sequence[int]) -> list[float]:
        """As `weight`, times each term's IDF among `candidates`: a term that all have tells none apart."""
        counts = Counter(candidates)
        members = {terms: _members(terms) for terms in counts}
        frequencies = [0] * len(self._weights)
        for terms, count in counts.items():
            for term in members[terms]:
                frequencies[term] += count
        weights = [
            weight * math.log(1 + len(candidates) / (frequency + 1))
            for weight, frequency in zip(self._weights, frequencies, strict=True)
        ]
        sums = {terms: sum(map(weights.__getitem__, numbers)) for terms, numbers in members.items()}
        return [sums[terms] for terms in candidates]

    def coverage(self, terms: int) -> float:
        """Their share of the query's weight, from 0 to 1. Words that the collection lacks count against it."""
        if (share := self._coverages.get(terms)) is None:
            share = min(self.weight(terms & self.asked) / (self._total or 1), 1.0) ** self._exponent
            self._coverages[terms] = share
        return share

    def words_outside(self, terms: int) -> int:
        """How many of the question's words have none of these terms."""
        own = [
            (term.word, terms >> n & 1)
            for n, term in enumerate(self._terms)
            if term.selects and self.asked >> n & 1
        ]
        return len({word for word, _ in own} - {word for word, is_among in own if is_among})

    def has_phrase(self, text: str) -> bool:
        return phrases_in(text, self.phrases) > 0

    def missing_words(self) -> list[str]:
        found = {term.word for term in self._terms if term.found and term.selects}
        return list(
            dict.fromkeys(term.word for term in self._terms if term.selects and term.word not in found)
        )


def _members(terms: int) -> list[int]:
    members = []
    while terms:
        members.append(top := terms.bit_length() - 1)
        terms ^= 1 << top
    return members


def _question_weight(terms: Sequence[Term]) -> float:
    """With the words that the collection lacks. A word's other forms add none."""
    replaced: dict[str, float] = {}
    for term in terms:
        if term.origin == Origin.CORRECTION:
            replaced[term.word] = max(replaced.get(term.word, 0.0), term.weight)
    typed = [term for term in terms if term.origin == Origin.TYPED]
    absent = sum(
        term.weight * _absence(term) for term in typed if not term.found and term.word not in replaced
    )
    return sum(term.weight for term in typed if term.found) + sum(replaced.values()) + absent


def _absence(term: Term) -> float:
    """How much of its weight a term keeps when no document has it."""
    if not term.selects:
        return 0.0
    is_pair = len(term.word) > 3 and len(term.text) == 2 and not term.text.isascii()
    return MODEL["coverage"]["absent_pair"] if is_pair else 1.0
