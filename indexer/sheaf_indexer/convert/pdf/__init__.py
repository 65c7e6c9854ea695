"""PDF. A page holds only glyphs and their places, so its structure is inferred.

Words become segments, which are lines up to a wide gap (`pages.py`). Those that line up in rows and columns
become tables (`grids.py`). Of the rest, those that repeat in the margins go (`margins.py`), and the others become
paragraphs (`flow.py`). Type sizes then give the headings, and the document's own words mend those that a line end
broke.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from sheaf.errors import Reason, SheafError
from sheaf_indexer.convert.blocks import Block, Heading, Item, Notice, Page, Paragraph, Table
from sheaf_indexer.convert.outline import looks_like_heading
from sheaf_indexer.convert.pdf import flow, grids
from sheaf_indexer.convert.pdf.geometry import BULLET, Style
from sheaf_indexer.convert.pdf.line_breaks import LineJoiner
from sheaf_indexer.convert.pdf.margins import running_text
from sheaf_indexer.convert.pdf.pages import PdfPage, read_pages
from sheaf_indexer.convert.tables import from_rows
from sheaf_indexer.model.header_row import is_names

_LARGER = 1.08
_HEADING_LINES = 3
_DEEPEST_LEVEL = 4
_RANGES_SHOWN = 30
_OCR = "run OCR on it, such as OCRmyPDF"
_CAPTION = re.compile(r"\W?(?:Table|Figure|Fig\.|표|그림)\s*\d", re.IGNORECASE)


def pdf(content: bytes) -> Iterator[Block]:
    pages = read_pages(content)
    body = _body_style(pages)
    laid_out = _laid_out(pages, body)
    scanned = [number for number, page in enumerate(pages, 1) if page.is_scan]
    if scanned and all(page.is_scan or not page.segments for page in pages):
        raise SheafError(Reason.NOT_TEXT, f"it is a scan, with no text that can be read; {_OCR}")
    if scanned:
        yield Notice("SCANNED_PAGES", f"{_listed(scanned)} scanned, with no text that can be read; {_OCR}")
    joiner = LineJoiner([segment for page in pages for segment in page.segments])
    heading_styles = {
        part.style
        for page, parts in zip(pages, laid_out, strict=True)
        for part in parts
        if isinstance(part, flow.Text) and _is_heading(part, page, body)
    }
    levels = _levels(heading_styles)
    header: list[str] = []
    for number, (page, parts) in enumerate(zip(pages, laid_out, strict=True), 1):
        yield Page(number)
        for part in parts:
            if isinstance(part, grids.Grid):
                rows = [[joiner.join(cell) for cell in row] for row in part.rows]
                goes_on = part is parts[0] and len(header) == len(rows[0]) and _goes_on(part, rows, header)
                blocks = [Table([header, *rows])] if goes_on else list(from_rows(rows))
                header = next((block.rows[0] for block in blocks if isinstance(block, Table)), [])
                yield from blocks
            elif _is_heading(part, page, body):
                header = []
                yield Heading(joiner.join(part.segments), levels[part.style])
            else:
                yield _paragraph(part, joiner)


def _laid_out(pages: Sequence[PdfPage], body: Style) -> list[list[flow.Text | grids.Grid]]:
    """Also takes the running text out of the pages' segments."""
    found = [grids.find(page.segments) for page in pages]
    in_tables = {
        (index, segment)
        for index, parts in enumerate(found)
        for part in parts
        if isinstance(part, grids.Grid)
        for segment in part.segments
    }
    running, laid_out = running_text(pages, in_tables, body), []
    for index, (page, parts) in enumerate(zip(pages, found, strict=True)):
        page.segments = [segment for segment in page.segments if (index, segment) not in running]
        kept = [part for part in parts if isinstance(part, grids.Grid) or (index, part) not in running]
        laid_out.append(flow.in_reading_order(kept, body))
    return laid_out


def _body_style(pages: Sequence[PdfPage]) -> Style:
    lengths: Counter[Style] = Counter()
    for page in pages:
        for segment in page.segments:
            lengths[segment.style] += len(segment.text)
    return max(lengths, key=lengths.__getitem__, default=Style(10, False))


def _is_heading(part: flow.Text, page: PdfPage, body: Style) -> bool:
    if len(part.lines) > _HEADING_LINES:
        return False
    text, style = " ".join(segment.text.strip() for segment in part.segments), part.style
    if "".join(text.split()).casefold().lstrip("0123456789.") in page.bookmarks:
        return True
    is_bolder = style.bold and not body.bold and style.size >= body.size and len(part.lines) == 1
    stands_out = style.size >= _LARGER * body.size or is_bolder
    return stands_out and looks_like_heading(text) and not (_CAPTION.match(text) or BULLET.match(text))


def _levels(styles: set[Style]) -> dict[Style, int]:
    sizes = sorted({round(style.size) for style in styles}, reverse=True)
    return {style: min(sizes.index(round(style.size)) + 1, _DEEPEST_LEVEL) for style in styles}


def _goes_on(grid: grids.Grid, rows: list[list[str]], header: list[str]) -> bool:
    """Whether a table that opens a page starts with data, and so lacks the header that it had on the page before."""
    if rows[0] == header or all(line.style.bold for cell in grid.rows[0] for line in cell):
        return False
    return not is_names(rows[0]) or all(map(is_names, rows))


def _paragraph(part: flow.Text, joiner: LineJoiner) -> Block:
    text = "\n".join(map(joiner.join, part.runs))
    return Item(text[bullet.end() :]) if (bullet := BULLET.match(text)) else Paragraph(text)


def _listed(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    listed = ", ".join(ranges[:_RANGES_SHOWN]) + " and more" * (len(ranges) > _RANGES_SHOWN)
    return f"pages {listed} are" if len(numbers) > 1 else f"page {listed} is"
