"""Finds a few known terms in a text, as the analyzer would, without analysing all of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from sheaf.text import analyzer, dates
from sheaf.text.analyzer import Script
from sheaf.text.scripts import normalised

# Letters that the analyzer folds or stems beyond ASCII, and anything else that it might rewrite.
_NOT_PLAIN = re.compile(
    "[^\x00-\x7f\u0e01-\u0e5b\u2010-\u2027\u2190-\u2199\u2500-\u257f\u3001-\u3011\u3041-\u3096\u30a1-\u30fc"
    "\u4e00-\u9fff\uac00-\ud7a3]"
)
_NEEDLE_CHARS = 5


def _needle(term: str) -> str:
    """What a word must contain to have this term. Stemming rewrites no more than a word's end."""
    if term.endswith(analyzer.PREFIX_MARK):
        return term[:-1]
    return term[: min(max(len(term) - 2, 1), _NEEDLE_CHARS)] if term[-1] in "iely" else term[:_NEEDLE_CHARS]


class TermMatcher:
    """A set of the terms is an integer with a bit for each."""

    def __init__(self, terms: Sequence[str]) -> None:
        self._bits = {term: 1 << number for number, term in enumerate(terms)}
        self._chunks: dict[str, int] = {}
        needles: dict[str, int] = {}
        self._pairs: list[tuple[str, int]] = []
        for term, bit in self._bits.items():
            script = Script.SPACED if term.isascii() else next(analyzer.tokens(term), (Script.SPACED,))[0]
            if script is not Script.SPACED and len(term) == 2:
                self._pairs.append((term, bit))
            else:
                needle = _needle(term)
                needles[needle] = needles.get(needle, 0) | bit
        self._needles = list(needles.items())
        self._has_dates = any(map(dates.TERM.fullmatch, terms))
        self._has_long_numbers = any(term[:4].isdigit() and len(term) > 3 for term in terms)

    def find(self, text: str) -> int:
        text = normalised(text)
        found = self._of(dates.date_terms(text)) if self._has_dates else 0
        if self._has_long_numbers:
            found |= self._of(analyzer.plain_numbers(text))
        if "\\" in text:
            return found | self._analyse(text)
        if not text.isascii():
            if _NOT_PLAIN.search(text):
                return found | self._analyse(text)
            for pair, bit in self._pairs:
                if pair in text:
                    found |= bit
        lower = text.lower()
        joined = lower.replace("-", "")
        for needle, bits in self._needles:
            if needle not in joined and "-" not in needle:
                continue
            at = lower.find(needle)
            while at >= 0 and bits & ~found:
                end = lower.find(" ", at)
                end = len(lower) if end < 0 else end
                found |= self._analyse(text[lower.rfind(" ", 0, at) + 1 : end])
                at = lower.find(needle, end)
            if bits & ~found and len(joined) < len(lower) and joined.count(needle) > lower.count(needle):
                # "e-mail" is "email" too.
                found |= self._analyse(" ".join(word for word in text.split() if "-" in word))
        return found

    def _analyse(self, text: str) -> int:
        found = 0
        for chunk in text.split():
            if (bits := self._chunks.get(chunk)) is None:
                bits = self._chunks[chunk] = self._of(analyzer.chunk_terms(chunk))
            found |= bits
        return found

    def _of(self, terms: Iterable[str]) -> int:
        return sum(map(self._bits.__getitem__, self._bits.keys() & terms))
