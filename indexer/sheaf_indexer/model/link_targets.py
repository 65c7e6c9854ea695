"""Decides which file a link means, by Obsidian's rules for wikilinks and by path for Markdown links."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote

from sheaf.text.strings import fold
from sheaf_indexer.model.document import MARKDOWN_SUFFIXES

_FOLDER_PAGES = ("readme", "index", "_index")


class Named(NamedTuple):
    """A file that goes by some name."""

    id: int
    path: str
    by_alias: bool


def split_destination(destination: str, wiki: bool) -> tuple[str, str]:
    """The file part and the fragment."""
    target, _, fragment = destination.partition("#")
    if wiki:
        return target.strip(), fragment.strip()
    return unquote(target.partition("?")[0]), unquote(fragment)


def _key(path: str) -> str:
    folded = fold(path)
    return folded.rpartition(".")[0] if folded.endswith(MARKDOWN_SUFFIXES) else folded


def file_names(path: str) -> set[str]:
    """The names under which links may find a file. A README also answers for its folder."""
    *folders, name = _key(path).split("/")
    return {name, folders[-1] if folders else "."} if name in _FOLDER_PAGES else {name}


def target_name(source: str, target: str) -> str:
    return _key(_from_folder(source, target)).rpartition("/")[2]


def alias_name(alias: str) -> str:
    return _key(alias).rpartition("/")[2]


def link_scope(source: str, target: str) -> str:
    """With its name, this narrows the files whose arrival can redirect a link: see `file_scopes`.

    It is the folders that the link names, or else the folder that it stands in.
    """
    if target.startswith(("./", "../", "/")):
        return _key(_from_folder(source, target)).rpartition("/")[0]
    from_root = posixpath.normpath(target)
    if from_root.partition("/")[0] in (".", ".."):
        return ""
    return _key(from_root if "/" in from_root else source).rpartition("/")[0]


def file_scopes(path: str) -> set[str]:
    """The scopes of the links that may come to mean this file, unless it `is_default` for its name."""
    folders = _key(path).split("/")[:-1]
    # A README also stands for its folder, as if it were one level up.
    endings = {"/".join(some[n:]) for some in (folders, folders[:-1]) for n in range(len(some))}
    return {"", *endings, *accumulate(folders, posixpath.join)}


def _from_folder(source: str, target: str) -> str:
    folder = "" if target.startswith("/") else posixpath.dirname(source)
    return posixpath.normpath(posixpath.join(folder, target.lstrip("/")))


def local_path(source: str, target: str) -> str | None:
    """Where a link leads when read as a path, or None if that is outside the collection."""
    path = _from_folder(source, target)
    return None if path == ".." or path.startswith("../") else path


class Namesakes:
    """The files that share one name."""

    def __init__(self, files: Iterable[Named]) -> None:
        self._by_key: dict[str, list[Named]] = {}
        self._by_alias: list[Named] = []
        self._by_folder: dict[str, dict[str, Named]] = {}
        for file in sorted(files, key=lambda file: (file.path.count("/"), len(file.path), file.path)):
            if file.by_alias:
                self._by_alias.append(file)
            else:
                self._by_key.setdefault(_key(file.path), []).append(file)

    def __len__(self) -> int:
        return len(self._by_key)

    def is_default(self, name: str, path: str) -> bool:
        """Whether a link of that bare name may mean this file from any folder."""
        key, ending = _key(path), f"/{name}"
        first = next((other for other in self._by_key if other.endswith(ending)), None)
        return key in (name, first) or name in (".", key.rpartition("/")[0])

    def resolve(self, source: str, target: str, wiki: bool) -> int | None:
        nearby = _from_folder(source, target)
        explicit = target.startswith(("./", "../", "/"))
        from_root = posixpath.normpath(target)
        paths = [nearby] if explicit else [nearby, from_root]
        if target.startswith("/") and not wiki and nearby != ".":
            # A site's `/` is its content folder, which is some folder above the page.
            paths += [f"{folder}/{nearby}" for folder in accumulate(source.split("/")[:-1], posixpath.join)]
        for path in paths:
            pages = [] if wiki else [posixpath.normpath(f"{path}/{page}") for page in _FOLDER_PAGES]
            for key in map(_key, [path, *pages]):
                if files := self._by_key.get(key):
                    return next((f for f in files if f.path in (path, path + ".md")), files[0]).id
        if explicit or (not wiki and "/" in target):
            return None
        # Obsidian's "shortest path" links name only as much of the path as is needed.
        first_under = self._first_under(_key(from_root))
        found = first_under.get(posixpath.dirname(source)) or first_under.get("")
        if wiki and not found and self._by_alias:
            found = self._by_alias[0]
        return found.id if found else None

    def _first_under(self, ending: str) -> dict[str, Named]:
        """Of the files whose paths end so, the first under each folder."""
        if ending not in self._by_folder:
            first = self._by_folder[ending] = {}
            for file in self._by_ending.get(ending, ()):
                folder = file.path
                while folder and (folder := folder.rpartition("/")[0]) not in first:
                    first[folder] = file
        return self._by_folder[ending]

    @cached_property
    def _by_ending(self) -> dict[str, list[Named]]:
        found: dict[str, list[Named]] = {}
        for ending, files in self._by_key.items():
            while ending := ending.partition("/")[2]:
                found.setdefault(ending, []).append(files[0])
        return found
