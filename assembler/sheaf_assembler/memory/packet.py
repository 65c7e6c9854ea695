"""Builds a memory packet from its entries, most needed first, inside a share of a budget."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from sheaf import v1
from sheaf.contract.json_form import json_form
from sheaf.contract.memory_note.overview import gaps, ranked_facts, summary, unread
from sheaf.internal.v1 import Finding, Findings
from sheaf.text.strings import to_json
from sheaf_assembler.budget.caps import Budget

# A field of the packet, and a value for it as it stands in JSON.
Entry = tuple[str, Any]


def entries(topic_summary: str, questions: Sequence[str], sources: Sequence[Finding]) -> list[Entry]:
    """One of each kind first, so that even a small packet is whole in outline."""
    facts = [
        ("key_facts", {"text": fact.text, "path": fact.path, "line": fact.line, **_freshness(fact)})
        for fact in ranked_facts(sources)
    ]
    refs = [("source_refs", _ref(finding.source)) for finding in sources]
    bullets = [("experience_bullets", finding.contribution) for finding in sources if finding.contribution]
    asked = [("open_questions", question) for question in questions]
    alternating = [entry for entry in chain(*zip_longest(refs[1:], facts[1:])) if entry]
    head = [("topic_summary", topic_summary), *asked[:1], *refs[:1], *facts[:1], *asked[1:], *bullets[:1]]
    return [*head, *alternating[: 2 * len(refs)], *bullets[1:], *alternating[2 * len(refs) :]]


def batch_entries(topic: str, findings: Findings, batch: v1.Batch) -> list[Entry]:
    cut = sum(finding.truncated for finding in findings.sources)
    questions = gaps(findings.missing_words, unread(batch), cut)
    return entries(summary(topic, batch.processed_docs, batch.matched_total), questions, findings.sources)


def fitted(wanted: Sequence[Entry], confidence: float, budget: Budget, share: float) -> v1.MemoryPacket:
    remaining = share - budget.share(f'"memory_packet":{{"confidence":{confidence}}}')
    taken: list[Entry] = []
    opened: set[str] = set()
    for field, value in wanted:
        cost = budget.share(to_json(value) + ("," if field in opened else f'"{field}":[],'))
        if cost <= remaining:
            remaining -= cost
            taken.append((field, value))
            opened.add(field)
    while True:
        fields: dict[str, Any] = {}
        for field, value in taken:
            fields[field] = value if field == "topic_summary" else [*fields.get(field, ()), value]
        packet = v1.MemoryPacket(confidence=confidence, **fields)
        # Characters add up exactly. Tokens may not.
        if not (taken and budget.tokens and budget.share(json_form(packet)) > share):
            return packet
        taken.pop()


def _ref(source: v1.SourceRef) -> dict[str, str]:
    return {"path": source.path, "doc_hash": source.doc_hash, **_freshness(source)}


def _freshness(checked: v1.SourceRef | v1.KeyFact) -> dict[str, str]:
    return {"freshness": v1.Freshness.Name(checked.freshness)} if checked.freshness else {}
