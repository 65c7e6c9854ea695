"""Turns grids into tables in which each row can be read with the header alone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sheaf_indexer.convert.blocks import Block, Code, Heading, Item, Paragraph, Table
from sheaf_indexer.model.header_row import header_row, is_names

# A cell with more than this is a frame around the text.
LONGEST_CELL = 1500
_LONGEST_REPEATED = 100
_LONGEST_BANNER = 80
_WIDEST_SPAN = 1000


class Cell(NamedTuple):
    blocks: list[Block]
    row: int = 0
    column: int = 0
    row_span: int = 1
    column_span: int = 1


class Span(NamedTuple):
    """The rows and the columns that a merged cell covers."""

    rows: range
    columns: range


def placed(rows: Iterable[Iterable[Cell]]) -> Iterator[Cell]:
    """Gives its place to each cell of a table that lists only the cells that start in each row."""
    # For each column, the first row that no cell above reaches into.
    free_from: dict[int, int] = {}
    for row, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while free_from.get(column, 0) > row:
                column += 1
            yield cell._replace(row=row, column=column)
            end = column + min(cell.column_span, _WIDEST_SPAN)
            free_from |= dict.fromkeys(range(column, end), row + cell.row_span)
            column = end


def from_cells(cells: Iterable[Cell]) -> Iterator[Block]:
    """Word processors also use tables for boxes and banners. Those give their text."""
    filled = [(cell, text) for cell in cells if (text := flattened(cell.blocks))]
    rows, columns = sorted({cell.row for cell, _ in filled}), sorted({cell.column for cell, _ in filled})
    if len(rows) == 1 and sum(len(text) for _, text in filled) <= _LONGEST_BANNER:
        yield Paragraph(" ".join(text for _, text in filled))
    elif len(rows) < 2 or len(columns) < 2 or any(len(text) > LONGEST_CELL for _, text in filled):
        yield from (block for cell, _ in filled for block in cell.blocks)
    else:
        grid = [[""] * len(columns) for _ in rows]
        spans = [
            Span(_among(rows, cell.row, cell.row_span), _among(columns, cell.column, cell.column_span))
            for cell, _ in filled
        ]
        for span, (_, text) in zip(spans, filled, strict=True):
            grid[span.rows.start][span.columns.start] = text
        fill_spans(grid, spans)
        yield from from_rows(grid)


def fill_spans(grid: list[list[str]], spans: Sequence[Span]) -> None:
    """A cell that spans rows stands in each, and a header in two tiers becomes one."""
    for rows, columns in spans:
        if len(text := grid[rows.start][columns.start]) <= _LONGEST_REPEATED:
            for row in filter(any, grid[rows.start + 1 : rows.stop]):
                row[columns.start] = text
    groups: dict[int, list[range]] = {}
    for rows, columns in spans:
        if len(rows) == 1 < len(columns) and rows.start < len(grid) - 2:
            groups.setdefault(rows.start, []).append(columns)
    for first, grouped in groups.items():
        upper, lower = grid[first : first + 2]
        is_first = first == 0 or sum(map(bool, grid[first - 1])) < 2
        if is_first and sum(map(bool, upper)) > 1 and is_names(lower) and _subdivides(upper, lower, grouped):
            for columns in grouped:
                for column in (column for column in columns if column < len(lower) and lower[column]):
                    lower[column] = f"{upper[columns.start]} {lower[column]}".strip()
            lower[:] = [below or above for above, below in zip(upper, lower, strict=True)]
            upper[:] = [""] * len(upper)


def _subdivides(upper: list[str], lower: list[str], grouped: list[range]) -> bool:
    """Whether `lower` has names under the groups, and nothing of its own beside them, as a row of data would."""
    beside = (column for column in range(len(lower)) if not any(column in columns for columns in grouped))
    adds_nothing = all(lower[column] in ("", upper[column]) for column in beside)
    divides = any(sum(map(bool, lower[columns.start : columns.stop])) > 1 for columns in grouped)
    return adds_nothing and divides


def from_rows(rows: Sequence[Sequence[str]]) -> Iterator[Block]:
    """Any titles and notes above the header become paragraphs."""
    first = header_row(rows)
    if first is None or not any(map(any, rows[first + 1 :])):
        first = len(rows)
    yield from (Paragraph(" ".join(filter(None, row))) for row in rows[:first])
    used = [number for number, column in enumerate(zip(*rows[first:], strict=True)) if any(column)]
    if used:
        yield Table([[row[number] for number in used] for row in rows[first:] if any(row)])


def flattened(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append("; ".join(" ".join(filter(None, row)) for row in block.rows))
        elif isinstance(block, Heading | Paragraph | Item | Code):
            parts.append(block.text)
    return " ".join(" ".join(parts).split())


def _among(used: list[int], start: int, count: int) -> range:
    """Where those rows or columns are, once the empty ones have gone."""
    return range(bisect_left(used, start), bisect_left(used, start + max(count, 1)))
