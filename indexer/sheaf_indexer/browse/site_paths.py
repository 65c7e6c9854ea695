"""Whether a link that leads to no file may still work once a site is built from the collection."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate

from sheaf.cancellation import checkpoint
from sheaf.text.strings import fold
from sheaf_indexer.extract.anchor_ids import TEMPLATE
from sheaf_indexer.model.document import is_markdown
from sheaf_indexer.model.link_targets import local_path

# VitePress, GitLab and Azure DevOps put a table of contents in place of these wikilinks.
_CONTENTS = ("toc", "_toc_", "_tosp_")
# What Docusaurus, Zola and bundlers write for the site's root.
_ROOT_ALIASES = ("@site/", "@/", "~/")
# Pages that generators make from no source.
_LISTINGS = re.compile(r"/(?:tags?|categor(?:y|ies)|authors?|archives?|search|page|feed)(?:/|$)")
_ASSET = re.compile(r"\.[a-z]\w*$")
# The front matter keys that give a page another address.
_ADDRESS_KEYS = ("permalink", "url", "slug", "id", "aliases", "redirect_from")
_PAGE_SUFFIX = re.compile(r"\.(?:html?|rst|adoc|ipynb|qmd|rmd)$")
_FOLDER_PAGE = re.compile(r"(?:^|/)(?:readme|_?index)$")
# Docusaurus leaves out the numbers that put files in order.
_ORDER = re.compile(r"(?<![^/])\d+[-_. ]+(?=[^\d/])")

Fields = dict[str, list[str]]


def _address(path: str) -> str:
    """The same for a page's source, its `.html` and its pretty URL."""
    page = fold(path).rpartition(".")[0] if is_markdown(path) else _PAGE_SUFFIX.sub("", fold(path))
    return _FOLDER_PAGE.sub("", page) or "."


class SitePaths:
    def __init__(self, paths: Iterable[str], front_matter: Callable[[], dict[str, Fields]]) -> None:
        """`front_matter` gives each page's by its path, and is read only if a link needs it."""
        self._front_matter = front_matter
        self._folders, self._addresses = {"."}, set()
        for path in paths:
            checkpoint()
            address, folder = _address(path), fold(path)
            self._addresses |= {address, _ORDER.sub("", address)}
            while (folder := posixpath.dirname(folder)) and folder not in self._folders:
                self._folders.add(folder)

    def has_folder(self, path: str) -> bool:
        return fold(path) in self._folders

    def may_serve(self, source: str, target: str, wiki: bool) -> bool:
        if TEMPLATE.search(target):
            return True
        if wiki:
            return fold(target) in _CONTENTS
        if target.startswith(_ROOT_ALIASES):
            return True
        if is_markdown(target):  # It names a source, which no generator makes.
            return False
        if target.startswith("/"):
            return self._may_serve_from_root(source, _address(posixpath.normpath(target)))
        # With pretty URLs, `guide/page.md` is served as the folder `guide/page/`.
        paths = (local_path(base, target) for base in (source, f"{_address(source)}/"))
        return any(path is not None and self._has(_address(path)) for path in paths)

    def _may_serve_from_root(self, source: str, address: str) -> bool:
        # Assets are copied to the root from folders such as `static`, which may lie outside the collection.
        if _ASSET.search(address) or _LISTINGS.match(address):
            return True
        # The root is some folder above the page, and may be served under a base path and a language.
        roots = ["", *accumulate(fold(source).split("/")[:-1], posixpath.join)]
        names = address.strip("/").split("/")
        paths = [posixpath.join(root, *names[n:]) for root in roots for n in range(min(len(names), 3))]
        return any(path in self._folders or self._has(path) for path in paths)

    def _has(self, address: str) -> bool:
        return address in self._addresses or address in self._declared

    @cached_property
    def _declared(self) -> set[str]:
        return {
            _address(local_path(path, value) or ".")
            for path, fields in self._front_matter().items()
            for key in _ADDRESS_KEYS
            for value in fields.get(key, ())
        }
