"""Whether a link's fragment names a place in a document, as GitHub or Obsidian would find it."""

from __future__ import annotations

from collections import Counter

import regex

from sheaf.text import fold
from sheaf_indexer.parsing.document import Outline

_NOT_IN_A_SLUG = regex.compile(r"[^\p{L}\p{N}\p{M}_ -]")
# Obsidian leaves these out when it writes a link to a heading.
_IGNORED_BY_OBSIDIAN = regex.compile(r"[!\"#$%&()*+,.:;<=>?@^`{|}~/\[\]\\\s]+")


def _words(heading: str) -> str:
    return _IGNORED_BY_OBSIDIAN.sub(" ", fold(heading)).strip()


class Anchors:
    def __init__(self, outline: Outline) -> None:
        self._headings = set(map(_words, outline.headings))
        self._ids = {"top", *map(fold, outline.ids)}
        slugs = Counter(
            _NOT_IN_A_SLUG.sub("", fold(heading)).replace(" ", "-") for heading in outline.headings
        )
        self._ids |= {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}

    def __contains__(self, fragment: str) -> bool:
        if fold(fragment) in self._ids:
            return True
        # `#A#B` is heading B under heading A.
        return not fragment.startswith("^") and (
            _words(fragment) in self._headings
            or all(_words(part) in self._headings for part in fragment.split("#"))
        )
