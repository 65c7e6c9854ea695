"""Finds the words of a text that a question matches."""

from __future__ import annotations

import re

from sheaf.text import analyzer
from sheaf.text.query import parse_query

_WORD = re.compile(r"\w+(?:[-.,'’]\w+)*")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")


def matches_of(question: str, text: str) -> list[tuple[int, int]]:
    """Whole words, or in a script without spaces, pairs of characters."""
    wanted = {term.text for term in parse_query(question).terms if term.selects}
    spans = [
        word.span()
        for word in _WORD.finditer(_UNSPACED.sub(lambda run: " " * len(run[0]), text))
        if not wanted.isdisjoint(analyzer.chunk_terms(word[0]))
    ]
    for run in _UNSPACED.finditer(text):
        pairs = (
            (at, min(at + 2, run.end())) for at in range(run.start(), max(run.end() - 1, run.start() + 1))
        )
        spans += [
            (start, end)
            for start, end in pairs
            if wanted.intersection(analyzer.chunk_terms(text[start:end])[:1])
        ]
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
