"""What a file format's extractor does: it finds the structure of a document's text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.anchor_ids import Targets
from sheaf_indexer.extract.front_matter import FrontMatter
from sheaf_indexer.model.document import Hyperlink


class Block(NamedTuple):
    text: str
    kind: Kind
    # For a heading: 1 to 6, and its text without markup. For the start of a definition: its depth and its name.
    level: int = 0
    heading: str = ""
    # Whether it goes on with the block before it, as an item does with its list and a list with its lead-in.
    attached: bool = False


class Definition(NamedTuple):
    """In source code. The offsets are in UTF-8."""

    name: str
    # Where its doc comment, its attributes, its signature and its body start.
    start: int
    code: int
    signature: int
    body: int
    # 0 if it has none.
    docstring_end: int
    end: int
    inner: list[Definition]


@dataclass(slots=True)
class Structure:
    """The front matter and the blocks join to the whole text, which is what keeps passages verbatim."""

    blocks: list[Block]
    front_matter: FrontMatter = field(default_factory=FrontMatter)
    links: list[Hyperlink] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    targets: Targets = field(default_factory=Targets)
    tags: list[str] = field(default_factory=list)
    # Each name that source code defines, and its offset in UTF-8.
    definitions: list[tuple[str, int]] = field(default_factory=list)
    # Why some of the structure was not read.
    warning: str = ""


class Extractor(Protocol):
    def __call__(self, text: str) -> Structure: ...
