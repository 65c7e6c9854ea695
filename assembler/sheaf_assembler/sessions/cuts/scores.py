"""How much each piece of a tool's result matters.

A piece scores for the question's words, for saying that something failed, and for being unlike the others. The nth
piece of a kind scores less than the first, so that no kind crowds out the rest. What scores well lifts what is needed
to read it: the ends of its traceback, its table's header, its neighbours. The remainder goes by place, from both ends.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from heapq import nlargest

from sheaf.cancellation import with_checkpoints
from sheaf.text import analyzer
from sheaf.text.query import parse_query
from sheaf.text.term_matcher import TermMatcher
from sheaf_assembler.sessions.cuts.failures import Severity, severity_of
from sheaf_assembler.sessions.cuts.pieces import Kind, Piece
from sheaf_assembler.sessions.cuts.rarity import ENOUGH_ALIKE, Rarity

_MATCH, _RARE, _EXAMPLE = 10.0, 4.5, 2.0
_SEVERITIES = {Severity.FAILURE: 6.0, Severity.TROUBLE: 3.5, Severity.WARNING: 2.0, Severity.NONE: 0.0}
_FIRST, _LAST, _SHAPE, _HEADER = 6.0, 5.5, 6.0, 30.0
# A piece that scores less is there only for its place.
FILLER = 1.5
_LIFTING, _MOST_LIFTING = 3.0, 40
_MOST_TERMS, _MOST_COMPARED = 48, 500
# An object with more is a map of like things, and so a list.
_MOST_FIELDS = 30
_SEPARATORS = ("|", "\t", ",", ";", "  ")


class Scores:
    """The lists go by the leaves' order."""

    def __init__(self, text: str, root: Piece, leaves: list[Piece], question: str) -> None:
        self._leaves = leaves
        self._texts = texts = [
            analyzer.unescaped(text[_start_with_keys(leaf) : leaf.end]).rstrip() for leaf in leaves
        ]
        self._rarity = Rarity(texts)
        self.templates, self._is_repetitive = self._rarity.templates, self._rarity.is_repetitive
        self._headers = self._table_headers()
        self.is_log = root.kind is Kind.LINES and len(self._headers) < len(leaves) / 2
        self._severities = [
            severity_of(piece, is_log=self._is_repetitive) for piece in with_checkpoints(texts)
        ]
        self.values = [sum(parts) for parts in zip(self._matches(question), self._unusual(), strict=True)]
        for number in nlargest(_MOST_LIFTING, range(len(leaves)), key=self.values.__getitem__):
            if self.values[number] >= _LIFTING:
                self._lift_context(number, self.values[number])
        self._lift_by_place(root)

    def _matches(self, question: str) -> list[float]:
        terms = [term.text for term in parse_query(question).terms if term.selects][:_MOST_TERMS]
        matcher, count = TermMatcher(terms), len(self._texts)
        found = matcher.find_in_each(self._texts) if terms else [0] * count
        sets = Counter(found)
        doc_freqs = [sum(n for bits, n in sets.items() if bits >> term & 1) for term in range(len(terms))]
        idfs = [max(math.log(count / (2 * doc_freq)), 0) if doc_freq else 0 for doc_freq in doc_freqs]
        weights = {bits: sum(idf for term, idf in enumerate(idfs) if bits >> term & 1) for bits in sets}
        if not (best := max(weights.values())):
            return [0.0] * count
        # The best match of a question that has only common words is no better than an error.
        top = _MATCH * min(best / (0.7 * math.log(count + 1)), 1)
        matching = [number for number in range(count) if weights[found[number]]]
        closest = nlargest(_MOST_COMPARED, matching, key=lambda number: weights[found[number]])
        exactness = dict(zip(closest, _exactness(question, [self._texts[n] for n in closest]), strict=True))
        scores, seen = [0.0] * count, Counter[int]()
        for n in sorted(
            matching, key=lambda n: (-exactness.get(n, 0), -self._severities[n], -self._rarity.of(n))
        ):
            scores[n] = top * (weights[found[n]] / best) ** 2 / (1 + seen[found[n]] / 5)
            seen[found[n]] += 1
        return scores

    def _unusual(self) -> list[float]:
        scores, rarity = [], self._rarity
        seen, seen_shapes = Counter[tuple[str, Severity]](), Counter[object]()
        for number, (template, shape) in enumerate(zip(rarity.templates, rarity.shapes, strict=True)):
            severity = self._severities[number]
            repeats, alike = seen[template, severity], seen_shapes[shape, severity]
            # One line stands for its repeats.
            example = _EXAMPLE * (not (repeats or alike) and rarity.repeats[template] >= ENOUGH_ALIKE)
            rare = _RARE * rarity.of(number) / (1 + 2 * alike)
            # The error that ends a run is usually its cause.
            lateness = 0.9 + 0.2 * number / len(self._texts)
            scores.append(
                lateness * _SEVERITIES[severity] / (1 + 2 * repeats + alike / 4) + max(rare, example)
            )
            seen[template, severity] += 1
            seen_shapes[shape, severity] += 1
        return scores

    def _table_headers(self) -> dict[int, int]:
        """For each row, the first of the unbroken run of lines that have its separator."""
        headers: dict[int, int] = {}
        lines = [
            text.strip()
            if leaf.parent and leaf.parent.kind in (Kind.LINES, Kind.STRING) and text[:1] not in "{\t"
            else ""
            for leaf, text in zip(self._leaves, self._texts, strict=True)
        ]
        for separator in _SEPARATORS:
            first = 0
            for number, line in enumerate([*lines, ""]):
                if separator not in line and not (line and not line.strip("-+=: ") and number == first + 1):
                    if number - first > ENOUGH_ALIKE and _is_header(lines[first], separator):
                        headers = dict.fromkeys(range(first + 1, number), first) | headers
                    first = number + 1
        return headers

    def _lift(self, numbers: range | list[int], score: float) -> None:
        for number in numbers:
            if 0 <= number < len(self.values):
                self.values[number] = max(self.values[number], score)

    def _lift_context(self, number: int, score: float) -> None:
        leaf = self._leaves[number]
        if number in self._headers:
            return self._lift_header(self._headers[number], score + 1)
        if leaf.parent and leaf.parent.kind is Kind.OBJECT:
            # An object's first members say which it is, and its key may be what matched.
            self._lift(range(number + 1, number + 4 * (not leaf.index)), 0.6 * score)
            named_by = leaf.parent.children[:2]
            near = range(max(number - 200, 0), number)
            return self._lift([n for n in near if self._leaves[n] in named_by], 0.7 * score)
        if self._severities[number] is Severity.FAILURE:
            end = number + 1
            while end < min(len(self._texts), number + 2000) and self._texts[end][:1] in " \t":
                end += 1
            if end > number + 2:
                self._lift([number + 1, number + 2, *range(end - 3, end + 1)], 0.8 * score)
                self._lift(range(max(end - 12, number), end), 0.3 * score)
        for distance in range(1, 2 if self._is_repetitive else 10):
            self._lift([number + distance, number - (distance + 2) // 3], 0.3 * score / distance**0.4)
        return None

    def _lift_header(self, first: int, score: float) -> None:
        has_rule = not self._texts[first + 1].strip("|-+=: ")
        self._lift(range(first, first + 1 + has_rule), score)

    def _lift_by_place(self, root: Piece) -> None:
        last = len(self._leaves) - 1
        if root.kind is Kind.LINES:
            for number in range(last + 1):
                place = max(1 / (1 + number / 20), 0.9 / (1 + (last - number) / 8))
                self.values[number] = max(self.values[number], 0.99 * FILLER * place)
            self._lift([0], _FIRST)
            self._lift([last], _LAST)
            if first_header := list(self._headers.values())[:1]:
                self._lift_header(first_header[0], _FIRST if self.is_log else _HEADER)
            return
        for number, leaf in enumerate(self._leaves):
            score, piece = _SHAPE, leaf
            while piece.parent:
                is_record = piece.parent.kind is Kind.OBJECT and len(piece.parent.children) <= _MOST_FIELDS
                score /= 1 + piece.index / (20 if is_record else 1)
                piece = piece.parent
            self.values[number] = max(self.values[number], score)


def _start_with_keys(leaf: Piece) -> int:
    """The first piece of a JSON value stands for the keys that lead to it."""
    piece = leaf
    while not piece.index and piece.parent:
        piece = piece.parent
    return piece.start


def _is_header(line: str, separator: str) -> bool:
    """A header names its columns, and has no numbers to speak of. Spaces align much that is no table."""
    cells = [cell.strip() for cell in line.split(separator) if cell] or [""]
    if separator == "  " and (len(cells) < 3 or any(map(str.isdigit, line))):
        return False
    return max(map(len, cells)) <= 40 and sum(cell[:1].isdigit() for cell in cells) < max(len(cells) / 2, 1)


def _exactness(question: str, texts: list[str]) -> list[int]:
    """How many of the question's words each text has as they were typed, and twice if they are a whole value."""
    words = {word.strip("\"'`()?!.,:;") for word in question.split()[:_MOST_TERMS]}
    if not (either := "|".join(re.escape(word) for word in sorted(words, reverse=True) if len(word) > 2)):
        return [0] * len(texts)
    typed = re.compile(rf'(: ?")?(?<![\w.-])({either})(?![\w-]|\.\w)("?)')
    return [sum(1 + bool(key and quote) for key, _, quote in set(typed.findall(text))) for text in texts]
