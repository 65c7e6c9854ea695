"""Whether a link's fragment names a place in a document, as Obsidian, GitHub or a site generator would find it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from unicodedata import normalize

import regex

from sheaf.text.strings import fold
from sheaf_indexer.extract.anchor_ids import ANY_ID, TEMPLATE
from sheaf_indexer.model.document import Outline

_NOT_IN_A_SLUG = regex.compile(r"[^\p{L}\p{N}\p{M}_ -]")
# Obsidian leaves these out when it writes a link to a heading.
_IGNORED_BY_OBSIDIAN = regex.compile(r"[!\"#$%&()*+,.:;<=>?@^`{|}~/\[\]\\\s]+")
_EMOJI_NAME = regex.compile(r":[a-z0-9_+-]+:")
_LINES = regex.compile(r"L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?")
_FOOTNOTE = regex.compile(r"(?:fn|footnote)(?:-?ref\d*(?=:)|-?ref)?[:_-]?(.+)")
# Tables of contents, a theme's landmarks, tabs and code lines, and the routes of a single-page site.
_GENERATED = regex.compile(
    r"(?:markdown-)?toc(?:-.+)?|(?:table-?of-?)?contents|main(?:-content)?|content|comments|__.+|cb\d+(?:-\d+)?|[/!].*"
)


def _words(heading: str) -> str:
    return _IGNORED_BY_OBSIDIAN.sub(" ", fold(heading)).strip()


def _github(heading: str) -> str:
    """Hugo, Docusaurus and mdBook make the same."""
    return _NOT_IN_A_SLUG.sub("", heading).replace(" ", "-")


def _gitlab(heading: str) -> str:
    return regex.sub(r"-+", "-", _github(heading))


def _mkdocs(heading: str) -> str:
    return _gitlab(normalize("NFKD", _EMOJI_NAME.sub("", heading)).encode("ascii", "ignore").decode())


def _vitepress(heading: str) -> str:
    bare = regex.sub(r"[\u0300-\u036f]", "", normalize("NFKD", _EMOJI_NAME.sub("", heading)))
    return regex.sub(r"^(?=\d)", "_", regex.sub(r"[\s!-/:-@\[-`{-~“”‘’]+", "-", bare).strip("-"))


def _pandoc(heading: str) -> str:
    return regex.sub(r"^\P{L}+", "", "-".join(regex.sub(r"[^\w\s.-]", "", heading).split())) or "section"


def _kramdown(heading: str) -> str:
    return regex.sub(r"^[^A-Za-z]+|[^A-Za-z0-9 -]", "", heading).replace(" ", "-") or "section"


# Each way to make a slug, and what it puts before the number of a repeat.
_SLUGS: tuple[tuple[Callable[[str], str], str], ...] = (
    (_github, "-"),
    (lambda heading: _github(fold(heading)), "-"),
    (_gitlab, "-"),
    (_gitlab, "_"),
    (_mkdocs, "_"),
    (_vitepress, "-"),
    (_pandoc, "-"),
    (_kramdown, "-"),
)


def _key(id: str) -> str:
    """An emoji or a tag at either end of a heading leaves a hyphen in some slugs, and none in others."""
    return fold(id).replace("\ufe0f", "").strip("-")


class Anchors:
    def __init__(self, outline: Outline) -> None:
        self._texts = [*outline.headings, *outline.other_headings]
        self._headings = set(map(_words, self._texts))
        self._ids = {"top", "readme", *map(_key, outline.ids)}
        self._generated = set(map(_key, outline.generated))
        labels = [_key(id[3:]) for id in outline.ids if id.startswith("fn:")]
        # Some renderers number footnotes, whatever their labels.
        self._footnotes = {*labels, *map(str, range(1, len(labels) + 1))}
        if labels:
            self._ids |= {"footnotes", "footnote-label"}
        # Slugs are made one way at a time, since the first way answers nearly every link.
        self._more_slugs = self._slugs()

    def __contains__(self, fragment: str) -> bool:
        # A browser itself looks for the text that follows `:~:`.
        fragment = fragment.partition(":~:")[0]
        key = _key(fragment).removeprefix("user-content-")
        if not fragment or key in self._ids or _key(fragment) in self._ids or _LINES.fullmatch(fragment):
            return True
        if fragment.startswith("^"):
            return False
        # `#A#B` is heading B under heading A.
        if _words(fragment) in self._headings or all(
            _words(p) in self._headings for p in fragment.split("#")
        ):
            return True
        if (footnote := _FOOTNOTE.fullmatch(key)) and footnote[1] in self._footnotes:
            return True
        for slugs in self._more_slugs:
            self._ids |= slugs
            if key in slugs:
                return True
        return False

    def may_be_generated(self, fragment: str) -> bool:
        return bool(
            self._generated & {ANY_ID, _key(fragment)}
            or _GENERATED.fullmatch(fold(fragment))
            or TEMPLATE.search(fragment)
        )

    def _slugs(self) -> Iterator[set[str]]:
        for slug_of, mark in _SLUGS:
            slugs = Counter(slug_of(text) for text in self._texts)
            # MkDocs numbers even the first of the headings that leave it no slug.
            yield {
                _key(f"{slug}{mark}{n}" if n else slug)
                for slug, count in slugs.items()
                for n in range(count + (mark == "_" and not slug))
            }
