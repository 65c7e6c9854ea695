"""Looks into the files of a data directory."""

from contextlib import suppress


def holding(folder, word):
    """The files that have `word` in them."""
    found = []
    for file in folder.rglob("*"):
        # A merge may delete one meanwhile.
        with suppress(FileNotFoundError, IsADirectoryError):
            if word.encode() in file.read_bytes():
                found.append(str(file.relative_to(folder)))
    return found
