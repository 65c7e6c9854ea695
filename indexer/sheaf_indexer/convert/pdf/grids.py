"""Finds a page's tables.

A program draws a table row by row, and columns of prose one after the other. So a row is a run of cells that are
drawn one after another, each to the right of the last, and a table is rows that follow each other down the page and
share their columns. Some programs draw a few cells out of turn, so any text inside a table's area joins it.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import multimode
from typing import NamedTuple

from sheaf_indexer.convert.pdf.geometry import Box, Segment, around

# In type sizes.
_CELL_LEADING, _ROW_GAP, _COLUMN_WIDTH = 1.7, 3.0, 16
_TALLEST_ROW = 60
_LEAST_FILLED, _MOST_SPANNING = 0.35, 0.25
_MOST_SEGMENTS = 5000
_WORDS_OF_PROSE = 5


class Grid(NamedTuple):
    box: Box
    # The lines of each cell of each row.
    rows: list[list[list[Segment]]]

    @property
    def segments(self) -> list[Segment]:
        return [line for row in self.rows for cell in row for line in cell]


class _Cell(NamedTuple):
    box: Box
    lines: list[Segment]


class _Row(NamedTuple):
    box: Box
    cells: list[_Cell]


def find(segments: list[Segment]) -> list[Segment | Grid]:
    """The page in its order, with each table in the place of its first segment."""
    cells = list(_cells(segments)) if len(segments) <= _MOST_SEGMENTS else []
    replaced: dict[Segment, Sequence[Segment | Grid]] = {}
    for rows in _regions(list(_rows(cells))):
        members = [line for line in _members(rows, cells) if line not in replaced]
        if members and (grid := _grid(rows, members)):
            replaced |= dict.fromkeys(members, ())
            replaced[members[0]] = _by_columns(grid) if _is_prose(grid) else [grid]
    return [part for segment in segments for part in replaced.get(segment, [segment])]


def _cells(segments: list[Segment]) -> Iterator[_Cell]:
    lines: list[Segment] = []
    for segment in segments:
        if lines and not segment.is_under(lines[-1], _CELL_LEADING):
            yield _Cell(around(line.box for line in lines), lines)
            lines = []
        if not segment.turn:
            lines.append(segment)
    if lines:
        yield _Cell(around(line.box for line in lines), lines)


def _rows(cells: list[_Cell]) -> Iterator[_Row]:
    rows: list[_Row] = []
    for cell in cells:
        if rows and cell.box.left >= rows[-1].box.right - 1 and cell.box.is_level_with(rows[-1].box):
            rows[-1].cells.append(cell)
            rows[-1] = _Row(around([rows[-1].box, cell.box]), rows[-1].cells)
        else:
            rows.append(_Row(cell.box, [cell]))
    return (row for row in rows if len(row.cells) > 1 and not _is_columns_of_text(row.cells))


def _is_columns_of_text(cells: list[_Cell]) -> bool:
    """The foot of one column of a page and the head of the next are drawn as a row is."""
    widths = [cell.box.width / cell.lines[0].style.size for cell in cells]
    return max(len(cell.lines) for cell in cells) > _TALLEST_ROW or (
        min(widths) > _COLUMN_WIDTH and max(len(cell.lines) for cell in cells) > 3
    )


def _regions(rows: list[_Row]) -> list[list[_Row]]:
    regions: list[list[_Row]] = []
    boxes: list[Box] = []
    for row in sorted(rows, key=lambda row: row.box.top):
        box, reach = row.box, _ROW_GAP * row.cells[0].lines[0].style.size
        for number, region in enumerate(boxes):
            # A row of another shape may start another table.
            gap = (box.top - region.bottom) * (1 if len(row.cells) == len(regions[number][-1].cells) else 2)
            if gap < reach and (box.overlaps_across(region) or box.is_level_with(region)):
                regions[number].append(row)
                boxes[number] = around([region, box])
                break
        else:
            regions.append([row])
            boxes.append(box)
    return [region for region in regions if len(region) > 1]


def _members(rows: list[_Row], cells: list[_Cell]) -> Iterator[Segment]:
    boxes = [row.box for row in rows]
    area = around(boxes)
    for cell in cells:
        inside = [line for line in cell.lines if area.top <= line.box.middle <= area.bottom]
        if not inside or cell.box.overlaps_across(area):
            yield from inside
            continue
        # A column that was drawn by itself has a short line beside each row.
        beside = [
            line
            for line in inside
            if len(line.text.split()) < _WORDS_OF_PROSE
            and any(abs(line.box.top - b.top) < 1.5 for b in boxes)
        ]
        if len(beside) >= max(0.8 * len(cell.lines), 3):
            yield from inside


def _grid(rows: list[_Row], members: list[Segment]) -> Grid | None:
    bands = _bands(
        [*sorted((row.box for row in rows), key=lambda box: box.height), *(m.box for m in members)]
    )
    if len(bands) > 2 * len(rows) + 1:
        return None
    middles = [(band.bottom + below.top) / 2 for band, below in pairwise(bands)]
    usual = min(multimode(len(row.cells) for row in rows))
    typical = [cell.box for row in rows if len(row.cells) == usual for cell in row.cells]
    columns = _columns([*_narrowest_first(typical), *_narrowest_first(line.box for line in members)])
    cells: list[list[list[Segment]]] = [[[] for _ in columns] for _ in bands]
    spanning = 0
    for line in members:
        under = [number for number, column in enumerate(columns) if column.overlaps_across(line.box)] or [0]
        cells[bisect_left(middles, line.box.middle)][under[0]].append(line)
        spanning += len(under) > 1
    cells = _without_split_columns([row for row in cells if any(row)])
    full = sum(sum(map(bool, row)) > 1 for row in cells)
    filled = sum(bool(cell) for row in cells for cell in row) / (len(cells) * len(cells[0]))
    is_large = full >= 3 or (full == 2 and len(cells[0]) >= 3)
    if not is_large or filled < _LEAST_FILLED or spanning > _MOST_SPANNING * len(members):
        return None
    return Grid(around(line.box for line in members), cells)


def _bands(boxes: list[Box]) -> list[Box]:
    """The rows' places, from the top. Of boxes that are level, the first counts."""
    bands: list[Box] = []
    for box in boxes:
        place = bisect_left(bands, box.middle, key=lambda band: band.middle)
        if not any(map(box.is_level_with, bands[max(place - 1, 0) : place + 1])):
            bands.insert(place, box)
    return bands


