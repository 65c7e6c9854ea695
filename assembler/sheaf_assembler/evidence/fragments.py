"""Cuts a sentence that is too long down to its best part."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

from sheaf.text.sentences import Kind
from sheaf.text.strings import LINE_END, char_count, first_chars

_WORD = re.compile(r"\S+\s*")


def best_fragment(text: str, kind: int, chars: int, score: Callable[[str], float]) -> tuple[int, str]:
    """Its start and its text, within `chars`: whole lines if they fit, or else whole words if they do."""
    text = text.rstrip()
    start, end = len(text) - len(text.lstrip()), len(text)
    line_starts = [match.end() for match in LINE_END.finditer(text, start)] if kind != Kind.PROSE else []
    start, end = _window(text, [start, *line_starts, end], chars, score)
    if char_count(text[start:end].rstrip()) > chars:
        words = [match.start() for match in _WORD.finditer(text, start, end)]
        start, end = _window(text, [*words, end], chars, score)
    if char_count(text[start:end].rstrip()) > chars:
        start, end = _window(text, [*range(start, end, max(chars // 3, 1)), end], chars, score)
    return start, first_chars(text[start:end].rstrip(), chars)


def _window(text: str, cuts: list[int], chars: int, score: Callable[[str], float]) -> tuple[int, int]:
    """Grows from the best piece between `cuts`, backwards a little and then forwards, while it fits."""
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    first = last = max(range(len(pieces)), key=lambda n: (score(pieces[n]), bool(pieces[n].strip()), -n))

    def fits(first: int, last: int, limit: int) -> bool:
        inside = first >= 0 and last < len(pieces)
        return inside and char_count(text[cuts[first] : cuts[last + 1]].rstrip()) <= limit

    while fits(first - 1, last, chars // 2):
        first -= 1
    while fits(first, last + 1, chars):
        last += 1
    while fits(first - 1, last, chars):
        first -= 1
    return cuts[first], cuts[last + 1]
