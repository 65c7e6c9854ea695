"""Says why a batch holds what it does, by packing it again and reading the ranking's own features."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sheaf.internal.v1 import ExplainedPassage, ExplainResponse, Factor, GatherResponse
from sheaf.ranking.model import MODEL
from sheaf.text.strings import shortened
from sheaf_assembler.collect.packer import competing_rows, pack
from sheaf_assembler.collect.request import Plan
from sheaf_assembler.evidence.confidence import confidence_stages
from sheaf_assembler.evidence.context import Context
from sheaf_assembler.evidence.sentence_ranker import sentence_stages
from sheaf_assembler.evidence.sentences import Span

_PASSAGES = 200
_MISSED = 5
_SENTENCE_CHARS = 100


def explained(plan: Plan, gathered: GatherResponse) -> ExplainResponse:
    _, sentences, scores, picks = pack(plan, gathered)
    reply = ExplainResponse(terms=gathered.terms, corrections=gathered.corrections)
    if not (sentences.query and picks):
        return reply
    groups = [(rows, sentence_stages(sentences, rows)) for rows in competing_rows(plan, sentences) if rows]

    def passage(span: Span) -> ExplainedPassage:
        best = max((sentences.origin[row] for row in span.rows), key=scores.__getitem__)
        rows, stages = next(group for group in groups if best in group[0])
        return ExplainedPassage(
            path=sentences.documents[sentences.document[best]].path,
            start_line=span.start_line,
            end_line=span.end_line,
            sentence=shortened(sentences.text[best], _SENTENCE_CHARS),
            factors=_factors(
                {
                    stage: {name: column[best - rows.start] for name, column in each.items()}
                    for stage, each in stages.items()
                }
            ),
        )

    spans = [span for rows in picks for span in sentences.spans(rows, across_sections=plan.shows_prompt)]
    reply.passages.extend(map(passage, spans[:_PASSAGES]))
    shown, context = {sentences.origin[row] for rows in picks for row in rows}, Context(sentences)
    missed = [
        row for number in range(len(sentences.rows)) for row in context.offered(number) if row not in shown
    ]
    missed.sort(key=lambda row: -scores[row])
    reply.missed.extend(passage(sentences.span([row])) for row in missed[:_MISSED])
    reply.confidence_factors.extend(_factors(confidence_stages(sentences, scores, picks)))
    return reply


def _factors(stages: Mapping[str, Mapping[str, float]]) -> Sequence[Factor]:
    """A feature that is in several stages stands once."""
    values: defaultdict[str, float] = defaultdict(float)
    for stage, features in stages.items():
        for name, value in features.items():
            values[name] += MODEL[stage][name] * value
    return [Factor(name=name, value=round(value, 2)) for name, value in values.items() if round(value, 2)]
