"""Finds running headers, footers and page numbers. Where it is in doubt, the text stays."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sheaf_indexer.convert.pdf.geometry import Segment, Style
from sheaf_indexer.convert.pdf.pages import PdfPage

# Shares of the page's height.
_MARGIN, _NUMBER_MARGIN = 0.11, 0.2
_MOST_LINES = 3
# How far a page's number may be from its place in the file, if it stands among words.
_FRONT_PAGES = 50
_NUMBER = re.compile(r"\d{1,6}")
_PAGE_NUMBER = re.compile(
    r"(?:page |p\. ?)?[-–( ]*\d{1,6}(?: ?(?:/|of) ?\d{1,4})?[-–) ]*(?:쪽|페이지)?", re.I
)
_WITH_PAGE_NUMBER = re.compile(r"(?:page|seite|p\.|[|/–—·•-])\s*\d|^\d+\s|\d\s*(?:쪽|페이지)", re.I)
_FIELD = re.compile(r":\s*\W?\d")

Place = tuple[int, Segment]


def running_text(pages: Sequence[PdfPage], in_tables: set[Place], body: Style) -> set[Place]:
    """Each segment with the index of its page."""
    repeats: dict[tuple[str, int], list[Place]] = defaultdict(list)
    running: set[Place] = set()
    for index, page in enumerate(pages):
        for segment, depth, is_alone in _set_apart(page):
            text = segment.text.strip()
            is_number = bool(_PAGE_NUMBER.fullmatch(text))
            if (index, segment) in in_tables or depth > (
                _NUMBER_MARGIN if is_number and is_alone else _MARGIN
            ):
                continue
            if is_number and (is_alone or not text.isdigit()) and int(_NUMBER.findall(text)[0]) == index + 1:
                running.add((index, segment))
            # Larger type is a title, as on slides that continue a subject.
            if is_number or segment.style.size <= 1.2 * body.size:
                repeats[_NUMBER.sub("#", text), round(depth * 25)].append((index, segment))
    for group in repeats.values():
        if len({index for index, _ in group}) >= (2 if len(pages) <= 6 else 3):
            running.update(_running_among(group, body))
    return running


def _set_apart(page: PdfPage) -> Iterator[tuple[Segment, float, bool]]:
    """The few lines beyond a gap at each edge: how far each is from that, and whether it is alone out there."""
    for segment in (segment for segment in page.segments if segment.turn):
        box = page.box.turned(segment.turn)
        distance = min(segment.box.middle - box.top, box.bottom - segment.box.middle)
        yield segment, distance / (box.height or 1), False
    upright = [segment for segment in page.segments if not segment.turn]
    for sign, edge in ((1, page.box.top), (-1, page.box.bottom)):
        ordered = sorted(upright, key=lambda segment: sign * segment.box.middle)
        gaps, lines = [], 1
        for count, (outer, inner) in enumerate(pairwise(ordered), 1):
            if sign * (inner.box.middle - outer.box.middle) > 1.6 * min(outer.style.size, inner.style.size):
                gaps.append(count)
            if (lines := lines + (not inner.box.is_level_with(outer.box))) > _MOST_LINES:
                break
        gaps += [len(ordered)] * page.has_picture
        for number, segment in enumerate(ordered[: max(gaps, default=0)]):
            depth = sign * (segment.box.middle - edge) / (page.box.height or 1)
            yield segment, depth, number == 0 and gaps[0] == 1


def _running_among(group: list[Place], body: Style) -> list[Place]:
    """Each number in running text seldom changes, as a chapter's does, or rises with the page's."""
    indexes, (_, first) = [index for index, _ in group], group[0]
    text = first.text.strip()
    columns = list(zip(*(map(int, _NUMBER.findall(segment.text)) for _, segment in group), strict=True))
    changing = [values for values in columns if len(set(values)) > 1 + len(group) // 5]
    if not changing:
        # What has a value is kept wherever that is new.
        has_value = text.isdigit() or (first.style.size >= body.size and _FIELD.search(text))
        news = [True, *(before[1].text != after[1].text for before, after in pairwise(group))]
        return [place for place, is_new in zip(group, news, strict=True) if not (has_value and is_new)]
    offsets = [{value - index for value, index in zip(values, indexes, strict=True)} for values in changing]
    if any(len(some) > 1 + len(group) // 10 for some in offsets):
        return []
    is_near = all(abs(offset) <= _FRONT_PAGES for some in offsets for offset in some)
    is_marked = first.style.size < body.size or _WITH_PAGE_NUMBER.search(text)
    return group if _PAGE_NUMBER.fullmatch(text) or (is_near and is_marked and text[-1] != ".") else []
