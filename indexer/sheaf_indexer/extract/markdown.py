"""The extractor for Markdown: its front matter, blocks, headings, links, anchors and tags."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyromark
import regex

from sheaf.text.sentences import LIST_KINDS, Kind
from sheaf.text.strings import line_ends, shortened, without_lone_cr
from sheaf_indexer.extract.anchor_ids import ANY_ID, TEMPLATE, without_list
from sheaf_indexer.extract.front_matter import read_front_matter
from sheaf_indexer.extract.noise import mark_comments
from sheaf_indexer.extract.plain import extract_prose
from sheaf_indexer.extract.protocol import Block, Structure
from sheaf_indexer.model.document import Hyperlink

MAX_LINKS = 20_000
_MAX_PROPERTY_LINKS = 200
# The parser keeps a node in memory for each mark.
_MAX_MARKS = 1_000_000
_HEADING_CHARS = 120
_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_WIKILINKS
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_MATH
)
_WIKILINK = re.compile(r"\[\[([^\[\]|]+)(?:\|[^\[\]]*)?\]\]")
_CLOSING_FENCE = re.compile(rb"[ \t>]*(?:`{3,}|~{3,})\s*")
_EXTERNAL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
# After white space, which may be a no-break or an ideographic space.
_TAG_CANDIDATE = re.compile(rb"(?:(?<!\S)|(?<=\xc2\xa0)|(?<=\xe3\x80\x80))#[\w/\x80-\xff-]{1,200}")
# Here `\w` includes the vowel marks of Thai and the Indic scripts.
_TAG = regex.compile(r"#((?:[\w/-]|(?![\x00-\x7f\ufffd])\p{S})++)")
# A number such as an issue's, one that runs into the next, a colour, or marks alone.
_NO_TAG = regex.compile(
    r"#(?:[/_-]*+\d*+[\p{M}/_-]*+|(?=[a-f]*\d)[\da-f]{6}(?:[\da-f]{2})?)(?![\w/\p{So}-])|#\d++\W#\d", regex.I
)
_BLOCK_ID = re.compile(r"(?:^|\s)(\^[A-Za-z0-9-]+)\s*$")
# What follows `[[1]]` in `[[1]](paper.pdf)`, which is a Markdown link with brackets in its text.
_ADDRESS = re.compile(rb"""\(<?(?=[^\s()]{0,2000}[/.#][\w#])([^\s()<>]{1,2000}+)(?:[()>]|\s+["'])""")
_LABEL = re.compile(rb"\[([^\[\]\n]{1,200})\]")
_DEFINITION = re.compile(rb"^ {0,3}\[([^\[\]\n]{1,200})\]:[ \t]*<?([^\s<>]+)", re.MULTILINE)


def extract_markdown(text: str) -> Structure:
    front = read_front_matter(text)
    header, body = text[: front.length], text[front.length :]
    structure = read_markdown(body, line_ends(header) + 1, _OPTIONS, body)
    structure.blocks = mark_comments(structure.blocks)
    structure.front_matter, structure.links = front, [*_property_links(header), *structure.links]
    return structure


def read_markdown(body: str, first_line: int, options: pyromark.Options, masked: str) -> Structure:
    """`masked` is what the parser reads: `body`, with any bytes that it need not see turned into spaces."""
    if len(masked) > _MAX_MARKS and sum(map(masked.count, "[]>*_|`<\n")) > _MAX_MARKS:
        structure = extract_prose(body)
        structure.warning = f"over {_MAX_MARKS:,} Markdown marks and lines, so read as plain text"
        return structure
    structure = _MarkdownReader(body, first_line, masked).read(options)
    if len(structure.links) >= MAX_LINKS:
        structure.warning = f"only the first {MAX_LINKS:,} links are followed"
    return structure


def _property_links(front_matter: str) -> list[Hyperlink]:
    """Obsidian counts a quoted wikilink in front matter as a link."""
    links, line, position = [], 1, 0
    for match in _WIKILINK.finditer(front_matter):
        line += line_ends(front_matter[position : match.start()])
        position = match.start()
        if front_matter[position - 1] in "\"'":
            links.append(Hyperlink(match[1][:2000], True, line))
    return links[:_MAX_PROPERTY_LINKS]


class _MarkdownReader:
    def __init__(self, body: str, first_line: int, masked: str) -> None:
        self._source = body.encode()
        self._data = without_lone_cr(self._source if masked is body else masked.encode())
        self._found = Structure([])
        # Where each block starts, and its other fields.
        self._cuts: list[tuple[int, Kind, int, str, bool]] = []
        self._lists: list[Kind] = []
        self._attaches = False
        # The kind of the last block that a reader sees.
        self._shown: Kind | None = None
        self._last_start = 0
        self._counted = (0, first_line)
        self._id_offsets: set[int] = set()

    def read(self, options: pyromark.Options) -> Structure:
        found, targets = self._found, self._found.targets
        in_code = in_link = in_image = False
        heading: list[str] | None = None
        alt_texts: list[int] = []
        events: Iterable[tuple[Any, Any]] = pyromark.events_with_range(self._data.decode(), options=options)
        for event, span in events:
            if type(event) is str:
                if event == "Rule":
                    self._cut(span["start"], Kind.LINES)
                elif heading is not None:
                    heading.append(" ")
                continue
            ((name, value),) = event.items()
            if name == "Text":
                if heading is not None:
                    if in_image:
                        alt_texts.append(len(heading))
                    heading.append(value)
                if not in_code:
                    if "{" in value:
                        self._id_offsets.update(targets.read_lists(self._data, span["start"], span["end"]))
                    if "#" in value and not in_link:
                        self._read_tags(span["start"], span["end"])
                    if "^" in value and (block_id := _BLOCK_ID.search(value[-100:])):
                        targets.ids.append(block_id[1])
            elif name == "Start":
                if value == "Paragraph":
                    self._cut(span["start"], Kind.ITEM if self._lists else Kind.PROSE)
                    targets.read_opening(self._data, span["start"])
                elif value == "Item":
                    self._cut(span["start"], self._lists[-1])
                elif value == "HtmlBlock":
                    self._cut_html(span["start"], span["end"])
                    targets.read_opening(self._data, span["start"])
                    targets.read_html(self._data[span["start"] : span["end"]].decode())
                elif type(value) is dict:
                    if link := value.get("Link") or value.get("Image"):
                        in_link, in_image = True, "Image" in value
                        self._read_link(link, span["start"], span["end"])
                    elif "Heading" in value:
                        heading, alt_texts = [], []
                    elif "List" in value:
                        self._open_list(value["List"])
                    elif "Table" in value:
                        self._read_table(span["start"], span["end"])
                    elif "CodeBlock" in value:
                        in_code, code = True, value["CodeBlock"]
                        self._read_code(span["start"], span["end"], fenced=type(code) is dict)
                        if type(code) is dict and "{" in code["Fenced"]:
                            targets.read_lists(info := code["Fenced"].encode(), 0, len(info))
                    elif "FootnoteDefinition" in value:
                        targets.ids.append(f"fn:{value['FootnoteDefinition']}")
            elif name == "End":
                if value == "CodeBlock":
                    in_code = False
                elif value == "Link" or value == "Image":
                    in_link = in_image = False
                elif heading is not None and type(value) is dict and "Heading" in value:
                    self._read_heading(heading, alt_texts, int(value["Heading"][1]), span)
                    heading = None
                elif type(value) is dict and "List" in value:
                    self._lists.pop()
                    self._attaches = bool(self._lists)
            elif name in ("Code", "InlineMath", "DisplayMath"):
                if heading is not None:
                    heading.append(value)
            elif name == "InlineHtml":
                targets.read_html(value)
        cuts = self._cuts or [(0, Kind.PROSE, 0, "", False)]
        ends = [*(cut[0] for cut in cuts[1:]), len(self._source)]
        found.blocks = [
            Block(self._source[start:end].decode(), kind, level, name, attached)
            for (start, kind, level, name, attached), end in zip(cuts, ends, strict=True)
        ]
        return found

    def _cut(self, start: int, kind: Kind, level: int = 0, heading: str = "") -> bool:
        """Starts a block at the start of its line, so that list and quote marks go with it. False if one has."""
        line_end = self._data.rfind(b"\n", self._last_start, start)
        self._last_start = start
        if is_new := line_end >= 0 or not self._cuts:
            self._cuts.append((line_end + 1 if self._cuts else 0, kind, level, heading, self._attaches))
            self._shown = kind
        self._attaches = bool(self._lists)
        return is_new

    def _cut_html(self, start: int, end: int) -> None:
        shown = self._shown
        self._cut(start, Kind.ITEM)
        if self._data[start:end].lstrip().startswith(b"<!--"):
            self._shown = shown

    def _follows(self, *kinds: Kind) -> bool:
        return self._shown in kinds

    def _open_list(self, first_number: int | None) -> None:
        # Code or a comment between two steps ends a list, unless it is indented.
        goes_on = (first_number or 0) > 1 and self._follows(Kind.FENCE, *LIST_KINDS)
        self._attaches = bool(self._lists) or goes_on or self._follows(Kind.PROSE)
        self._lists.append(Kind.ITEM if first_number is None else Kind.STEP)

    def _read_table(self, start: int, end: int) -> None:
        rows = self._data.find(b"\n", self._data.find(b"\n", start, end) + 1, end) + 1
        has_rows = 0 < rows < end
        if self._cut(start, Kind.TABLE_HEADER if has_rows else Kind.LINES) and has_rows:
            self._attaches = True
            self._cut(rows, Kind.ROWS)

    def _read_code(self, start: int, end: int, *, fenced: bool) -> None:
        code, last_line = self._data.find(b"\n", start, end) + 1, self._data.rfind(b"\n", start, end - 1) + 1
        closed = (
            fenced and 0 < code < last_line and bool(_CLOSING_FENCE.fullmatch(self._data, last_line, end))
        )
        self._attaches |= self._follows(Kind.PROSE, *LIST_KINDS)
        if not self._cut(start, Kind.FENCE if closed else Kind.LINES) and closed:
            self._cuts[-1] = (self._cuts[-1][0], Kind.FENCE, *self._cuts[-1][2:])
        if closed:
            for line, kind in ((code, Kind.CODE), (last_line, Kind.FENCE)):
                self._attaches = True
                self._cut(line, kind)

    def _read_heading(
        self, pieces: list[str], alt_texts: list[int], level: int, span: dict[str, int]
    ) -> None:
        whole, targets = "".join(pieces), self._found.targets
        source = self._data[span["start"] : span["end"]].decode()
        text = without_list(whole, source)
        # GitHub shows an attribute list as text, and leaves a picture out of the slug.
        if text != whole:
            targets.other_headings.append(whole.strip()[:500])
        if pictured := set(alt_texts):
            bare = "".join(piece for number, piece in enumerate(pieces) if number not in pictured)
            targets.other_headings.append(without_list(bare, source).strip()[:500])
        if "`" not in source and TEMPLATE.search(text):
            targets.generated.append(ANY_ID)
        self._found.headings.append(text.strip()[:500])
        self._cut(span["start"], Kind.HEADING, level, shortened(text, _HEADING_CHARS))

    def _read_link(self, link: dict[str, Any], start: int, end: int) -> None:
        destination, kind = link["dest_url"], link["link_type"]
        wiki = type(kind) is dict and "WikiLink" in kind
        if wiki and (address := self._address_after(start, end)):
            destination, wiki = address.decode(), False
        if not destination or kind == "Email" or (not wiki and _EXTERNAL.match(destination)):
            return
        if len(self._found.links) < MAX_LINKS:
            position, line = self._counted
            line += self._data.count(b"\n", position, start)
            self._counted = (max(start, position), line)
            # In a table, a wikilink's `|` is written `\|`.
            self._found.links.append(Hyperlink(destination.removesuffix("\\")[:2000], wiki, line))

    def _address_after(self, start: int, end: int) -> bytes | None:
        """Where `[[1]](address)` or `[[1]][label]` leads, which the parser takes for a wikilink."""
        end = self._data.find(b"]]", max(start, end - 2)) + 2
        if address := _ADDRESS.match(self._data, end):
            return address[1]
        label = _LABEL.match(self._data, end)
        return self._definitions.get(label[1].lower()) if label else None

    @cached_property
    def _definitions(self) -> dict[bytes, bytes]:
        found = _DEFINITION.findall(self._data)
        return {label.lower(): address for label, address in found if not label.startswith(b"^")}

    def _read_tags(self, start: int, end: int) -> None:
        # The parser splits text at `_`, so a tag may run on past this event.
        for candidate in _TAG_CANDIDATE.finditer(self._data, start, end + 200):
            if candidate.start() < end and candidate.start() not in self._id_offsets:
                text = self._data[candidate.start() : candidate.end() + 2].decode(errors="ignore")
                if (tag := _TAG.match(text)) and not _NO_TAG.match(text):
                    self._found.tags.append(tag[1].strip("/"))
