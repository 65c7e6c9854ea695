"""Cuts excerpts into the sentences and groups of lines that the packer chooses among."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from sheaf.internal.v1 import EvidenceDocument, Excerpt
from sheaf.text import sentences
from sheaf.text.sentences import Kind
from sheaf.text.strings import LINE_END, char_count, first_chars, line_ends

_CHUNK = re.compile(r"\S+\s*")
_BLANK_LINES = re.compile(r"\s*[\r\n]")


@dataclass(slots=True, eq=False)
class Unit:
    source: int
    excerpt: Excerpt
    # Where it starts in the excerpt, in code points.
    start: int
    # With the white space that follows it.
    text: str
    kind: int
    before: Unit | None = None
    after: Unit | None = None
    hits: int = 0
    # How likely it is to be evidence, up to a factor that is the same for the whole batch.
    worth: float = 1.0
    picked: bool = False
    # A unit that is too long is replaced by a part of it.
    cut_from: Unit | None = None
    replaced: bool = False

    @property
    def opens_section(self) -> bool:
        return self.kind == Kind.HEADING and (self.before is None or self.before.kind != Kind.HEADING)


@dataclass(frozen=True, slots=True)
class Span:
    """Adjacent units as one verbatim slice."""

    text: str
    start_line: int
    end_line: int
    start_offset: int
    heading: str


def units_of(number: int, source: EvidenceDocument) -> list[Unit]:
    units: list[Unit] = []
    previous: Unit | None = None
    expected = 0
    for excerpt in source.excerpts:
        if excerpt.ordinal != expected:
            previous = None
        expected, text, start = excerpt.ordinal + 1, excerpt.text, 0
        for length, kind in zip(excerpt.block_lengths, excerpt.block_kinds, strict=True):
            block_start = start
            for end in sentences.split(text[start : start + length], kind):
                piece = text[start : block_start + end]
                if piece.strip():
                    unit = Unit(number, excerpt, start, piece, kind, previous)
                    if previous:
                        previous.after = unit
                    units.append(previous := unit)
                elif previous and len(previous.text) < 2000:
                    previous.text += piece
                else:
                    previous = None
                start = block_start + end
    return units


def narrowed(unit: Unit, chars: int, weigh: Callable[[str], float]) -> Unit | None:
    """The best part of a unit within `chars`: whole lines if it has some, else whole words if they fit."""
    text = unit.text.rstrip()
    start, end = len(text) - len(text.lstrip()), len(text)
    line_starts = [match.end() for match in LINE_END.finditer(text, start)] if unit.kind != Kind.PROSE else []
    start, end = _window(text, [start, *line_starts, end], chars, weigh)
    if char_count(text[start:end].rstrip()) > chars:
        words = [match.start() for match in _CHUNK.finditer(text, start, end)]
        start, end = _window(text, [*words, end], chars, weigh)
    if char_count(text[start:end].rstrip()) > chars:
        start, end = _window(text, [*range(start, end, max(chars // 3, 1)), end], chars, weigh)
    piece = first_chars(text[start:end].rstrip(), chars)
    return (
        replace(unit, start=unit.start + start, text=piece, before=None, after=None)
        if piece.strip()
        else None
    )


def _window(text: str, cuts: list[int], chars: int, weigh: Callable[[str], float]) -> tuple[int, int]:
    """Grows from the best piece between `cuts`, backwards a little and then forwards, while it fits."""
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    first = last = max(range(len(pieces)), key=lambda n: (weigh(pieces[n]), bool(pieces[n].strip()), -n))

    def grown(first: int, last: int, remaining: int) -> bool:
        return (
            first >= 0
            and last < len(pieces)
            and char_count(text[cuts[first] : cuts[last + 1]].rstrip()) <= remaining
        )

    while grown(first - 1, last, chars // 2):
        first -= 1
    while grown(first, last + 1, chars):
        last += 1
    while grown(first - 1, last, chars):
        first -= 1
    return cuts[first], cuts[last + 1]


def spans_of(picked: Iterable[Unit], *, across_sections: bool) -> list[Span]:
    runs: list[list[Unit]] = []
    for unit in sorted(picked, key=lambda unit: (unit.excerpt.ordinal, unit.start)):
        if runs and runs[-1][-1] is unit.before and (across_sections or not unit.opens_section):
            runs[-1].append(unit)
        else:
            runs.append([unit])
    return [span_of(run) for run in runs]


def span_of(run: list[Unit]) -> Span:
    first = run[0]
    text = "".join([unit.text for unit in run]).rstrip()
    # Code keeps its indentation.
    blank = _BLANK_LINES.match(text)
    skipped = len(text) - len(text.lstrip()) if first.kind == Kind.PROSE else blank.end() if blank else 0
    lead = first.excerpt.text[: first.start + skipped]
    line = first.excerpt.start_line + line_ends(lead)
    text = text[skipped:]
    return Span(
        text,
        line,
        line + line_ends(text),
        first.excerpt.start_offset + char_count(lead),
        first.excerpt.heading,
    )
