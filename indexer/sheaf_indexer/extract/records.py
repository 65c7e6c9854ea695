"""The extractors for records: delimited tables and JSON Lines."""

from __future__ import annotations

import csv
from itertools import pairwise

from sheaf.text.sentences import Kind, row_ends
from sheaf.text.strings import LINE_END
from sheaf_indexer.extract.plain import extract_lines
from sheaf_indexer.extract.protocol import Block, Structure
from sheaf_indexer.model.header_row import ROWS_SAMPLED, header_row

_SEPARATORS = ",\t;|"
_OPENING_CHARS = 20_000
_LONGEST_HEADER = 4000


def extract_table(text: str) -> Structure:
    opening = text[:_OPENING_CHARS]
    rows = list(pairwise([0, *row_ends(opening)]))[:ROWS_SAMPLED]
    lines = [opening[start:end] for start, end in rows]
    cells = max(([_cells(line, separator) for line in lines] for separator in _SEPARATORS), key=_evenness)
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    start, end = rows[header_row(cells) or first]
    if not 0 < end - start < _LONGEST_HEADER or end == len(opening) or not text[end:].strip():
        return extract_lines(text)
    table = [Block(text[start:end], Kind.TABLE_HEADER), Block(text[end:], Kind.ROWS, attached=True)]
    return Structure([*extract_lines(text[:start]).blocks, *table])


def extract_json_lines(text: str) -> Structure:
    """Each line names its own fields, so it is a row of a table that needs no header."""
    return Structure([Block(text, Kind.ROWS)] if text else [])


def _cells(row: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([LINE_END.sub(" ", row)], delimiter=separator))]


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """The true separator splits the most rows, and gives the most of them one width."""
    wide = [count for row in rows if (count := sum(map(bool, row))) > 1]
    return len(wide), max(map(wide.count, wide), default=0)
