"""Finds the row of a grid that names its columns."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median_high

ROWS_SAMPLED = 40
# A header names at least this share of the columns that a row fills.
_LEAST_NAMED = 0.6


def header_row(filled: Sequence[int]) -> int | None:
    """From how many cells each row fills. Titles and notes above a header fill fewer than its rows do."""
    if not (wide := [count for count in filled[:ROWS_SAMPLED] if count > 1]):
        return None
    least = max(_LEAST_NAMED * median_high(wide), 2)
    return next(number for number, count in enumerate(filled) if count >= least)
