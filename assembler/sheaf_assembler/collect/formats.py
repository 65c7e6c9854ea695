"""What a batch's evidence looks like in each format, and what each piece of it costs the selector."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.contract.file_formats import page_and_place
from sheaf.internal.v1 import EvidenceDocument
from sheaf.text.sentences import Kind
from sheaf.text.strings import to_json
from sheaf_assembler.budget.caps import Budget
from sheaf_assembler.evidence import citations
from sheaf_assembler.evidence.context import Context
from sheaf_assembler.evidence.sentences import Span

_TAGS_SHOWN = 12


def _trail(*headings: str) -> str:
    return " > ".join(filter(None, headings))


def _unseen_trail(span: Span, first_kind: int) -> str:
    """The headings over a passage, but for those that it starts with."""
    opening = span.text[:200] if first_kind == Kind.HEADING else ""
    return _trail(*(heading for heading in (span.section, span.heading) if heading not in opening))


class PromptFormat:
    overhead_share, least_text = 0.21, 0.5
    spans_sections = True

    def __init__(self, context: Context, budget: Budget) -> None:
        self._context, self._sentences, self._budget = context, context.sentences, budget
        self._documents = context.sentences.documents
        self.label_chars = 40 + len(self._documents[0].path) if self._documents else 0

    def document(self, number: int) -> float:
        return 0.0

    def label(self, row: int) -> float:
        sentences = self._sentences
        path, excerpt = self._documents[sentences.document[row]].path, sentences.excerpt[row]
        end_line = excerpt.start_line + (sentences.kind[row] != Kind.PROSE)
        place = page_and_place(path, excerpt.page, _trail(excerpt.section, excerpt.heading))
        return self._budget.share(citations.label(path, excerpt.start_line, end_line, place) + "\n\n\n")

    def text(self, row: int) -> float:
        text = self._sentences.text[row]
        return self._budget.share(text.rstrip(" ") if self._budget.tokens else text)

    def render(self, picks: Sequence[list[int]], *, headings: bool) -> str:
        parts = []
        for document, rows in zip(self._documents, picks, strict=False):
            before, marks = "", self._context.left_out(rows)
            for span in self._sentences.spans(rows, across_sections=self.spans_sections):
                place = _trail(span.section, span.heading)
                shown = (
                    _unseen_trail(span, self._sentences.kind[span.rows[0]])
                    if headings and place != before
                    else ""
                )
                shown = page_and_place(document.path, span.page * headings, shown)
                more = "".join(dict.fromkeys(f" (… more {marks[row]})" for row in span.rows if row in marks))
                label = citations.label(document.path, span.start_line, span.end_line, (shown + more).strip())
                parts.append(f"{label}\n{citations.escaped(span.text)}")
                last = self._sentences.excerpt[span.rows[-1]]
                before = _trail(last.section, last.heading)
            if not rows:
                parts.append(citations.label(document.path, 1, 1))
        return "\n\n".join(parts)


class StructuredFormat:
    label_chars = 110
    overhead_share, least_text = 0.38, 0.35
    spans_sections = False

    def __init__(self, context: Context, budget: Budget) -> None:
        self._context, self._sentences, self._budget = context, context.sentences, budget
        self._documents = context.sentences.documents

    def document(self, number: int) -> float:
        given = self._documents[number]
        fields = {"path": given.path, "title": given.title, "doc_hash": citations.doc_hash(given)}
        optional = {"tags": given.tags[:_TAGS_SHOWN], "backlinks_count": given.backlinks_count}
        rest = {"relevance": "RELEVANCE_MEDIUM", "passages": [], "truncated": True}
        return self._budget.share(to_json(fields | {k: v for k, v in optional.items() if v} | rest) + ",")

    def label(self, row: int) -> float:
        excerpt = self._sentences.excerpt[row]
        line, offset = excerpt.start_line, excerpt.start_offset + self._sentences.start[row]
        heading = f',"heading":{to_json(excerpt.heading)}' if excerpt.heading else ""
        heading += f',"section":{to_json(excerpt.section)}' if excerpt.section else ""
        heading += f',"page":{excerpt.page}' if excerpt.page else ""
        return self._budget.share(
            f'{{"text":"","start_line":{line},"end_line":{line},"start_offset":{offset}{heading}}},'
        )

    def text(self, row: int) -> float:
        return self._budget.share(to_json(self._sentences.text[row])[1:-1])

    def render(self, given: EvidenceDocument, rows: list[int], *, headings: bool) -> v1.Document:
        """Without `headings`, the title and the tags are left out too."""
        document = v1.Document(
            path=given.path, doc_hash=citations.doc_hash(given), backlinks_count=given.backlinks_count
        )
        if headings:
            document.title = given.title
            document.tags.extend(given.tags[:_TAGS_SHOWN])
        marks = self._context.left_out(rows)
        for span in self._sentences.spans(rows, across_sections=self.spans_sections):
            document.passages.add(
                text=span.text,
                start_line=span.start_line,
                end_line=span.end_line,
                start_offset=span.start_offset,
                heading=span.heading if headings else "",
                section=span.section if headings else "",
                page=span.page,
                partial=not marks.keys().isdisjoint(span.rows),
            )
        return document


class QuietFormat(StructuredFormat):
    """Only paths are sent, so the text that is read for the memory note costs nothing."""

    def document(self, number: int) -> float:
        return self._budget.share(to_json({"path": self._documents[number].path}) + ",")

    def label(self, row: int) -> float:
        return 0.0

    def text(self, row: int) -> float:
        return 0.0
