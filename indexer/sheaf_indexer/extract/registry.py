"""Chooses a file's extractor by its name."""

from __future__ import annotations

from functools import partial
from pathlib import PurePosixPath

from sheaf.contract.file_formats import TEXT_FORMATS, suffix_of
from sheaf_indexer.extract.code import extract_code
from sheaf_indexer.extract.converted import extract_converted
from sheaf_indexer.extract.markdown import extract_markdown
from sheaf_indexer.extract.plain import extract_lines, extract_prose
from sheaf_indexer.extract.protocol import Extractor
from sheaf_indexer.extract.records import extract_json_lines, extract_table
from sheaf_indexer.model.document import MARKDOWN_SUFFIXES
from sheaf_indexer.model.source_files import grammar_of

_BY_ENDING: list[tuple[tuple[str, ...], Extractor]] = [
    (MARKDOWN_SUFFIXES, extract_markdown),
    ((".txt", ".text", ".rst", ".adoc", ".org", ".tex"), extract_prose),
    ((".csv", ".tsv", ".tab", ".psv"), extract_table),
    ((".jsonl", ".ndjson"), extract_json_lines),
]


def extractor_for(path: str, *, is_converted: bool) -> Extractor:
    # Escaped JSON is converted to JSON, and all else to Markdown.
    if is_converted and TEXT_FORMATS.get(suffix_of(path)) != "json":
        return extract_converted
    if grammar := grammar_of(path):
        return partial(extract_code, grammar)
    for endings, extractor in _BY_ENDING:
        if path.lower().endswith(endings):
            return extractor
    return extract_lines if PurePosixPath(path).suffix else extract_prose
