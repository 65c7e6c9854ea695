"""Finds what a reader never sees or cannot read: comments, encoded data, and files that a program wrote."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from sheaf.text.sentences import LIST_KINDS, Kind
from sheaf_indexer.extract.protocol import Block

Span = tuple[int, int]

_CLOSERS = {"<!--": "-->", "%%": "%%", "<script": "</script>", "<style": "</style>"}
# Inline code comes first, so that a mark in it opens nothing.
_OPENER = re.compile(r"`[^`\n]{1,500}`|<!--|<s(?:cript|tyle)(?=[\s>])|%%(?<![\w%]..)")
_LINE_START, _LINE_END = re.compile(r"(?:\A|[\r\n])[ \t>]*\Z"), re.compile(r"[ \t]*(?:[\r\n]|\Z)")
_VERBATIM = (Kind.LINES, Kind.FENCE, Kind.CODE)
_BASE64 = re.compile(
    rb"[A-Za-z0-9+/]++(?:(?:\r?\n[ \t]*|\\n)[A-Za-z0-9+/]{60,}+)*+(?:\r?\n[A-Za-z0-9+/]*+(?==))?=*"
)
# Turns base64's alphabet into one letter, since a plain search for a run of it is far quicker than a pattern.
_ALPHABET = bytes(ord("a") if (chr(b).isalnum() and b < 128) or b in b"+/" else ord(" ") for b in range(256))
_RUN = b"a" * 60
_LEAST_ENCODED = 200
_PICTURE_OPENING = re.compile(r"""(?:!\[[^\[\]\n]*\]\(<?|<img\b[^<>]*?=["']?)?data:[\w/+.;=-]*;base64,\Z""")
_PICTURE_CLOSING = re.compile(r""">?(?: "[^"\n]*")?\)|["'][^<>\n]{0,200}>""")
_SPACE = re.compile(r"\s*")
_GENERATED_NAME = re.compile(
    r"(?:[.-](?:min|bundle|chunk)\.(?:[cm]?js|css)|\.(?:js|css)\.map|\.lockb?|[.-]lock\.(?:json|ya?ml|hcl)"
    r"|(?:^|/)(?:go\.sum|npm-shrinkwrap\.json)|_pb2(?:_grpc)?\.pyi?|\.pb\.(?:go|cc|h))\Z"
)
_GENERATED_NOTICE = re.compile(
    r"^\W{1,8}.{0,80}(?:@generated|generated.{0,120}do not (?:edit|modify))", re.I | re.M
)
_MINIFIED_LINE = 500


def is_generated(path: str, text: str) -> bool:
    name = path.lower()
    if name.endswith((".js", ".mjs", ".cjs", ".css")) and len(text) > _MINIFIED_LINE * (text.count("\n") + 1):
        return True
    # A generated page is still written to be read.
    is_page = name.endswith((".md", ".mdx", ".markdown", ".rst", ".txt", ".html"))
    return bool(_GENERATED_NAME.search(name) or (not is_page and _GENERATED_NOTICE.search(text[:600])))


def mark_comments(blocks: list[Block]) -> list[Block]:
    """Those of HTML and of Obsidian, with scripts and styles. In code they are part of the example."""
    text = "".join([block.text for block in blocks])
    return _marked(blocks, _comments(blocks, text)) if any(mark in text for mark in _CLOSERS) else blocks


def mark_encoded(blocks: list[Block]) -> list[Block]:
    return _marked(blocks, _encoded("".join([block.text for block in blocks])))


def _comments(blocks: list[Block], text: str) -> Iterator[Span]:
    ends, position = list(accumulate(len(block.text) for block in blocks)), 0
    # Where each mark's next closer stands, so that no text is searched twice. -1 if none follows.
    closers: dict[str, int] = {}
    while opener := _OPENER.search(text, position):
        mark, position, number = opener[0], opener.end(), bisect_right(ends, opener.start())
        if mark[0] == "`" or blocks[number].kind in _VERBATIM:
            continue
        if 0 <= closers.get(mark, 0) < position:
            closers[mark] = text.find(_CLOSERS[mark], position)
        end = closers[mark] + len(_CLOSERS[mark])
        # A stray mark in a sentence must not hide all the text up to the next.
        if closers[mark] >= 0 and (end <= ends[number] or _takes_whole_lines(text, opener.start(), end)):
            position = _SPACE.match(text, end).end()  # type: ignore[union-attr]
            yield opener.start(), position


def _takes_whole_lines(text: str, start: int, end: int) -> bool:
    return bool(_LINE_START.search(text[max(start - 20, 0) : start]) and _LINE_END.match(text, end))


def _encoded(text: str) -> Iterator[Span]:
    data = text.encode("ascii", "replace")  # a byte for each code point
    letters, position = data.translate(_ALPHABET), 0
    while (start := letters.find(_RUN, position)) >= 0 and (run := _BASE64.match(data, start)):
        before = text[max(start - 300, position) : start]
        opening = _PICTURE_OPENING.search(before) if before.endswith("base64,") else None
        position = run.end()
        if opening:
            closing = _PICTURE_CLOSING.match(text, position) if opening[0][0] != "d" else None
            position = closing.end() if closing else position
            yield start - len(opening[0]), position
        # A hash or a row of one letter is not base64, which uses most of its alphabet.
        elif len(run[0]) >= _LEAST_ENCODED and len(set(run[0][:2000])) > 40:
            yield start, position


def _marked(blocks: list[Block], spans: Iterable[Span]) -> list[Block]:
    """Cuts the blocks at the spans, which are in order. A document with nothing else in it stays as it is."""
    cuts = [offset for span in spans for offset in span]
    if not cuts:
        return blocks
    marked, start = [], 0
    for block in blocks:
        end = start + len(block.text)
        first = bisect_right(cuts, start)
        edges = [start, *cuts[first : bisect_right(cuts, end - 1)], end]
        if len(edges) == 2 and not first % 2 and block.text:
            marked.append(block)
            start = end
            continue
        rest = block
        for number in range(len(edges) - 1):
            if not (piece := block.text[edges[number] - start : edges[number + 1] - start]):
                continue
            if (first + number) % 2:
                marked.append(Block(piece, Kind.NOISE, attached=rest.attached))
            else:
                marked.append(rest._replace(text=piece))
                rest = Block("", block.kind, attached=block.attached or block.kind in LIST_KINDS)
        start = end
    return marked if any(block.kind != Kind.NOISE and block.text.strip() for block in marked) else blocks
