"""Writes blocks as Markdown. It escapes only what would change the structure, so that a search finds the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import quote

from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf_indexer.convert.blocks import Block, Code, Heading, Item, Markdown, Page, Paragraph, Table
from sheaf_indexer.convert.problems import too_much_text

_STARTS_STRUCTURE = re.compile(
    r"^((?:[-*+>] |\d{1,9}[.)] )*)(?=#{1,6}(?: |$)|```|~~~|<[A-Za-z/!?]|[-=_* ]+$)", re.MULTILINE
)
_LINE_END = re.compile(r"\r\n|[\r\n\v\f\x85\u2028\u2029]")
# Controls, soft hyphens, zero-width spaces and lone surrogates.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\ufeff\ufffe\uffff\ud800-\udfff]")
_FENCE = re.compile(r" {0,12}(`{3,}(?![^\n]*`)|~{3,})")
_HTML_AT_START = re.compile(r"^([ >*+-]*)(?=<(?![a-z]+:)[A-Za-z/!?])")


def render(blocks: Iterable[Block]) -> str:
    """Stops as soon as the text is too long."""
    parts: list[str] = []
    size, in_list = 0, False
    for block in blocks:
        if text := _INVISIBLE.sub("", _rendered(block, in_list)):
            parts += ["\n" if in_list and isinstance(block, Item) else "\n\n", text]
            in_list = isinstance(block, Item)
            size += len(text.encode()) + 2
            if size > MAX_TEXT_BYTES:
                raise too_much_text()
    return "".join([*parts[1:], "\n"])


def one_line(text: str) -> str:
    return " ".join(text.split())


def is_relative(address: str) -> bool:
    """Whether a link may lead to another document of the collection."""
    return bool(address) and not re.match(r"[A-Za-z][\w+.-]*:|[/\\#?]", address)


def _rendered(block: Block, in_list: bool) -> str:
    match block:
        case Heading(text, level) if text.strip():
            return f"{'#' * min(level, 6)} {_inline(text)}"
        case Paragraph(text, links):
            return _linked(_lines(text), links)
        case Item(text, depth, number, links) if text.strip():
            # Indented, the first item would be code.
            indent, mark = "    " * depth * in_list, "-" if number is None else f"{number}."
            return f"{indent}{mark} {_linked(_lines(one_line(text)), links)}"
        case Table([header, *rows]):
            lines = [_row(header, len(header)), "|" + "---|" * len(header)]
            return "\n".join([*lines, *(_row(row, 1) for row in rows)])
        case Code(text, language) if text.strip():
            fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
            code = _LINE_END.sub("\n", text).strip("\n").rstrip()
            return f"{fence}{''.join(re.findall(r'[A-Za-z0-9+#]', language))}\n{code}\n{fence}"
        case Markdown(text):
            return _contained(text)
        case Page(number, unit):
            return f"<!-- {unit} {number} -->"
    return ""


def _inline(text: str) -> str:
    return one_line(text).replace("](", "]\\(")


def _lines(text: str) -> str:
    lines = filter(None, (_INVISIBLE.sub("", _inline(line)) for line in _LINE_END.split(text)))
    return _STARTS_STRUCTURE.sub(r"\1\\", "\n".join(lines))


def _linked(text: str, links: tuple[tuple[str, str], ...]) -> str:
    done = ""
    for label, address in links:
        before, found, after = text.partition(one_line(label) or "\0")
        if found:
            done, text = f"{done}{before}[{found}]({quote(address, '/#%')})", after
    return done + text


def _row(cells: list[str], least: int) -> str:
    """Empty cells at its end are left out, since a reader fills them in."""
    shown = [_inline(cell).replace("|", "\\|") for cell in cells]
    while len(shown) > least and not shown[-1]:
        shown.pop()
    return f"| {' | '.join(shown)} |"


def _contained(text: str) -> str:
    """Keeps an open fence or an HTML block from swallowing what follows."""
    lines, fence = [], ""
    for line in _LINE_END.split(text.strip("\n").rstrip()):
        if (mark := _FENCE.match(line)) and mark[1].startswith(fence):
            fence = "" if fence else mark[1]
        lines.append(line if fence else _HTML_AT_START.sub(r"\1\\", line.replace("\xa0", " ").rstrip()))
    return "\n".join([*lines, fence] if fence else lines)
