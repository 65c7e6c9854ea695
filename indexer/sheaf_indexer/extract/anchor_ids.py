"""Collects the ids at which links may land in Markdown, in the syntax of the common site generators."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass, field

# Stands among the generated ids for any id at all.
ANY_ID = "*"
TEMPLATE = re.compile(r"\{[{%]|\$\{|<%")

_ATTRIBUTE = r"""(?:[#.][^\s{}]++|[\w-]++=(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s{}]++)|-)"""
# The attribute list of kramdown, MkDocs, pandoc and Hugo, or the comment that MDX has in its place.
_LIST = rf"\{{(?::?[ \t]*+(?:{_ATTRIBUTE}[ \t]*+)++|/\* ?#?(?P<comment>[^\s{{}}*]++) ?\*/)\}}"
_LIST_IN_SOURCE = re.compile(_LIST.encode())
_LIST_ENDING_A_HEADING = re.compile(_LIST + r"[\s#=-]*+\Z")
_ID_IN_A_LIST = re.compile(rb"""(?<=[\s{:])(?:#|id=["']?)([^\s{}"']+)""")
_LIST_BYTES = 300
_HTML_ID = re.compile(r"""\b(?:id|name)\s*=\s*(?:"([^"<>]+)"|'([^'<>]+)'|([^\s"'<>]+))""", re.IGNORECASE)
_HTML_HEADING = re.compile(r"<h[1-6]\b[^<>]*+>((?:[^<]++|<(?!/?h[1-6]))*+)</h", re.IGNORECASE)
# MDX and MkDocs read Markdown inside an HTML block, which CommonMark does not.
_HEADING_IN_HTML = re.compile(r"^[ \t]*+#{1,6}[ \t]++(.+)", re.MULTILINE)
_HTML_TAG = re.compile(r"<[^<>]*+>")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_COMPONENT = re.compile(r"<([A-Z][a-z]\w*+)([^<>]*+)")
_NAME_IN_QUOTES = re.compile(r'="([\w-]+)"')
_MYST_LABEL = re.compile(rb"\(([\w:.-]+)\)=[ \t]*[\r\n]")
# What brings in text from elsewhere: mkdocstrings, snippets, an MDX import, includes and shortcodes.
_INCLUDE = re.compile(
    rb"""::: \w+\.\w|-+8<-+\s|import \w+ from ["'][^"'\n]{1,200}\.mdx?["']|"""
    rb"\{%-? ?include|\{\{[<%#]|\{!|<!-- ?@include"
)


@dataclass(slots=True)
class Targets:
    ids: list[str] = field(default_factory=list)
    # Headings that only some renderers see, or that they see in other words.
    other_headings: list[str] = field(default_factory=list)
    # Ids that a site generator may add.
    generated: list[str] = field(default_factory=list)

    def read_lists(self, source: bytes, start: int, end: int) -> list[int]:
        """Takes the ids of attribute lists that open in a span. Returns where they stand, since they look like tags.

        The source is read, because the parser takes `_` and `*` in an id for emphasis.
        """
        offsets = []
        for found in _LIST_IN_SOURCE.finditer(source, start, end + _LIST_BYTES):
            if found.start() < end:
                if found["comment"]:
                    self.ids.append(found["comment"].decode())
                for id in _ID_IN_A_LIST.finditer(source, *found.span()):
                    self.ids.append(id[1].decode())
                    offsets.append(id.start())
        return offsets

    def read_opening(self, source: bytes, start: int) -> None:
        """Looks for a directive at the start of a paragraph or an HTML block."""
        if _INCLUDE.match(source, start):
            self.generated.append(ANY_ID)
        elif label := _MYST_LABEL.match(source, start):
            self.ids.append(label[1].decode())

    def read_html(self, markup: str) -> None:
        markup = _HTML_COMMENT.sub("", markup)
        self.ids += [html.unescape("".join(spellings)) for spellings in _HTML_ID.findall(markup)]
        for name, properties in _COMPONENT.findall(markup):
            self.generated += [name, *_NAME_IN_QUOTES.findall(properties)]
        for heading in (*_HTML_HEADING.findall(markup), *_HEADING_IN_HTML.findall(markup)):
            source = heading.encode()
            self.read_lists(source, 0, len(source))
            text = html.unescape(_HTML_TAG.sub("", without_list(heading, heading)))
            self.other_headings.append(" ".join(text.split())[:500])


def without_list(heading: str, source: str) -> str:
    """A heading's text without the attribute list in which its source ends."""
    listed = "{" in heading and _LIST_ENDING_A_HEADING.search(source[-2 * _LIST_BYTES :])
    return heading.rpartition("{")[0] if listed else heading
