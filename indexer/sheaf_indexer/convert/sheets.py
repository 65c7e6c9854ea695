"""Excel workbooks: a section for each sheet, and a table for each run of rows."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf.errors import quoted
from sheaf_indexer.convert import tables
from sheaf_indexer.convert.blocks import Block, Heading
from sheaf_indexer.convert.containers import check_office_file
from sheaf_indexer.convert.problems import past_limit, too_much_text

_LONGEST_REPEATED = 100


def sheets(content: bytes) -> Iterator[Block]:
    check_office_file(content, reads_old_format=True)
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    for name in workbook.sheet_names:
        try:
            sheet = workbook.get_sheet_by_name(name)
        except CalamineError as error:
            if "limit exceeded" in str(error):
                raise past_limit(f"the cells of its sheet {quoted(name)} lie too far apart") from None
            raise
        if rows := _rows(sheet):
            yield Heading(name, 2)
            for run in _runs(rows):
                yield from tables.from_rows(run)


def _rows(sheet: CalamineSheet) -> list[list[str]]:
    rows, size = [], 0
    for values in sheet.to_python(skip_empty_area=True):
        rows.append(row := list(map(_shown, values)))
        if (size := size + sum(map(len, row))) > MAX_TEXT_BYTES:
            raise too_much_text()
    _fill_merged(rows, sheet)
    return rows if size else []


def _fill_merged(rows: list[list[str]], sheet: CalamineSheet) -> None:
    """A cell that spans rows stands in each, and one over several of a header's names goes before each."""
    top, left = sheet.start or (0, 0)
    merged = [
        (first - top, last - top, start - left, end - left)
        for (first, start), (last, end) in sheet.merged_cell_ranges or ()
        if 0 <= first - top < len(rows) and 0 <= start - left < len(rows[0])
    ]
    for first, last, start, _ in merged:
        if len(text := rows[first][start]) <= _LONGEST_REPEATED:
            for row in filter(any, rows[first + 1 : last + 1]):
                row[start] = text
    groups = [(first, start, end) for first, last, start, end in merged if first == last < len(rows) - 2]
    tiers = {first for first, last, _, _ in merged if last == first + 1} & {first for first, _, _ in groups}
    for first in tiers:
        upper, lower = rows[first : first + 2]
        if not any(map(_is_number, lower)) and all(sum(map(bool, row)) < 3 for row in rows[:first][-1:]):
            for start, end in ((start, end) for row, start, end in groups if row == first):
                lower[start : end + 1] = [f"{upper[start]} {name}".strip() for name in lower[start : end + 1]]
            lower[:] = [below or above for above, below in zip(upper, lower, strict=True)]
            upper[:] = [""] * len(upper)


def _runs(rows: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    """A blank row ends a table only if a title or another header follows: blanks also set off groups of rows."""
    run: list[list[str]] = []
    after_blank = False
    for row in rows:
        if not any(row):
            after_blank = bool(run)
            continue
        if after_blank and _starts_table(row, run[-1]):
            yield run
            run = []
        run.append(row)
        after_blank = False
    yield run


def _starts_table(row: Sequence[str], before: Sequence[str]) -> bool:
    is_names = sum(map(bool, row)) > 1 and not any(map(_is_number, row))
    return is_names and (any(map(_is_number, before)) or sum(map(bool, before)) == 1)


def _is_number(cell: str) -> bool:
    return cell.lstrip("-")[:1].isdigit() and cell[-1].isdigit()


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as Excel keeps
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value).strip()
