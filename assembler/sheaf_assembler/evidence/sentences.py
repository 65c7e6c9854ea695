"""A batch's candidate sentences, as columns. In code, tables and lists, a "sentence" is a group of lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from sheaf.cancellation import with_checkpoints
from sheaf.internal.v1 import EvidenceDocument, Excerpt
from sheaf.text.sentences import DEFINITION_KINDS, Kind, split
from sheaf.text.strings import char_count, line_ends
from sheaf_assembler.evidence.fragments import best_fragment
from sheaf_assembler.evidence.query_terms import QueryTerms

# In place of a row: there is no such sentence.
NONE = -1
# A sentence takes in the blank blocks after it until it is this long.
_PADDED_CHARS = 2000
# Plain numbers compare several times faster than members of an enum.
_HEADING, _FIELD, _DEFINITION = int(Kind.HEADING), int(Kind.FIELD), frozenset(map(int, DEFINITION_KINDS))


class Span(NamedTuple):
    """Adjacent sentences as one verbatim slice of their document."""

    text: str
    start_line: int
    end_line: int
    start_offset: int
    heading: str
    section: str
    page: int
    rows: Sequence[int]


class Meaning(NamedTuple):
    """What the indexer says of the vectors that it used: see `GatherResponse`."""

    trust: float = 0.0
    best_similarity: float = 0.0


_NO_MEANING = Meaning()


class Sentences:
    """A sentence is a row: an index into each column. Rows are in document order, and fragments follow them all."""

    def __init__(
        self, documents: Sequence[EvidenceDocument], query: QueryTerms, meaning: Meaning = _NO_MEANING
    ) -> None:
        self.documents, self.query, self.meaning = documents, query, meaning
        self.document: list[int] = []
        self.excerpt: list[Excerpt] = []
        # Where it starts in its excerpt, in code points.
        self.start: list[int] = []
        # With the white space that follows it, so that adjacent ones join.
        self.text: list[str] = []
        self.kind: list[int] = []
        # The number of its list, table or code in its document, or 0.
        self.structure: list[int] = []
        # The rows that touch it in the document.
        self.previous: list[int] = []
        # Each document's rows.
        self.rows = [self._split(number, d) for number, d in enumerate(with_checkpoints(documents))]
        self.next = [NONE if before == NONE else row for row, before in enumerate(self.previous)][1:]
        self.next += [NONE] * bool(self.text)
        # The query terms that it holds, and those in its document's names and in the headings over it.
        self.terms, self.above = self._terms() if query else ([0] * len(self.text), [0] * len(self.text))
        # For a fragment, the sentence that it was cut from. Otherwise the row itself.
        self.origin = list(range(len(self.text)))
        # Whether it goes on with the section of the row before it, which it touches.
        self.continues = list(map(self._continues, self.origin))

    def add_fragment(self, row: int, chars: int) -> int:
        """Adds the best part of a sentence within `chars`. Returns its row, or `NONE` if nothing fits."""
        query = self.query
        start, text = best_fragment(
            self.text[row], self.kind[row], chars, lambda t: query.weight(query.find(t))
        )
        if not text.strip():
            return NONE
        self.terms.append(query.find(text))
        self.origin.append(self.origin[row])
        for column in (self.document, self.excerpt, self.kind, self.structure, self.above):
            column.append(column[row])  # type: ignore[arg-type]
        self.start.append(self.start[row] + start)
        self.text.append(text)
        self.previous.append(NONE)
        self.next.append(NONE)
        self.continues.append(False)
        return len(self.text) - 1

    def is_fragment(self, row: int) -> bool:
        return self.origin[row] != row

    def spans(self, rows: Iterable[int], *, across_sections: bool) -> list[Span]:
        """Joins those of one document's `rows` that touch."""
        runs: list[list[int]] = []
        for row in sorted(rows, key=self.origin.__getitem__):
            if runs and runs[-1][-1] == self.previous[row] and (across_sections or self.continues[row]):
                runs[-1].append(row)
            else:
                runs.append([row])
        return [self.span(run) for run in runs]

    def span(self, run: Sequence[int]) -> Span:
        first, text = run[0], "".join([self.text[row] for row in run]).rstrip()
        skipped = len(text) - len(text.lstrip())
        if self.kind[first] != Kind.PROSE:  # code keeps its indentation
            skipped = max(text.rfind("\n", 0, skipped), text.rfind("\r", 0, skipped)) + 1
        excerpt, text = self.excerpt[first], text[skipped:]
        before = excerpt.text[: self.start[first] + skipped]
        line = excerpt.start_line + line_ends(before)
        offset = excerpt.start_offset + char_count(before)
        return Span(
            text, line, line + line_ends(text), offset, excerpt.heading, excerpt.section, excerpt.page, run
        )

    def _continues(self, row: int) -> bool:
        if (previous := self.previous[row]) == NONE:
            return False
        kind, before = self.kind[row], self.kind[previous]
        if kind in _DEFINITION or before in _DEFINITION:
            return self.excerpt[row].section == self.excerpt[previous].section
        return kind != _HEADING or before == _HEADING

    def _terms(self) -> tuple[list[int], list[int]]:
        names = [
            " ".join([document.title, document.path.replace("/", " "), *document.aliases, *document.tags])
            for document in self.documents
        ]
        places = [(names[d], e.heading, e.section) for d, e in zip(self.document, self.excerpt, strict=True)]
        distinct = list(set(chain.from_iterable(places)))
        found = self.query.find_in_each([*distinct, *self.text])
        of = dict(zip(distinct, found, strict=False))
        return found[len(distinct) :], [
            of[name] | of[heading] | of[section] for name, heading, section in places
        ]

    def _split(self, number: int, document: EvidenceDocument) -> range:
        texts = self.text
        first, previous, expected = len(texts), NONE, 0
        for excerpt in document.excerpts:
            if excerpt.ordinal != expected:
                previous = NONE
            expected, text, start = excerpt.ordinal + 1, excerpt.text, 0
            # An indexer of release 0.1 sends no structures.
            blocks = zip_longest(
                excerpt.block_lengths, excerpt.block_kinds, excerpt.block_structures, fillvalue=0
            )
            for length, kind, structure in blocks:
                block_start = start
                for end in split(text[start : start + length], kind):
                    piece = text[start : block_start + end]
                    if piece.isspace() or not piece:
                        if previous != NONE and len(texts[previous]) < _PADDED_CHARS:
                            texts[previous] += piece
                        else:
                            previous = NONE
                    elif kind == _FIELD and not self.query.find(piece):
                        previous = NONE
                    else:
                        self.previous.append(previous)
                        previous = len(texts)
                        texts.append(piece)
                        self.start.append(start)
                        self.kind.append(kind)
                        self.structure.append(structure)
                    start = block_start + end
            self.excerpt += [excerpt] * (len(texts) - len(self.excerpt))
        self.document += [number] * (len(texts) - first)
        return range(first, len(texts))
