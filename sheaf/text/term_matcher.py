"""Finds a few known terms in a text, as the analyzer would, without analysing all of it."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate, filterfalse

from sheaf.cancellation import checkpoint, with_checkpoints
from sheaf.text import analyzer, dates
from sheaf.text.analyzer import Script
from sheaf.text.scripts import normalised

# Letters that the analyzer folds or stems beyond ASCII, and anything else that it might rewrite, such as an escape.
_NOT_PLAIN = re.compile(
    "[^\x00-\\[\\]-\x7f\u0e01-\u0e5b\u2010-\u2027\u2190-\u2199\u2500-\u257f\u3001-\u3011\u3041-\u3096"
    "\u30a1-\u30fc\u4e00-\u9fff\uac00-\ud7a3]"
)
_NEEDLE_CHARS = 5


def _needle(term: str) -> str:
    """What a word must contain to have this term. Stemming rewrites no more than a word's end."""
    if term.endswith(analyzer.PREFIX_MARK):
        return term[:-1]
    rewritten = 2 if term.endswith(("ie", "ble")) else term.endswith(("e", "i", "y", "bl"))
    return term[: min(max(len(term) - rewritten, 1), _NEEDLE_CHARS)]


def _is_syllable(text: str) -> bool:
    return len(text) == 1 and "\uac00" <= text <= "\ud7a3"


class TermMatcher:
    """A set of the terms is an integer with a bit for each."""

    def __init__(self, terms: Sequence[str]) -> None:
        self._bits = {term: 1 << number for number, term in enumerate(terms)}
        self._chunks: dict[str, int] = {}
        self._needles: dict[str, int] = {}
        # Those that a text has if it contains them, and the Korean syllables that must start a word of it.
        self._pairs: list[tuple[str, int]] = []
        self._initials: list[tuple[str, int]] = []
        for term, bit in self._bits.items():
            script = Script.SPACED if term.isascii() else next(analyzer.tokens(term), (Script.SPACED,))[0]
            if script is not Script.SPACED and len(term) == 2:
                self._pairs.append((term, bit))
            elif _is_syllable(term):
                self._initials.append((term, bit))
            else:
                needle = _needle(term)
                self._needles[needle] = self._needles.get(needle, 0) | bit
        self._has_dates = any(map(dates.TERM.fullmatch, terms))
        self._has_long_numbers = any(term[:4].isdigit() and len(term) > 3 for term in terms)

    def find(self, text: str) -> int:
        return self.find_in_each([text])[0]

    def find_in_each(self, texts: Sequence[str]) -> list[int]:
        """Several times faster than one at a time, since each needle is looked for in all of them at once."""
        found, plain = [0] * len(texts), list(texts)
        for number, text in enumerate(texts):
            if not text.isascii() or "\\" in text or self._has_dates or self._has_long_numbers:
                checkpoint()
                found[number], plain[number] = self._without_needles(normalised(text))
        whole, ends = " ".join(plain), list(accumulate([len(text) + 1 for text in plain]))
        lower = whole.lower()
        joined = lower.replace("-", "")
        for needle, bits in with_checkpoints(self._needles.items()):
            at = lower.find(needle)
            while at >= 0:
                number, end = bisect(ends, at), lower.find(" ", at) % (len(lower) + 1)
                if bits & ~found[number]:
                    found[number] |= self._analyse(whole[lower.rfind(" ", 0, at) + 1 : end])
                at = lower.find(needle, end)
            # "e-mail" is "email" too.
            if len(joined) < len(lower) and joined.count(needle) > lower.count(needle):
                for number, text in enumerate(plain):
                    if "-" in text and bits & ~found[number] and needle in text.lower().replace("-", ""):
                        found[number] |= self._analyse(" ".join(word for word in text.split() if "-" in word))
        return found

    def _without_needles(self, text: str) -> tuple[int, str]:
        """The terms that no needle would lead to, and the part of the text in which needles can be trusted."""
        found = self._of(dates.date_terms(text)) if self._has_dates else 0
        if self._has_long_numbers:
            found |= self._of(analyzer.plain_numbers(text))
        if _NOT_PLAIN.search(text):
            chunks = text.split()
            found |= self._analyse(" ".join(filter(_NOT_PLAIN.search, chunks)))
            text = " ".join(filterfalse(_NOT_PLAIN.search, chunks))
        for pair, bit in self._pairs:
            if pair in text:
                found |= bit
        for syllable, bit in self._initials:
            at = text.find(syllable)
            while at > 0 and _is_syllable(text[at - 1]):
                at = text.find(syllable, at + 1)
            found |= bit if at >= 0 else 0
        return found, text

    def _analyse(self, text: str) -> int:
        found = 0
        for chunk in text.split():
            if (bits := self._chunks.get(chunk)) is None:
                bits = self._chunks[chunk] = self._of(analyzer.chunk_terms(chunk))
            found |= bits
        return found

    def _of(self, terms: Iterable[str]) -> int:
        found = 0
        for term in terms:
            found |= self._bits.get(term, 0)
        return found
