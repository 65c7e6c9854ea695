"""Finds the word that was meant, among the collection's own.

Sheaf has no dictionary, so a real word that the collection lacks looks just like a typo. What tells them apart is the
edit: people swap, drop and double letters and mistake vowels, but seldom type "lake" for "make". So each edit has a
cost, and a longer word, which has fewer real neighbours, may cost more.
"""

from __future__ import annotations

from itertools import pairwise

from sheaf.ranking.model import MODEL
from sheaf.text import analyzer
from sheaf.text.query import QueryTerm
from sheaf_indexer.index.protocol import Searcher
from sheaf_indexer.model.filter import FacetFilter

_COSTS = MODEL["spelling"]
_VOWELS = "aeiouyаеиоуыэюяё"
_SOUND_ALIKE = ("ck", "cs", "kq", "sz", "st", "ct", "gj", "fv", "mn")
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURING_KEYS = {frozenset(pair) for row in _KEY_ROWS for pair in pairwise(row)}
_ALIKE = set(map(frozenset, _SOUND_ALIKE))
_CANDIDATES = 8


def corrected(searcher: Searcher, word: str, edits: int, facet_filter: FacetFilter) -> str:
    """The cheapest word within so many edits, and of those the commonest. Empty if none is likely enough."""
    allowed = min(_COSTS["allowed_a_letter"] * len(word), _COSTS["most_allowed"])
    if allowed < edits * _COSTS["slip"]:
        return ""
    costs = sorted((edit_cost(word, other), other) for other in searcher.vocabulary.near(word, edits))
    likely = [(cost, other) for cost, other in costs if cost <= allowed][:_CANDIDATES]
    terms = [QueryTerm(analyzer.stem(other), 1.0, other, True) for _, other in likely]
    rated = zip(likely, searcher.idfs(terms), terms, strict=True)
    for *_, term in sorted((cost, idf, term.word, term) for (cost, _), (idf, found), term in rated if found):
        # A correction must not tell of a document that the filter hides.
        if not facet_filter or searcher.search([term], facet_filter).total:
            return term.word
    return ""


def edit_cost(typed: str, meant: str) -> float:
    """The optimal string alignment distance, with a cost for each kind of edit."""
    rows = [[_COSTS["at_an_end"] * column for column in range(len(meant) + 1)]]
    for i, letter in enumerate(typed, 1):
        is_doubled = letter in typed[max(i - 2, 0) : i - 1] + typed[i : i + 1]
        extra = _COSTS["slip" if is_doubled else "plausible" if 1 < i < len(typed) else "at_an_end"]
        row = [rows[-1][0] + extra]
        for j, wanted in enumerate(meant, 1):
            # A word cut short is usually another word.
            dropped = _COSTS["slip" if i < len(typed) or wanted == letter else "plausible"]
            options = [
                rows[-1][j] + extra,
                row[-1] + dropped,
                rows[-1][j - 1] + _replacing(letter, wanted, j),
            ]
            if i > 1 and j > 1 and (letter, typed[i - 2]) == (meant[j - 2], wanted):
                options.append(rows[-2][j - 2] + _COSTS["swap"])
            row.append(min(options))
        rows.append(row)
    return round(rows[-1][-1], 3)


def _replacing(letter: str, wanted: str, position: int) -> float:
    if letter == wanted:
        return 0.0
    if position == 1:
        return _COSTS["at_an_end"]
    pair = frozenset((letter, wanted))
    if pair in _ALIKE:
        return _COSTS["sounds_alike"]
    return _COSTS["plausible" if pair in _NEIGHBOURING_KEYS else "vowel" if pair.issubset(_VOWELS) else "any"]
