"""Hancom Office's HWP and HWPX."""

from __future__ import annotations

from collections.abc import Iterator

from sheaf_indexer.convert.blocks import Block, Paragraph
from sheaf_indexer.convert.detection import ZIP
from sheaf_indexer.convert.hangul import hwp, hwpx
from sheaf_indexer.convert.outline import with_numbered_headings


def hangul(content: bytes) -> Iterator[Block]:
    """People rename one to the other, so the bytes decide."""
    blocks = (hwpx if content.startswith(ZIP) else hwp).read(content)
    return with_numbered_headings([b for b in blocks if not isinstance(b, Paragraph) or b.text.strip()])
