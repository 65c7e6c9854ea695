"""Lists the files of a folder that are to be indexed, without reading any."""

from __future__ import annotations

import os
import re
import stat
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from sheaf.arguments import MAX_DOCUMENT_BYTES, too_large
from sheaf.errors import Reason, SheafError, quoted
from sheaf_indexer.parsing.decoding import decode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_FILES = (".gitignore", ".sheafignore")


class Found(NamedTuple):
    location: str
    status: os.stat_result
    # Set for a file that is not to be read.
    skip: SheafError | None = None

    @property
    def stamp(self) -> str:
        """The change time is in it because tools that copy a file keep its modification time."""
        status = self.status
        return f"{status.st_size:x}.{status.st_mtime_ns:x}.{status.st_ctime_ns:x}.{status.st_ino:x}"


@dataclass(slots=True)
class Scan:
    files: dict[str, Found] = field(default_factory=dict)
    # Why each folder that could not be listed was not. What it held before is kept.
    unreadable: dict[str, str] = field(default_factory=dict)
    # If so, saving one file may change another.
    has_links: bool = False


def existing_folder(folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    try:
        os.scandir(path).close()
    except OSError as error:
        problem = (
            f"cannot read the folder {quoted(os.fspath(folder), 300)}: {error.strerror}; nothing was changed"
        )
        raise SheafError(Reason.UNREADABLE, problem) from None
    return path.resolve()


def spelled(name: str) -> str:
    """A file name as UTF-8 text, whatever the locale. Bytes that are not UTF-8 are spelled out."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _spec(patterns: Iterable[str], *, strict: bool = False) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    valid = []
    # `re` warns of brackets, such as `[[a]]`, that are fine in a pattern.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        for pattern in patterns:
            try:
                GitIgnoreSpec.from_lines([composed := normalize("NFC", pattern)])
                valid.append(composed)
            except (ValueError, re.error):  # Git passes over such a line too.
                if strict:
                    raise SheafError(
                        Reason.INVALID_ARGUMENT, f"{quoted(pattern)} is not a valid pattern"
                    ) from None
        return GitIgnoreSpec.from_lines(valid)


class Scanner:
    def __init__(self, root: Path, include: Sequence[str], exclude: Sequence[str], data_dir: Path) -> None:
        self.root = root
        self._include = _spec(include, strict=True) if include else None
        self._exclude = _spec(exclude, strict=True) if exclude else None
        self.data_dir = str(data_dir.resolve())
        if self.data_dir == str(root):
            raise SheafError(
                Reason.INVALID_ARGUMENT, "the folder is the data directory; choose another --data-dir"
            )

    def scan(self) -> Scan:
        existing_folder(self.root)
        scan = Scan()
        pending: list[tuple[str, str, list[tuple[str, GitIgnoreSpec]]]] = [(str(self.root), "", [])]
        while pending:
            location, prefix, rules = pending.pop()
            try:
                with os.scandir(location) as listing:
                    entries = {entry.name: entry for entry in listing}
                if ignored := [
                    entries[name] for name in IGNORE_FILES if name in entries and entries[name].is_file()
                ]:
                    lines = [
                        line
                        for entry in ignored
                        for line in decode(Path(entry).read_bytes()).text.splitlines()
                    ]
                    rules = [(prefix, _spec(lines)), *rules]
                for name, entry in entries.items():
                    path, is_folder = prefix + spelled(name), entry.is_dir(follow_symlinks=False)
                    if name[0] == "." or self._is_left_out(path, is_folder, rules):
                        continue
                    if is_folder and entry.path != self.data_dir:
                        pending.append((entry.path, path + "/", rules))
                    elif not is_folder and (found := self.look(entry.path)):
                        scan.files[path] = found
                        scan.has_links |= entry.is_symlink() and not found.skip
            except (OSError, SheafError) as error:
                scan.unreadable[prefix] = getattr(error, "strerror", None) or f"an ignore file: {error}"
        return scan

    def look(self, location: str) -> Found | None:
        """None if nothing is there to index or to report."""
        try:
            status = os.lstat(location)
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(status.st_mode):
            target = Path(os.path.realpath(location))
            if not target.is_relative_to(self.root):
                return Found(
                    location, status, SheafError(Reason.UNREADABLE, "it is a link out of the folder")
                )
            if not target.exists():
                return Found(
                    location, status, SheafError(Reason.UNREADABLE, "it is a link that leads nowhere")
                )
            if target.is_dir() or any(part[0] == "." for part in target.relative_to(self.root).parts):
                return None  # a folder is indexed under its own path, and what is hidden stays so
            status = target.stat()
        skip = None
        if not stat.S_ISREG(status.st_mode):
            skip = SheafError(Reason.UNREADABLE, "it is not a regular file")
        elif status.st_size > MAX_DOCUMENT_BYTES:
            skip = too_large(status.st_size)
        elif not location.isascii() and not _is_utf8(location[len(str(self.root)) :]):
            skip = SheafError(Reason.UNREADABLE, "its name is not UTF-8; rename it")
        return Found(location, status, skip)

    def _is_left_out(self, path: str, is_folder: bool, rules: list[tuple[str, GitIgnoreSpec]]) -> bool:
        if not (rules or self._exclude or self._include):
            return False
        ending = "/" if is_folder else ""
        composed = normalize("NFC", path) + ending
        if self._exclude and self._exclude.match_file(composed):
            return True
        if self._include and not is_folder and not self._include.match_file(composed):
            return True
        for prefix, spec in rules:  # the nearest ignore file that has a say decides
            if (
                verdict := spec.check_file(normalize("NFC", path[len(prefix) :]) + ending).include
            ) is not None:
                return verdict
        return False


def _is_utf8(name: str) -> bool:
    return spelled(name).encode() == os.fsencode(name)
