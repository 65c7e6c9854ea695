"""Joins a page's segments into paragraphs, and puts those and its tables in reading order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sheaf_indexer.convert.pdf.geometry import HYPHEN, LIST_MARK, Box, Segment, Style, around
from sheaf_indexer.convert.pdf.grids import Grid

# In type sizes: the widest step from line to line, and how much wider than its others a step between paragraphs is.
_LEADING, _BOLD_LEADING, _PARAGRAPH_SPACE = 2.1, 1.65, 0.25
_FOOTNOTE_SIZE = 0.88
_MOST_SORTED = 400
_SENTENCE_END = re.compile(r"[.!?:。][\"'”’)\]]*\d{0,3}\s*$")

Line = list[Segment]


@dataclass(slots=True)
class Text:
    lines: list[Line]
    # Its segments, cut wherever the author ended a line.
    runs: list[list[Segment]]
    box: Box

    @property
    def segments(self) -> list[Segment]:
        return [segment for run in self.runs for segment in run]

    @property
    def style(self) -> Style:
        return _whole(self.lines[0]).style


def in_reading_order(parts: Sequence[Segment | Grid], body: Style) -> list[Text | Grid]:
    """The file's order is nearly always right. What it draws too late goes before the text under it."""
    blocks = list(_blocks(parts))
    if len(blocks) <= _MOST_SORTED:
        blocks = _footnotes_last(_sorted(blocks), body)
    ordered: list[Text | Grid] = []
    for block in blocks:
        pieces = [block] if isinstance(block, Grid) else list(_paragraphs(block))
        before, first = ordered[-1] if ordered else None, pieces[0]
        if isinstance(before, Text) and isinstance(first, Text) and _runs_into_next_column(before, first):
            before.lines += first.lines
            before.runs[-1:] = [before.runs[-1] + first.runs[0], *first.runs[1:]]
            del pieces[0]
        ordered += pieces
    return ordered


def _whole(line: Line) -> Segment:
    if len(line) == 1:
        return line[0]
    longest = max(line, key=lambda segment: len(segment.text))
    return longest._replace(text=" ".join(s.text for s in line), box=around(s.box for s in line))


def _lines(parts: Sequence[Segment | Grid]) -> list[Line | Grid]:
    lines: list[Line | Grid] = []
    for part in parts:
        last = lines[-1] if lines else None
        if isinstance(part, Grid):
            lines.append(part)
        elif isinstance(last, list) and part.turn == last[-1].turn and part.box.is_level_with(last[-1].box):
            last.append(part)
        else:
            lines.append([part])
    return lines


def _blocks(parts: Sequence[Segment | Grid]) -> Iterator[Text | Grid]:
    """A block is lines in one style, one under the other."""
    lines: list[Line] = []
    for line in [*_lines(parts), None]:
        if lines and not (isinstance(line, list) and _follows(_whole(line), _whole(lines[-1]))):
            yield _text(lines, [])
            lines = []
        if isinstance(line, Grid):
            yield line
        elif line:
            lines.append(line)


def _follows(line: Segment, above: Segment) -> bool:
    same_size = abs(line.style.size - above.style.size) <= 0.07 * above.style.size
    leading = _BOLD_LEADING if line.style.bold else _LEADING
    return same_size and line.style.bold == above.style.bold and line.is_under(above, leading)


def _text(lines: list[Line], runs: list[list[Segment]]) -> Text:
    return Text(lines, runs, around(segment.box for line in lines for segment in line))


def _sorted(blocks: list[Text | Grid]) -> list[Text | Grid]:
    ordered: list[Text | Grid] = []
    for block in blocks:
        under = (number for number, other in enumerate(ordered) if _is_above(block, other))
        ordered.insert(next(under, len(ordered)), block)
    return ordered


def _is_above(block: Text | Grid, other: Text | Grid) -> bool:
    is_turned = any(isinstance(each, Text) and each.lines[0][0].turn for each in (block, other))
    return block.box.bottom <= other.box.top + 2 and block.box.overlaps_across(other.box) and not is_turned


def _footnotes_last(blocks: list[Text | Grid], body: Style) -> list[Text | Grid]:
    small = [isinstance(b, Text) and b.style.size < _FOOTNOTE_SIZE * body.size for b in blocks]
    others = [block for block, is_small in zip(blocks, small, strict=True) if not is_small]
    notes = {
        id(block)
        for block, is_small in zip(blocks, small, strict=True)
        if is_small and not any(_is_above(block, other) for other in others)
    }
    return sorted(blocks, key=lambda block: id(block) in notes)


def _paragraphs(block: Text) -> Iterator[Text]:
    wholes, size = list(map(_whole, block.lines)), block.style.size
    steps = [line.box.middle - above.box.middle for above, line in pairwise(wholes)]
    usual = sorted(steps)[len(steps) // 4] if steps else 0
    lines, runs = block.lines[:1], [list(block.lines[0])]
    for (above, line), step, segments in zip(pairwise(wholes), steps, block.lines[1:], strict=True):
        ends = bool(_SENTENCE_END.search(above.text))
        is_short = _would_have_fitted(line, block.box.right - above.box.right)
        is_indented = line.box.left > above.box.left + size / 2 and not LIST_MARK.match(above.text)
        is_item = bool(LIST_MARK.match(line.text)) and (ends or is_short or LIST_MARK.match(lines[0][0].text))
        if step > usual + _PARAGRAPH_SPACE * size or is_item or (ends and (is_short or is_indented)):
            yield _text(lines, runs)
            lines, runs = [], [[]]
        elif is_short and not above.text.endswith(HYPHEN):
            runs.append([])
        lines.append(segments)
        runs[-1] += segments
    yield _text(lines, runs)


def _would_have_fitted(line: Segment, space: float) -> bool:
    """Whether its first word had space on the line before, with some to spare, so that the author broke it."""
    letters = min(len(line.text.split()[0]), 20) + 2
    return space > letters * line.box.width / len(line.text) + 2 * line.style.size


def _runs_into_next_column(before: Text, after: Text) -> bool:
    last, first = _whole(before.lines[-1]), _whole(after.lines[0])
    is_full = last.box.right > before.box.right - 4 * last.style.size and len(last.text) > 20
    is_beside = first.box.left >= last.box.right and first.box.top < last.box.top
    is_open = not (_SENTENCE_END.search(last.text) or LIST_MARK.match(first.text))
    return is_full and is_beside and is_open and last.style == first.style
