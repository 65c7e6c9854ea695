"""Excel workbooks: a section for each sheet, and a table for each run of rows."""

from __future__ import annotations

import datetime
import posixpath
from collections.abc import Iterator
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf.errors import quoted
from sheaf_indexer.convert import tables
from sheaf_indexer.convert.blocks import Block, Heading, Paragraph
from sheaf_indexer.convert.containers import check_ole, open_zip
from sheaf_indexer.convert.detection import ZIP
from sheaf_indexer.convert.problems import past_limit, too_much_text
from sheaf_indexer.model.header_row import is_names

_WORKBOOK = "xl/workbook.xml"
# The rows of the table before, against which a possible header is judged.
_ROWS_COMPARED = 20


def sheets(content: bytes) -> Iterator[Block]:
    archive = open_zip(content) if content.startswith(ZIP) else None
    if not archive:
        check_ole(content)
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    remarks = dict(_remarks(archive)) if archive else {}
    for name in workbook.sheet_names:
        try:
            rows = _rows(workbook.get_sheet_by_name(name))
        except CalamineError as error:
            if "limit exceeded" in str(error):
                raise past_limit(f"the cells of its sheet {quoted(name)} lie too far apart") from None
            raise
        if rows or remarks.get(name):
            yield Heading(name, 2)
            for run in _runs(rows):
                yield from tables.from_rows(run)
            yield from map(Paragraph, remarks.get(name, ()))


def _rows(sheet: CalamineSheet) -> list[list[str]]:
    rows, size = [], 0
    for values in sheet.to_python(skip_empty_area=True):
        rows.append(row := list(map(_shown, values)))
        if (size := size + sum(map(len, row))) > MAX_TEXT_BYTES:
            raise too_much_text()
    top, left = sheet.start or (0, 0)
    spans = [
        tables.Span(range(first - top, last - top + 1), range(start - left, end - left + 1))
        for (first, start), (last, end) in sheet.merged_cell_ranges or ()
        if 0 <= first - top < len(rows) and 0 <= start - left < len(rows[0])
    ]
    tables.fill_spans(rows, spans)
    return rows if size else []


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as Excel keeps
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value).strip()


def _runs(rows: list[list[str]]) -> Iterator[list[list[str]]]:
    """A blank row ends a table only if another header follows, perhaps under a title: blanks also set off groups."""
    start, gap = 0, 0
    # The rows of the table so far that have several cells.
    wide: list[list[str]] = []
    for number, row in enumerate(rows):
        if not any(row):
            gap = gap or number
        elif sum(map(bool, row)) > 1:
            if gap and wide and _starts_table(row, wide):
                yield rows[start:gap]
                start, wide = gap, []
            gap = 0
            wide.append(row)
    yield rows[start:]


def _starts_table(row: list[str], before: list[list[str]]) -> bool:
    """Whether it has names where the last rows have values, or where they have nothing."""
    columns = list(zip(row, zip(*before[-_ROWS_COMPARED:], strict=True), strict=True))
    if not is_names(row) or any(cell and cell in above for cell, above in columns):
        return False
    return any(cell and (not any(above) or not is_names(above)) for cell, above in columns)


def _remarks(archive: ZipFile) -> Iterator[tuple[str, list[str]]]:
    """Each sheet's text boxes and comments, which calamine does not read."""
    parts = _related(archive, _WORKBOOK)
    for sheet in fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet") if parts else ():
        location = next(
            (parts[value] for key, value in sheet.items() if key.endswith("}id") and value in parts), ""
        )
        texts = []
        for part in _related(archive, location).values():
            if part.endswith(".xml") and ("/drawing" in part or "/comment" in part):
                root = fromstring(archive.read(part))
                texts += [
                    "\n".join(map(_text, box.iterfind("{*}p"))) for box in root.iterfind(".//{*}txBody")
                ]
                texts += [f"Comment on {c.get('ref')}: {_text(c)}" for c in root.iterfind(".//{*}comment")]
        yield sheet.get("name", ""), [text for text in texts if text.strip()]


def _related(archive: ZipFile, part: str) -> dict[str, str]:
    """By their ids, the members that a part refers to."""
    folder, name = posixpath.split(part)
    members = set(archive.namelist())
    listed = fromstring(archive.read(rels)) if (rels := f"{folder}/_rels/{name}.rels") in members else ()
    targets = {r.attrib["Id"]: posixpath.normpath(posixpath.join(folder, r.attrib["Target"])) for r in listed}
    return {id: target.lstrip("/") for id, target in targets.items() if target.lstrip("/") in members}


def _text(element: Element) -> str:
    return "".join(run.text or "" for run in element.iterfind(".//{*}t"))
