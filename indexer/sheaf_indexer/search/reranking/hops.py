"""The second hop: the documents that the best passages embed, link to or name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sheaf.ranking.model import MODEL
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.model import mentions
from sheaf_indexer.model.link_targets import split_destination
from sheaf_indexer.store import contents, links

_WEIGHTS = MODEL["hop"]
_LINK = re.compile(
    r"(!?)\[\[([^\[\]|\n]{1,500}?)\\?(?:\|[^\[\]\n]*)?\]\]|\]\(<?(?![a-z]+:)([^()\s<>]{1,500})"
)
_MOST_HOPS = 6


class Source(NamedTuple):
    """One of the best passages."""

    id: int
    text: str
    score: float


class Hop(NamedTuple):
    # The name of its weight: embed, link or mention.
    kind: str
    # The source's score, less if the source leads many ways.
    strength: float
    # The heading or the block that a link leads to.
    fragment: str = ""

    @property
    def lift(self) -> float:
        return _WEIGHTS[self.kind] * self.strength


def hops_from(snapshot: Snapshot, sources: Sequence[Source]) -> dict[int, Hop]:
    """The strongest hop to each of a few documents. Only an embed may lead back into its own."""
    possible = [mentions.possible_titles(source.text) for source in sources]
    titled = contents.titled(
        *snapshot.scope, {title for each in possible for names in each for title in names}
    )
    found: list[tuple[int, Hop]] = []
    for source, names in zip(sources, possible, strict=True):
        targets = dict.fromkeys(_named(names, titled), ("mention", ""))
        targets |= {
            id: (kind, fragment) for id, kind, fragment in sorted(_linked(snapshot, source), reverse=True)
        }
        targets = {id: way for id, way in targets.items() if id != source.id or way[0] == "embed"}
        # A table of contents leads everywhere, and so says little of any one place.
        strength = source.score * min(_WEIGHTS["ways"] / max(len(targets), 1), 1.0)
        found += [(id, Hop(kind, strength, fragment)) for id, (kind, fragment) in targets.items()]
    strongest: dict[int, Hop] = {}
    for id, hop in sorted(found, key=lambda pair: -pair[1].lift):
        if len(strongest) < _MOST_HOPS:
            strongest.setdefault(id, hop)
    return strongest


def _named(possible: list[list[str]], titled: dict[str, int]) -> Iterator[int]:
    """A longer name hides those within it: "New York Times" does not name "York"."""
    longest = ""
    for names in possible:
        if (
            name := next((name for name in names if name in titled), "")
        ) and f" {name} " not in f" {longest} ":
            longest = name
            yield titled[name]


def _linked(snapshot: Snapshot, source: Source) -> Iterator[tuple[int, str, str]]:
    written = [
        (*split_destination(wiki or plain, bool(wiki)), bool(wiki), "embed" if embeds else "link")
        for embeds, wiki, plain in (_LINK.findall(source.text) if "]" in source.text else ())
    ]
    resolved = links.resolved(*snapshot.scope, source.id, {target for target, *_ in written if target})
    for target, fragment, is_wiki, kind in written:
        if id := resolved.get((target, is_wiki)) if target else source.id:
            yield id, kind, fragment
