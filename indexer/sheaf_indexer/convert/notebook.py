"""Jupyter notebooks: the cells, and what they printed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from sheaf_indexer.convert import html
from sheaf_indexer.convert.blocks import Block, Code, Heading, Markdown

_LONGEST_OUTPUT = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PICTURE = re.compile(
    r"!\[([^\[\]\n]*)\]\((?:data|attachment):[^()]*\)|<img\b[^<>]*>|<!--(?:(?!<!--).)*?-->", re.DOTALL
)
_HTML_BLOCK = re.compile(r"^( {0,3}</?[a-zA-Z]+\d?[\s>].*(?:\n.*\S.*)*)", re.MULTILINE)
# What Python prints of a figure or a widget.
_BARE_OBJECT = re.compile(r"\[?<[^<>\n]*>\]?")


def notebook(text: str) -> Iterator[Block]:
    book = json.loads(text)
    about = book.get("metadata", {})
    language = about.get("language_info", {}).get("name") or about.get("kernelspec", {}).get("language") or ""
    # Version 3 keeps its cells in worksheets.
    for cell in book["cells"] if "cells" in book else [c for s in book["worksheets"] for c in s["cells"]]:
        source = _joined(cell.get("source") or cell.get("input"))
        if cell["cell_type"] == "markdown":
            yield from _prose(_PICTURE.sub(r"\1", source))
        elif cell["cell_type"] == "heading":
            yield Heading(source, cell.get("level", 1))
        else:
            yield Code(source, language if cell["cell_type"] == "code" else "")
            yield Code(_shortened("\n".join(filter(None, map(_printed, cell.get("outputs", []))))), "output")


def _prose(source: str) -> Iterator[Block]:
    """Authors lay a cell out with HTML. Beside code, it may be an example."""
    if "```" in source or not _HTML_BLOCK.search(source):
        yield Markdown(source)
    else:
        for number, part in enumerate(_HTML_BLOCK.split(source)):
            yield html.fragment(part) if number % 2 and "`" not in part else Markdown(part)


def _joined(lines: str | list[str] | None) -> str:
    return "".join(lines or "")


def _printed(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {_COLOUR.sub('', output.get('evalue', ''))}"
    data = output.get("data", {})
    text = _joined(output.get("text") or data.get("text/markdown") or data.get("text/plain"))
    if not text or _BARE_OBJECT.fullmatch(text.strip()):
        return html.fragment(_joined(data.get("text/html"))).text.strip()
    # A progress bar redraws its line, and only the last drawing is seen.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _COLOUR.sub("", text).split("\n"))
    return "\n".join(lines).rstrip()


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_OUTPUT:
        return text
    half = _LONGEST_OUTPUT // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
