"""Reads a folder's ignore files, and decides by them as Git does."""

from __future__ import annotations

import codecs
import os
from collections.abc import Container
from pathlib import Path
from unicodedata import normalize

from sheaf.contract.path_patterns import Rules
from sheaf.text.encoding import decode

IGNORE_FILES = (".gitignore", ".sheafignore")


class Ignored:
    """The rules that hold in one folder."""

    def __init__(self, levels: tuple[tuple[int, Rules], ...] = ()) -> None:
        # Nearest first, each with the length of its folder's path.
        self._levels = levels

    def within(self, location: str, prefix: str, names: Container[str]) -> Ignored:
        """The rules for a folder just below, which holds `names`."""
        files = [Path(location, name) for name in IGNORE_FILES if name in names]
        # Git does not follow a .gitignore that is a link.
        files = [file for file in files if not (file.name == ".gitignore" and file.is_symlink())]
        if ".git" in names:
            files.insert(0, Path(location, ".git", "info", "exclude"))
        lines = [line for file in files if os.path.isfile(file) for line in _lines(file)]  # noqa: PTH113
        return Ignored(((len(prefix), Rules.of_lines(lines)), *self._levels)) if lines else self

    def __contains__(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        for length, rules in self._levels:
            if (verdict := rules.verdict(_bytewise(path[length:]))) is not None:
                return verdict
        return False


def _lines(file: Path) -> list[str]:
    content = file.read_bytes().removeprefix(codecs.BOM_UTF8)
    lines = content.decode(errors="replace").split("\n")
    # Git matches nothing with a pattern in UTF-16 or a code page, but its writer meant to keep files out.
    if any("\0" in line or ("\ufffd" in line and line[0] != "#") for line in lines):
        lines = decode(content).text.split("\n")
    return [_bytewise(line.removesuffix("\r")) for line in lines]


def _bytewise(text: str) -> str:
    """To Git, `?` and a bracket stand for one byte. It composes names on macOS, where they may be decomposed."""
    return text if text.isascii() else normalize("NFC", text).encode().decode("latin-1")
