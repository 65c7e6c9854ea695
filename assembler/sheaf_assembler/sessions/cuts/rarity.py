"""Which lines of a tool's output repeat one another, and which are unlike the rest.

Lines that differ only in their numbers share a template. Names and paths would make each line of many a log unique,
so a line also has a shape: those of its words that are common in the output, and about how many others it has. A line
is rare if few have its shape, and if it lacks common words or has more others than the nearest frequent shape.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

ENOUGH_ALIKE = 4
_FREQUENT_SHAPES = 12
_NUMBER = re.compile(r"\d[\da-f]*|\b[a-f]++\d[\da-f]*")
_WORD = re.compile(r"[^\W\d]{2,}")


class Shape(NamedTuple):
    common: frozenset[str]
    # The bits in the number of its other words.
    others: int


class Rarity:
    def __init__(self, lines: list[str]) -> None:
        self.templates = [_NUMBER.sub("0", line) for line in lines]
        self.repeats = Counter(self.templates)
        words = {template: set(_WORD.findall(template)) for template in self.repeats}
        doc_freqs = Counter[str]()
        for template, count in self.repeats.items():
            doc_freqs.update(dict.fromkeys(words[template], count) if count > 1 else words[template])
        least = max(ENOUGH_ALIKE, len(lines) // 50)
        self._shares = {
            word: doc_freq / len(lines) for word, doc_freq in doc_freqs.items() if doc_freq >= least
        }
        common = frozenset(self._shares)
        shapes = {form: Shape(common & own, len(own - common).bit_length()) for form, own in words.items()}
        self.shapes = [shapes[template] for template in self.templates]
        self._alike = Counter(self.shapes)
        frequent = {
            shape: count
            for shape, count in self._alike.most_common()
            if shape.common and count >= ENOUGH_ALIKE
        }
        # As a log or a list of records is, and prose or source code is not.
        self.is_repetitive = sum(frequent.values()) >= len(lines) / 2
        self._frequent = list(frequent)[:_FREQUENT_SHAPES]
        self._of_shape = cache(self._rarity)

    def of(self, number: int) -> float:
        """From 0 to 1."""
        return self._of_shape(self.shapes[number]) if self.is_repetitive else 0.0

    def _rarity(self, shape: Shape) -> float:
        if not (shape.common or shape.others):
            return 0.0
        distance = min(
            sum(map(self._shares.__getitem__, usual.common - shape.common))
            + 0.35 * max(shape.others - usual.others, 0)
            for usual in self._frequent
        )
        return min(0.3 + distance, 1) / float(self._alike[shape] ** 0.25)
