"""What is worth remembering of the text that a batch picked."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from sheaf.internal.v1 import EvidenceDocument, Findings
from sheaf.text.sentences import Kind
from sheaf.text.strings import shortened
from sheaf_assembler.collect.formats import doc_hash
from sheaf_assembler.evidence.query_terms import Topic
from sheaf_assembler.evidence.sentences import Unit, span_of

_FACTS_A_SOURCE = 3
_MAX_FACT_CHARS = 500
_CONTRIBUTION_CHARS = 110
# A source's first fact comes before most sources' second.
_LATER_FACT_SHARE = 0.6
_LINK = re.compile(r"\[\[[^\[\]]*\]\]|\[[^\[\]]*\]\([^()]*\)|https?://\S+")


def findings_of(
    sources: Sequence[EvidenceDocument],
    picks: Sequence[list[Unit]],
    cut: Sequence[bool],
    covered: Sequence[float],
    topic: Topic,
) -> Findings:
    findings = Findings(missing_words=[shortened(word, 40) for word in topic.missing_words()[:12]])
    for source, picked, is_cut in zip(sources, picks, cut, strict=True):
        finding = findings.sources.add(
            cursor=source.cursor, contribution=_contribution(source, picked), truncated=is_cut
        )
        finding.source.path, finding.source.doc_hash = source.path, doc_hash(source)
        saliences = {unit: _worth(unit, topic) for unit in picked if len(unit.text) <= _MAX_FACT_CHARS}
        for rank, unit in enumerate(sorted(saliences, key=lambda unit: -saliences[unit])[:_FACTS_A_SOURCE]):
            if saliences[unit] > 0 and (rank == 0 or unit.hits or not topic):
                span = span_of([unit])
                finding.facts.add(text=span.text.lstrip(), path=source.path, line=span.start_line)
                finding.saliences.append(round(saliences[unit] * _LATER_FACT_SHARE**rank, 4))
    # With no topic to cover, what counts is how much of the documents was read.
    read = [
        min(sum(len(u.text) for u in p) / max(s.chars, 1), 1) if c else 1
        for s, p, c in zip(sources, picks, cut, strict=True)
    ]
    findings.confidence = round(max(covered, default=0) if topic else sum(read) / max(len(read), 1), 2)
    return findings


def _worth(unit: Unit, topic: Topic) -> float:
    """On a scale that is the same for every batch: a whole, plain sentence that covers the topic is 1."""
    text = unit.text.strip()
    if unit.kind == Kind.HEADING or not any(map(str.isalnum, text)):
        return 0.0
    form = 1.0 if unit.kind == Kind.PROSE else 0.8 if unit.kind == Kind.ITEM and text[0] != "<" else 0.3
    form *= 0.5 if unit.cut_from else 1.0
    # A row of links names its topic often and states nothing.
    form *= max(len(_LINK.sub("", text)) / len(text), 0.1)
    form *= math.sqrt(min(len(text.encode()) / 60, 1.0))
    if topic:
        return form * (0.1 + 0.9 * topic.coverage(unit.hits))
    return form * (0.8 + 0.2 * any(map(str.isdigit, text)))


def _contribution(source: EvidenceDocument, picked: list[Unit]) -> str:
    ranked = sorted(picked, key=lambda unit: -unit.worth)
    headings = [heading for unit in ranked if (heading := unit.excerpt.heading) not in ("", source.title)]
    about = ", ".join(dict.fromkeys(headings)) or source.summary
    return shortened(f"{source.title}: {about}" if about else source.title, _CONTRIBUTION_CHARS)
