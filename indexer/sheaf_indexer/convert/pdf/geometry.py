"""Text and its place on a page. Coordinates are points, turned so that the text is upright, with y downwards."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

# Symbol fonts put their bullets in the private use area.
BULLET = re.compile("[•◦▪‣●∙\x7f\uf000-\uf0ff]\\s*|[-–*·] ")
LIST_MARK = re.compile(
    rf"{BULLET.pattern}|[○□■※①-⑳]\s*|(?:\(?\d{{1,2}}[.)]|\([a-z]\)|[a-z]\)|[가나라마][.)]) "
)
# PDFium's mark for a hyphen at the end of a line.
HYPHEN = "\x02"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def turned(self, quarters: int) -> Box:
        """In the coordinates of text that is turned so much further anticlockwise."""
        return Box(-self.bottom, self.left, -self.top, self.right).turned(quarters - 1) if quarters else self

    def overlaps_across(self, other: Box) -> bool:
        return self.left < other.right and other.left < self.right

    def is_level_with(self, other: Box) -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.4 * min(self.height, other.height)


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


class Style(NamedTuple):
    size: float
    bold: bool


class Segment(NamedTuple):
    """Words on one line with no wide gap between them."""

    # It ends in a space only if the file has one there.
    text: str
    box: Box
    style: Style
    # Quarter turns from the direction of most of the page's text.
    turn: int = 0

    def is_under(self, other: Segment, leading: float) -> bool:
        """Whether it is the next line, at most `leading` times the type size further down."""
        step = self.box.middle - other.box.middle
        return (
            self.turn == other.turn
            and 0.5 * self.style.size < step <= leading * self.style.size
            and self.box.overlaps_across(other.box)
        )
