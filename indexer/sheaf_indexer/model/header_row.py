"""Finds the row of a grid that names its columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from statistics import median_high

Row = Sequence[str]

ROWS_SAMPLED = 40
_DEEPEST_HEADER = 10
# A row with less than this share of the cells that most rows fill is a note.
_NOTE_SHARE = 0.6
# A number, an amount or a date, or what stands in for one.
_VALUE = re.compile(r"\W{0,3}\d[\d\W]*(?:원|명|개)?|-|n/?a|none|tbd|없음|미정", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")


def is_names(row: Row) -> bool:
    """Whether it could be a header. Two years or more name columns, and one alone is a value."""
    values = [cell for cell in row if _VALUE.fullmatch(cell)]
    return not values or (len(set(values)) > 1 and all(map(_YEAR.fullmatch, values)))


def header_row(rows: Sequence[Row]) -> int | None:
    """The first with several cells, unless that is a note such as "Date, March" and a better one follows."""
    first = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 1), None)
    if first is None:
        return None
    counts = [sum(map(bool, row)) for row in rows[: first + ROWS_SAMPLED]]
    wide = [number for number, count in enumerate(counts) if count > 1]
    usual, best = median_high(counts[number] for number in wide), first
    for number in wide[1:_DEEPEST_HEADER]:
        if not is_names(rows[number]) or number + 1 == len(rows):
            continue
        widest, is_set_off = max(counts[:number]), counts[number - 1] < 2
        heads_values = not is_names(rows[number + 1])
        is_wider = counts[number] > widest and (is_set_off or heads_values or _is_note(rows[best], usual))
        # The notes above it may be as wide, but have a value in them.
        replaces = is_set_off and counts[number] >= max(usual, widest) and not is_names(rows[best])
        if (is_wider and widest < usual) or replaces:
            best = number
    return best


def _is_note(row: Row, usual: int) -> bool:
    has_label = any(cell.endswith((":", "：")) for cell in row)
    return sum(map(bool, row)) < _NOTE_SHARE * usual and (has_label or not is_names(row))
