"""Reads a PDF's pages as segments, in the order in which the file draws them."""

from __future__ import annotations

import ctypes
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from statistics import median_high
from typing import Any

import pypdfium2
from pypdfium2 import raw

from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf_indexer.convert.pdf.geometry import HYPHEN, LIST_MARK, Box, Segment, Style, around
from sheaf_indexer.convert.problems import encrypted, too_much_text

_WORD = re.compile(f"[^\\s{HYPHEN}\0]+{HYPHEN}?")
# What a font without a map to Unicode gives.
_UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_DIGITS = re.compile(r"\d[-−]?\d+(?=\W*$)")
_LEADER = re.compile(r"(?<=[^\s.·])(?: ?[.·]){4,} ?")
_BOLD_NAME = re.compile(rb"bold|black|heavy|cmbx|-medi|-bd", re.IGNORECASE)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"})
# In type sizes. A monospaced font's space is 0.6.
_WIDE_GAP, _GAP_AFTER_MARK = 0.75, 3.0
# A scanner may stamp its name or a number on each page, within this share of its height from an edge.
_STAMP_CHARS, _STAMP_MARGIN = 300, 0.1
_STAMP_SIZE = 14
_OUTLINED_LETTERS = 300
_style = cache(Style)


@dataclass(slots=True)
class PdfPage:
    segments: list[Segment]
    # In the segments' coordinates.
    box: Box
    # The titles of the bookmarks that lead here, folded, without spaces or leading numbers.
    bookmarks: set[str]
    has_picture: bool

    @property
    def is_scan(self) -> bool:
        """Whether it is a picture with no text, but for any small print at its edges."""
        margin = _STAMP_MARGIN * self.box.height
        return self.has_picture and all(
            segment.style.size <= _STAMP_SIZE
            and (segment.turn or not self.box.top + margin < segment.box.middle < self.box.bottom - margin)
            for segment in self.segments
        )


def read_pages(content: bytes) -> list[PdfPage]:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise encrypted() from None
        raise
    with closing(document):
        bookmarks, pages, size = _bookmarks(document), [], 0
        for number in range(len(document)):
            if document.get_formtype():
                # What was filled into a form is no part of the page until it is flattened.
                with closing(document[number]) as page:
                    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
            with closing(document[number]) as page:
                pages.append(_read(page, bookmarks[number]))
            if (size := size + sum(len(segment.text) for segment in pages[-1].segments)) > 2 * MAX_TEXT_BYTES:
                raise too_much_text()
        return pages


def _bookmarks(document: Any) -> dict[int, set[str]]:
    titles: dict[int, set[str]] = defaultdict(set)
    for bookmark in document.get_toc():
        if (target := bookmark.get_dest()) and (title := "".join(bookmark.get_title().split())):
            titles[target.get_index()].add(title.casefold().lstrip("0123456789.") or title)
    return titles


def _segments(page: Any) -> list[Segment] | None:
    """None if its text is garbled."""
    with closing(page.get_textpage()) as text_page:
        glyphs = _Glyphs(text_page.raw)
        is_garbled = 2 * len(_UNMAPPED.findall(glyphs.text)) > len("".join(glyphs.text.split()))
        return None if is_garbled else list(glyphs.segments())


def _read(page: Any, bookmarks: set[str]) -> PdfPage:
    found = _segments(page)
    segments, is_garbled = found or [], found is None
    turns = Counter(segment.turn for segment in segments)
    main = max(turns, key=turns.__getitem__, default=0)
    # PDFium orders text as it is shown, so it has to be shown upright.
    if segments and page.get_rotation() != 90 * main:
        page.set_rotation(90 * main)
        segments = _segments(page) or []
    if main:
        segments = [segment._replace(turn=(segment.turn - main) % 4) for segment in segments]
    has_picture = is_garbled or (sum(len(s.text) for s in segments) < _STAMP_CHARS and _has_picture(page))
    left, bottom, right, top = page.get_bbox()
    return PdfPage(segments, Box(left, -top, right, -bottom).turned(main), bookmarks, has_picture)


def _has_picture(page: Any) -> bool:
    objects = list(page.get_objects())
    covered = 0.0
    for picture in (each for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE):
        left, bottom, right, top = picture.get_bounds()
        # Inside a form its size is in the form's units, and so is not known.
        covered += math.inf if picture.level else (right - left) * (top - bottom)
    return bool(covered > page.get_width() * page.get_height() / 10 or len(objects) > _OUTLINED_LETTERS)


