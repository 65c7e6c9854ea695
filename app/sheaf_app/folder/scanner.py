"""Lists the files of a folder that are to be indexed, without reading any."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sheaf.contract.file_formats import depends_on_convert, size_problem
from sheaf.errors import Reason, SheafError, quoted
from sheaf_app.folder.gitignore import Ignored
from sheaf_app.folder.include_exclude import Choice


class Found(NamedTuple):
    location: str
    status: os.stat_result
    # Set for a file that is not to be read.
    skip: SheafError | None = None
    convert: bool = False

    @property
    def stamp(self) -> str:
        """Changes whenever the file does. It includes ctime, because tools that copy a file preserve mtime."""
        status = self.status
        stamp = f"{status.st_size:x}.{status.st_mtime_ns:x}.{status.st_ctime_ns:x}.{status.st_ino:x}"
        return f"{stamp}.c" if self.convert else stamp


@dataclass(slots=True)
class Scan:
    files: dict[str, Found] = field(default_factory=dict)
    # The error for each folder that could not be listed. Its documents stay indexed.
    unreadable: dict[str, str] = field(default_factory=dict)
    # With symbolic links, saving one file may change another.
    has_links: bool = False
    # The option and the text of each `include` or `exclude` pattern that matched nothing.
    unmatched: list[tuple[str, str]] = field(default_factory=list)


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
    """A file name as UTF-8 text, whatever the locale. Bytes that are not UTF-8 become backslash escapes."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


class Scanner:
    def __init__(
        self,
        root: Path,
        include: Sequence[str],
        exclude: Sequence[str],
        data_dir: Path,
        *,
        convert: bool = True,
    ) -> None:
        self.root, self.convert = root, convert
        self.choice = Choice(include, exclude)
        self.data_dir = str(data_dir.resolve())
        if self.data_dir == str(root):
            raise SheafError(
                Reason.INVALID_ARGUMENT, "the folder is the data directory; choose another --data-dir"
            )

    def scan(self) -> Scan:
        existing_folder(self.root)
        scan = Scan()
        matched: set[tuple[str, str]] = set()
        pending = [(str(self.root), "", Ignored())]
        while pending:
            location, prefix, ignored = pending.pop()
            try:
                with os.scandir(location) as listing:
                    entries = {entry.name: entry for entry in listing}
                ignored = ignored.within(location, prefix, entries)
                for name, entry in entries.items():
                    is_folder = entry.is_dir(follow_symlinks=False)
                    path = prefix + spelled(name) + "/" * is_folder
                    if self.choice.excludes(path, matched) or self.choice.hides(path) or path in ignored:
                        continue
                    if is_folder:
                        if entry.path != self.data_dir:
                            pending.append((entry.path, path, ignored))
                    elif self.choice.includes(path, matched) and (found := self.look(entry.path)):
                        scan.files[path] = found
                        scan.has_links |= entry.is_symlink() and not found.skip
            except (OSError, SheafError) as error:
                scan.unreadable[prefix] = getattr(error, "strerror", None) or f"an ignore file: {error}"
        scan.unmatched = self.choice.unmatched(matched)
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
            if target.is_dir() or self.choice.hides(spelled(target.relative_to(self.root).as_posix())):
                return None  # a folder is indexed under its own path, and what is hidden stays so
            status = target.stat()
        skip = None
        if not stat.S_ISREG(status.st_mode):
            skip = SheafError(Reason.UNREADABLE, "it is not a regular file")
        elif problem := size_problem(location, status.st_size, convert=self.convert):
            skip = problem
        elif not location.isascii() and not _is_utf8(location[len(str(self.root)) :]):
            skip = SheafError(Reason.UNREADABLE, "its name is not UTF-8; rename it")
        return Found(location, status, skip, self.convert and depends_on_convert(location))


def _is_utf8(name: str) -> bool:
    return spelled(name).encode() == os.fsencode(name)
