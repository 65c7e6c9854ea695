"""What an extractor finds in a document's text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.anchor_ids import Targets
from sheaf_indexer.model.document import Hyperlink


class Block(NamedTuple):
    text: str
    kind: Kind
    level: int = 0
    heading: str = ""


@dataclass(slots=True)
class Structure:
    """The blocks' texts join to the body."""

    blocks: list[Block]
    links: list[Hyperlink] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    targets: Targets = field(default_factory=Targets)
    tags: list[str] = field(default_factory=list)
