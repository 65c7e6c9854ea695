"""What a batch's evidence looks like in each format, and what each piece of it costs."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.internal.v1 import EvidenceDocument
from sheaf.text.sentences import Kind
from sheaf.text.strings import to_json
from sheaf_assembler.budget.caps import Budget
from sheaf_assembler.evidence import citations
from sheaf_assembler.evidence.sentences import Unit, spans_of

HASH_CHARS = 12
_TAGS_SHOWN = 12


def doc_hash(source: EvidenceDocument) -> str:
    return source.sha256.hex()[:HASH_CHARS]


class PromptFormat:
    overhead_share = 0.21

    def __init__(self, sources: Sequence[EvidenceDocument], budget: Budget) -> None:
        self._sources, self._budget = sources, budget
        self.label_chars = 24 + len(sources[0].path) if sources else 0

    def document(self, source: int) -> float:
        return 0.0

    def label(self, unit: Unit) -> float:
        line = unit.excerpt.start_line
        text = citations.label(
            self._sources[unit.source].path, line, line + (unit.kind != Kind.PROSE), unit.excerpt.heading
        )
        return self._budget.share(f"{text}\n\n\n")

    def text(self, unit: Unit) -> float:
        return self._budget.share(unit.text.rstrip(" ") if self._budget.tokens else unit.text)

    def joins(self, unit: Unit) -> bool:
        return True

    def render(self, picks: Sequence[list[Unit]], *, headings: bool = True) -> str:
        parts = []
        for source, units in zip(self._sources, picks, strict=False):
            heading = ""
            for span in spans_of(units, across_sections=True):
                repeated = span.heading == heading or (
                    span.text[0] == "#" and span.heading in span.text[:200]
                )
                shown = span.heading if headings and not repeated else ""
                label = citations.label(source.path, span.start_line, span.end_line, shown)
                parts.append(f"{label}\n{citations.escaped(span.text)}")
                heading = span.heading
            if not units:
                parts.append(citations.label(source.path, 1, 1))
        return "\n\n".join(parts)


class StructuredFormat:
    label_chars = 110
    overhead_share = 0.38

    def __init__(self, sources: Sequence[EvidenceDocument], budget: Budget) -> None:
        self._sources, self._budget = sources, budget

    def document(self, source: int) -> float:
        given = self._sources[source]
        fields = {"path": given.path, "title": given.title, "doc_hash": doc_hash(given)}
        optional = {"tags": given.tags[:_TAGS_SHOWN], "backlinks_count": given.backlinks_count}
        rest = {"relevance": "RELEVANCE_MEDIUM", "passages": [], "truncated": True}
        return self._budget.share(to_json(fields | {k: v for k, v in optional.items() if v} | rest) + ",")

    def label(self, unit: Unit) -> float:
        excerpt = unit.excerpt
        line, offset = excerpt.start_line, excerpt.start_offset + unit.start
        heading = f',"heading":{to_json(excerpt.heading)}' if excerpt.heading else ""
        return self._budget.share(
            f'{{"text":"","start_line":{line},"end_line":{line},"start_offset":{offset}{heading}}},'
        )

    def text(self, unit: Unit) -> float:
        return self._budget.share(to_json(unit.text)[1:-1])

    def joins(self, unit: Unit) -> bool:
        return not unit.opens_section

    def render(self, source: EvidenceDocument, units: list[Unit], *, names: bool = True) -> v1.Document:
        """Without `names`, the title, tags and headings give way to the text."""
        document = v1.Document(
            path=source.path, doc_hash=doc_hash(source), backlinks_count=source.backlinks_count
        )
        if names:
            document.title = source.title
            document.tags.extend(source.tags[:_TAGS_SHOWN])
        for span in spans_of(units, across_sections=False):
            document.passages.add(
                text=span.text,
                start_line=span.start_line,
                end_line=span.end_line,
                start_offset=span.start_offset,
                heading=span.heading if names else "",
            )
        return document


class QuietFormat(StructuredFormat):
    """Only paths are sent, so the text that is read for the memory note costs nothing."""

    def document(self, source: int) -> float:
        return self._budget.share(to_json({"path": self._sources[source].path}) + ",")

    def label(self, unit: Unit) -> float:
        return 0.0

    def text(self, unit: Unit) -> float:
        return 0.0