class _Glyphs:
    def __init__(self, handle: Any) -> None:
        self._handle, self._rect, self._matrix = handle, raw.FS_RECTF(), raw.FS_MATRIX()
        self._name = ctypes.create_string_buffer(200)
        # Glyph by glyph, because the page's text as a whole can have other indexes than the glyphs.
        codes = (raw.FPDFText_GetUnicode(handle, index) for index in range(raw.FPDFText_CountChars(handle)))
        self.text = "".join([chr(min(code, 0x10FFFF)) for code in codes])

    def segments(self) -> Iterator[Segment]:
        words: list[re.Match[str]] = []
        boxes: list[Box] = []
        size, turn = 0.0, 0
        for word in _WORD.finditer(self.text):
            box = self._box(word, turn)
            if words and not self._continues(words, boxes[-1], box, size):
                yield self._segment(words, boxes, turn)
                words, boxes = [], []
            if not words:
                before, (size, turn) = turn, self._size_and_turn(word.start())
                box = box if turn == before else self._box(word, turn)
            words.append(word)
            boxes.append(box)
        if words:
            yield self._segment(words, boxes, turn)

    def _continues(self, words: list[re.Match[str]], last: Box, box: Box, size: float) -> bool:
        if not box.is_level_with(last) or box.right < last.left - _WIDE_GAP * size - box.width:
            return False
        # Text that runs right to left has its gap on the other side.
        gap = max(box.left - last.right, last.left - box.right)
        if gap <= _WIDE_GAP * max(size, min(box.height, last.height) * 0.8):
            return True
        return (
            len(words) == 1 and gap < _GAP_AFTER_MARK * size and bool(LIST_MARK.fullmatch(f"{words[0][0]} "))
        )

    def _segment(self, words: list[re.Match[str]], boxes: list[Box], turn: int) -> Segment:
        text = self._with_exponent(words[0])
        for word, box, last in zip(words[1:], boxes[1:], boxes, strict=False):
            # PDFium ends a line after a superscript.
            touches = self.text[word.start() - 1] == "\n" and 0 <= box.left - last.right < box.height / 8
            is_raised = touches and text[-1].isdigit() and word[0][0].isdigit() and box.height < last.height
            text += ("^" if is_raised else "" if touches else " ") + self._with_exponent(word)
        end = words[-1].end()
        if self.text[end : end + 1] == " " and not raw.FPDFText_IsGenerated(self._handle, end):
            text += " "
        if not text.isascii():
            text = text.translate(_LIGATURES).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        # A lead-in or a footnote's mark may have another size.
        samples = {word.start() + len(word[0]) // 2 for word in (words[0], words[len(words) // 2], words[-1])}
        size = median_high(self._size_and_turn(index)[0] for index in samples)
        text = _LEADER.sub(" ", text) if text.count(".") > 3 or "··" in text else text
        bold = self._is_bold(words[0].start()) and self._is_bold(end - 1)
        return Segment(text, around(boxes), _style(round(size * 2) / 2 or 1.0, bold), turn)

    def _box(self, word: re.Match[str], turn: int) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, word.start(), rect)
        left, top, right, bottom = rect.left, rect.top, rect.right, rect.bottom
        raw.FPDFText_GetLooseCharBox(self._handle, word.end() - 1, rect)
        box = Box(
            min(left, rect.left), -max(top, rect.top), max(right, rect.right), -min(bottom, rect.bottom)
        )
        return box.turned(turn)

    def _with_exponent(self, word: re.Match[str]) -> str:
        """Digits that are raised after others would otherwise change the number."""
        if not (digits := _DIGITS.search(word[0])):
            return word[0]
        start, end = word.start() + digits.start(), word.start() + digits.end()
        size, _ = self._size_and_turn(start)
        if self._size_and_turn(end - 1)[0] >= 0.85 * size:
            return word[0]
        small = next(index for index in range(start, end) if self._size_and_turn(index)[0] < 0.85 * size)
        return f"{self.text[word.start() : small]}^{self.text[small : word.end()]}"

    def _size_and_turn(self, index: int) -> tuple[float, int]:
        matrix = self._matrix
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        size = abs(raw.FPDFText_GetFontSize(self._handle, index)) * math.hypot(matrix.c, matrix.d)
        return size, round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4

    def _is_bold(self, index: int) -> bool:
        """By the font's name. Its weight is often a guess from the stems of another font."""
        self._name.value = b""
        raw.FPDFText_GetFontInfo(self._handle, index, self._name, len(self._name), None)
        return bool(_BOLD_NAME.search(self._name.value))
