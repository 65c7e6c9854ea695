"""Cuts the chosen passages out of a document, with the rest of their structures and without their noise."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise, repeat

from sheaf.internal.v1 import Excerpt
from sheaf.text.sentences import DEFINITION_KINDS, Kind
from sheaf.text.strings import char_count, line_ends, shortened
from sheaf_indexer.model.document import Body
from sheaf_indexer.model.passage_table import HIDDEN, PassageTable, kinds_of, structures_of

_SECTION_CHARS = 120
_SHOWN_AS: dict[int, str] = {Kind.FIELD: "fields"} | dict.fromkeys(HIDDEN, "")


def with_structures(table: PassageTable, numbers: Sequence[int], chars: int) -> tuple[list[int], list[int]]:
    """Adds the passages that the chosen ones cannot be read without. Also gives the structures that stay cut.

    A structure of up to `chars` comes whole. Of a longer one comes its start, with any table's header or signature.
    """
    wanted, spans = set(numbers), {}
    for number in numbers:
        for structure in table.crossing(number):
            if structure not in spans:
                spans[structure] = table.span_of(structure)
            passages, length = spans[structure]
            wanted.update(passages if length <= chars else (passages[0], table.head_of(number, structure)))
    # A passage that came along may end in another structure.
    for number in wanted.difference(numbers):
        spans |= {other: table.span_of(other) for other in table.crossing(number) if other not in spans}
    return sorted(wanted), [
        structure for structure, (passages, _) in spans.items() if not wanted.issuperset(passages)
    ]


def excerpts(body: Body, numbers: Iterable[int], title: str = "") -> Iterator[tuple[int, Excerpt]]:
    """Each with the number of its passage. `numbers` rise."""
    table, ordinal, next_block = body.passage_table, -2, -1
    page_starts = table.page_starts()
    for number in numbers:
        _, offset, line, block, heading = table.passages[number].tolist()
        text, lengths, codes = _blocks_of(body, number)
        kinds = kinds_of(codes)
        own, section = _place([*table.trail(heading)], kinds, title)
        first = position = 0
        for shown, count in _runs(kinds):
            end = first + count
            piece = text[position : position + sum(lengths[first:end])]
            if shown:
                ordinal, next_block = ordinal + (1 if block + first == next_block else 2), block + end
                excerpt = Excerpt(
                    ordinal=ordinal,
                    text=piece,
                    start_offset=offset,
                    start_line=line,
                    page=bisect_right(page_starts, block + first),
                    block_lengths=lengths[first:end],
                    block_kinds=kinds[first:end],
                    block_structures=structures_of(codes[first:end]),
                )
                if shown == "body":
                    excerpt.heading, excerpt.section = own, section
                yield number, excerpt
            if end < len(kinds):
                offset, line = offset + char_count(piece), line + line_ends(piece)
            first, position = end, position + len(piece)


def _runs(kinds: list[int]) -> list[tuple[str, int]]:
    """How each run of blocks is shown, and how many it has."""
    if kinds and _SHOWN_AS.keys().isdisjoint(kinds):
        return [("body", len(kinds))]
    return [(shown, len(list(run))) for shown, run in groupby(map(_SHOWN_AS.get, kinds, repeat("body")))]


def _place(trail: list[str], kinds: list[int], title: str) -> tuple[str, str]:
    """The heading and the section, from the names above a passage, innermost first."""
    if not trail:
        return "", ""
    if kinds and (kinds[0] in DEFINITION_KINDS or kinds[-1] in DEFINITION_KINDS):
        return "", shortened(".".join(filter(None, reversed(trail))), _SECTION_CHARS)
    above = [heading for heading in trail[:0:-1] if heading and heading != title]
    return trail[0], shortened(" > ".join(above), _SECTION_CHARS) if above else ""


def text_of(body: Body, number: int) -> str:
    """The last passage stands in for any later one, as of a document that was rewritten a moment ago."""
    text, lengths, codes = _blocks_of(body, min(number, len(body.passage_table) - 1))
    ends = pairwise(accumulate(lengths, initial=0))
    return "".join(
        [
            " " if kind in HIDDEN else text[first:end]
            for (first, end), kind in zip(ends, kinds_of(codes), strict=True)
        ]
    )


def _blocks_of(body: Body, number: int) -> tuple[str, list[int], list[int]]:
    """A passage's text, and the length and the code of each of its blocks."""
    row, following = body.passage_table.passages[number : number + 2].tolist()
    lengths, codes = body.passage_table.blocks[row[3] : following[3]].T.tolist()
    return body.utf8[row[0] : following[0]].decode(), lengths, codes
