"""Turns grids into tables in which each row can be read with the header alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sheaf_indexer.convert.blocks import Block, Code, Heading, Item, Paragraph, Table
from sheaf_indexer.model.header_row import header_row

# A cell with more than this is a frame around the text.
_LONGEST_CELL = 1500
_LONGEST_REPEATED = 100
_LONGEST_BANNER = 80
_WIDEST_SPAN = 256


class Cell(NamedTuple):
    blocks: list[Block]
    row: int
    column: int
    row_span: int = 1
    column_span: int = 1


def from_cells(cells: Iterable[Cell]) -> Iterator[Block]:
    """Word processors also use tables for boxes and banners. Those give their text."""
    filled = [(cell, text) for cell in cells if (text := flattened(cell.blocks))]
    rows, columns = {cell.row for cell, _ in filled}, {cell.column for cell, _ in filled}
    if len(rows) == 1 and sum(len(text) for _, text in filled) <= _LONGEST_BANNER:
        yield Paragraph(" ".join(text for _, text in filled))
    elif len(rows) < 2 or len(columns) < 2 or any(len(text) > _LONGEST_CELL for _, text in filled):
        yield from (block for cell, _ in filled for block in cell.blocks)
    else:
        yield from from_rows(_grid(filled, sorted(rows), sorted(columns)))


def from_rows(rows: Sequence[Sequence[str]]) -> Iterator[Block]:
    """Any titles and notes above the header become paragraphs."""
    first = header_row([sum(map(bool, row)) for row in rows])
    if first is None or first == len(rows) - 1:
        first = len(rows)
    yield from (Paragraph(" ".join(filter(None, row))) for row in rows[:first])
    used = [number for number, column in enumerate(zip(*rows[first:], strict=True)) if any(column)]
    if used:
        yield Table([[row[number] for number in used] for row in rows[first:]])


def flattened(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append("; ".join(" ".join(filter(None, row)) for row in block.rows))
        elif isinstance(block, Heading | Paragraph | Item | Code):
            parts.append(block.text)
    return " ".join(" ".join(parts).split())


def _grid(filled: list[tuple[Cell, str]], rows: list[int], columns: list[int]) -> list[list[str]]:
    """A cell that spans rows stands in each. A header in two tiers becomes one."""
    grid = {row: dict.fromkeys(columns, "") for row in rows}
    for cell, text in filled:
        span = min(cell.row_span, _WIDEST_SPAN) if len(text) <= _LONGEST_REPEATED else 1
        for row in grid.keys() & range(cell.row, cell.row + max(span, 1)):
            grid[row][cell.column] = text
    top = [(cell, text) for cell, text in filled if cell.row == rows[0]]
    groups = [(cell, text) for cell, text in top if cell.column_span > 1 and cell.row_span == 1]
    if len(rows) > 2 and groups and any(cell.row_span == 2 for cell, _ in top):
        del grid[rows[0]]
        for cell, text in groups:
            for column in columns:
                if 0 <= column - cell.column < cell.column_span:
                    grid[rows[1]][column] = f"{text} {grid[rows[1]][column]}".strip()
    return [list(row.values()) for row in grid.values()]
