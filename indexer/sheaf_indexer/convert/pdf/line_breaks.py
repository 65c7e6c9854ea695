"""Joins lines, and mends the words that their ends broke. The document's own words are the dictionary."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from sheaf_indexer.convert.pdf.geometry import HYPHEN, Segment

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_LAST_WORD = re.compile(r"[^\W\d_]*$")
_OPEN_END = re.compile(r"\w[-/–] ?$")
_UNSPACED = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef\u0e00-\u0e7f]{2}")
_HANGUL = re.compile("[가-힣]{2}")
# Particles and endings, which start no word.
_KOREAN_ENDING = re.compile(
    r"[은는을를의에과와로가도다고며서]|으로|에서|에게|에는|부터|까지|니다|습니다|하여|하는|된다|했다"
)


class LineJoiner:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments

    def join(self, segments: Sequence[Segment]) -> str:
        parts = [segment.text for segment in segments[:1]]
        for before, after in pairwise(segments):
            text = parts.pop()
            if text.endswith(HYPHEN):
                parts.append(text[:-1] + "-" * self._is_compound(text[:-1], after.text))
            else:
                is_broken = not after.box.is_level_with(before.box) and self._breaks_word(text, after.text)
                parts.append(text.rstrip() if is_broken else f"{text} ")
            parts.append(after.text)
        return "".join(parts).replace(HYPHEN, "-").strip()

    def _is_compound(self, before: str, after: str) -> bool:
        head, tail = _halves(before, after)
        if not (head and after[:1].islower()) or f"{head}-{tail}" in self._words:
            return not (head and (head + tail) in self._words)
        both_words = min(len(head), len(tail)) > 3 and {head, tail} <= self._words
        return both_words and (head + tail) not in self._words

    def _breaks_word(self, before: str, after: str) -> bool:
        seam = before[-1] + after[0]
        if _UNSPACED.match(seam) or _OPEN_END.search(before[-3:]):
            return True
        if not _HANGUL.match(seam):
            return False
        head, tail = _halves(before, after)
        if head + tail in self._words or _KOREAN_ENDING.fullmatch(tail):
            return True
        return self._keeps_final_spaces and not (
            min(len(head), len(tail)) > 1 and {head, tail} <= self._words
        )

    @cached_property
    def _words(self) -> set[str]:
        """Without each line's first and last, which may be halves."""
        return {word for s in self._segments for word in _WORD.findall(s.text.casefold())[1:-1]}

    @cached_property
    def _keeps_final_spaces(self) -> bool:
        """Korean lines break anywhere. If a line that ends a word keeps its space, then one without has not."""
        endings = [
            s.text[-1] for s in self._segments if len(s.text) > 15 and _HANGUL.match(s.text.rstrip()[-2:])
        ]
        return endings.count(" ") > len(endings) / 10


def _halves(before: str, after: str) -> tuple[str, str]:
    head, tail = _LAST_WORD.search(before[-40:]), _WORD.match(after)
    return head[0].casefold() if head else "", tail[0].casefold().partition("-")[0] if tail else ""
