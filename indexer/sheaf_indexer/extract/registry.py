"""Chooses a file's extractor by its name."""

from __future__ import annotations

from pathlib import PurePosixPath

from sheaf_indexer.extract.markdown import extract_markdown
from sheaf_indexer.extract.plain import extract_lines, extract_prose, extract_table
from sheaf_indexer.extract.protocol import Extractor
from sheaf_indexer.model.document import MARKDOWN_SUFFIXES

_BY_ENDING: list[tuple[tuple[str, ...], Extractor]] = [
    (MARKDOWN_SUFFIXES, extract_markdown),
    ((".txt", ".text", ".rst", ".adoc", ".org", ".tex"), extract_prose),
    ((".csv", ".tsv"), extract_table),
]


def extractor_for(path: str) -> Extractor:
    for endings, extractor in _BY_ENDING:
        if path.lower().endswith(endings):
            return extractor
    return extract_lines if PurePosixPath(path).suffix else extract_prose
