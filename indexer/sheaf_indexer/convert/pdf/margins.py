"""Removes running headers, footers and page numbers. To lose text is worse than to keep one, so it is strict."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sheaf_indexer.convert.pdf.geometry import Segment, Style
from sheaf_indexer.convert.pdf.pages import PdfPage

# Shares of the page's height.
_EDGE, _MARGIN, _NUMBER_MARGIN = 0.03, 0.11, 0.2
_MOST_LINES = 3
_NUMBER = re.compile(r"\d{1,6}")
_PAGE_NUMBER = re.compile(
    r"(?:page |p\. ?)?[-–( ]*\d{1,4}(?: ?(?:/|of) ?\d{1,4})?[-–) ]*(?:쪽|페이지)?", re.I
)


def remove_running_text(pages: Sequence[PdfPage], body: Style) -> None:
    repeats: dict[tuple[str, int], list[tuple[int, Segment]]] = defaultdict(list)
    running: list[set[Segment]] = [set() for _ in pages]
    for number, page in enumerate(pages):
        for segment, depth in _set_apart(page):
            text = segment.text.strip()
            if depth < _NUMBER_MARGIN and _PAGE_NUMBER.fullmatch(text):
                if int(_NUMBER.findall(text)[0]) <= len(pages) + 1:
                    running[number].add(segment)
            elif depth > _MARGIN:
                continue
            repeats[_NUMBER.sub("#", text), round(depth * 25)].append((number, segment))
    for group in repeats.values():
        if len({number for number, _ in group}) >= (2 if len(pages) <= 6 else 3) and _is_running(group, body):
            for number, segment in group:
                # The first page may have the title where the others have their header.
                if number or segment.style.size <= 1.2 * body.size:
                    running[number].add(segment)
    for page, removed in zip(pages, running, strict=True):
        page.segments = [segment for segment in page.segments if segment not in removed]


def _set_apart(page: PdfPage) -> Iterator[tuple[Segment, float]]:
    """The few lines above or below a gap at each end of the page, each with how far it is from the edge."""
    upright = [segment for segment in page.segments if not segment.turn]
    yield from ((segment, 0.0) for segment in page.segments if segment.turn)
    for sign, edge in ((1, page.box.top), (-1, page.box.bottom)):
        ordered = sorted(upright, key=lambda segment: sign * segment.box.middle)
        apart, lines = len(ordered) if page.has_picture else 0, 1
        for count, (outer, inner) in enumerate(pairwise(ordered), 1):
            step = sign * (inner.box.middle - outer.box.middle)
            if step > 1.6 * min(outer.style.size, inner.style.size):
                apart = max(apart, count)
            if (lines := lines + (not inner.box.is_level_with(outer.box))) > _MOST_LINES:
                break
        for segment in ordered[:apart]:
            beside = sum(other.box.is_level_with(segment.box) for other in ordered[: apart + 1])
            depth = sign * (segment.box.middle - edge) / (page.box.height or 1)
            # More than a left, a middle and a right part are a table's header.
            if beside <= 3 or depth < _EDGE:
                yield segment, depth


def _is_running(group: list[tuple[int, Segment]], body: Style) -> bool:
    """Each number in it must seldom change, as a chapter's does, or rise with the page's."""
    pages, first = [number for number, _ in group], group[0][1]
    columns = list(zip(*(map(int, _NUMBER.findall(segment.text)) for _, segment in group), strict=True))
    changing = [values for values in columns if len(set(values)) > 1 + len(pages) // 5]
    if not changing:
        return True
    offsets = [{value - page for value, page in zip(values, pages, strict=True)} for values in changing]
    is_plain = first.style.size <= 1.15 * body.size and not first.text.rstrip().endswith(".")
    return (is_plain or first.text.strip().isdigit()) and all(
        len(some) <= 1 + len(pages) // 10 for some in offsets
    )