def _narrowest_first(boxes: Iterable[Box]) -> list[Box]:
    """So that a cell that spans two columns does not make them one."""
    return sorted(boxes, key=lambda box: box.width)


def _columns(boxes: list[Box]) -> list[Box]:
    columns: list[Box] = []
    for box in boxes:
        under = [number for number, column in enumerate(columns) if column.overlaps_across(box)]
        if not under:
            columns.append(box)
        elif len(under) == 1:
            columns[under[0]] = around([columns[under[0]], box])
    return sorted(columns)


def _without_split_columns(rows: list[list[list[Segment]]]) -> list[list[list[Segment]]]:
    """Numbers set to the right under a name set to the left look like two columns, of which no row fills both."""
    columns = [list(column) for column in zip(*rows, strict=True)]
    kept = columns[:1]
    for column in columns[1:]:
        if any(left and right for left, right in zip(kept[-1], column, strict=True)):
            kept.append(column)
        else:
            kept[-1] = [left or right for left, right in zip(kept[-1], column, strict=True)]
    return [list(row) for row in zip(*kept, strict=True)]


def _is_prose(grid: Grid) -> bool:
    """Columns of text that were drawn a line across at a time: wide, alike, and with sentences that run on."""
    columns = [[cell for cell in column if cell] for column in zip(*grid.rows, strict=True)]
    for column in columns:
        texts = [cell[0].text.strip() for cell in column]
        run_on = sum(text[-1] not in ".!?" and not after[0].isupper() for text, after in pairwise(texts))
        is_wide = sum(len(text.split()) for text in texts) >= _WORDS_OF_PROSE * len(texts)
        if not is_wide or 2 * run_on < len(texts) - 1 or any(len(cell) > 1 for cell in column):
            return False
    return len(columns) <= 3


def _by_columns(grid: Grid) -> list[Segment]:
    return [line for column in zip(*grid.rows, strict=True) for cell in column for line in cell]
