"""The Markdown files under test, the queries drawn from them, and corpora of other sizes."""

from __future__ import annotations

import random
import tarfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from benchmarks.processes import BenchmarkError
from sheaf_indexer.extract.pipeline import parse
from sheaf_indexer.index.entries import document_entry
from sheaf_indexer.model.document import body_of

QUERY_COUNT = 200
_HEADING_WORDS = range(4, 13)


def read_files(source: Path) -> dict[str, bytes]:
    """The Markdown in a folder or an archive. Hidden files are left out, as `sheaf index` leaves them."""
    files = {}
    if source.is_dir():
        files = {
            file.relative_to(source): file.read_bytes() for file in source.rglob("*.md") if file.is_file()
        }
    else:
        with tarfile.open(source) as archive:
            for member in archive:
                if member.isfile() and member.name.endswith(".md") and (file := archive.extractfile(member)):
                    files[Path(member.name.lstrip("/"))] = file.read()
    visible = sorted(path for path in files if not any(part.startswith(".") for part in path.parts))
    if not visible:
        raise BenchmarkError(f"{source} holds no Markdown")
    return {path.as_posix(): files[path] for path in visible}


def write_files(folder: Path, files: Iterable[tuple[str, bytes]]) -> Path:
    for path, content in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def passages_of(files: Mapping[str, bytes]) -> list[str]:
    """What Sheaf indexes: each passage with its headings and its document's names."""
    passages = []
    for path, content in files.items():
        parsed = parse(path, content)
        body = body_of(content, parsed.metadata.encoding, parsed.passage_table)
        passages += document_entry(path, b"", parsed.metadata, parsed.fields, body).passages
    return passages


class Corpus:
    def __init__(self, source: Path) -> None:
        self.files = read_files(source)

    @cached_property
    def headings(self) -> list[str]:
        """The distinct ones of 4 to 12 words, in a seeded order. Quotation marks would make phrases."""
        found = {
            " ".join(heading.replace('"', "").split())
            for path, content in self.files.items()
            for heading in parse(path, content).outline.headings
        }
        headings = sorted(heading for heading in found if len(heading.split()) in _HEADING_WORDS)
        if len(headings) < 2 * QUERY_COUNT:
            raise BenchmarkError(f"the corpus needs {2 * QUERY_COUNT} headings of 4 to 12 words")
        random.Random(0).shuffle(headings)
        return headings

    @property
    def queries(self) -> list[str]:
        return self.headings[:QUERY_COUNT]

    @property
    def spare_queries(self) -> list[str]:
        """For warming up, and for rows that need more than the measured queries."""
        return self.headings[QUERY_COUNT:]

    def copy(self, number: int) -> Iterable[tuple[str, bytes]]:
        """Each paragraph that ends in a full stop differs from copy to copy, and so does each file's end."""
        mark = b" copy%d" % number
        for path, content in self.files.items():
            yield f"copy{number}/{path}", content.replace(b".\n\n", mark + b".\n\n") + b"\n" + mark + b"\n"
