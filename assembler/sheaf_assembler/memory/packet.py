"""Builds a memory packet from its entries, most needed first, inside a share of a budget."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any

from sheaf import v1
from sheaf.internal.v1 import Finding, Findings
from sheaf.text import counted, json_form, shortened, to_json
from sheaf_assembler.budget import Budget

# A field of the packet, and a value for it as it stands in JSON.
Entry = tuple[str, Any]


def summary(topic: str, read: int, total: int) -> str:
    about = f" on: {shortened(topic, 80)}" if topic else ""
    return f"{read:,} of {counted(max(total, read), 'document')}{about}"


def gaps(missing_words: Sequence[str], unread: int, cut: int) -> list[str]:
    questions = {
        f"Found nowhere: {', '.join(missing_words)}": missing_words,
        f"{counted(unread, 'more document')} not read yet": unread,
        f"{counted(cut, 'document')} read only in part": cut,
    }
    return [question for question, applies in questions.items() if applies]


def unread(batch: v1.Batch) -> int:
    left = batch.matched_total - batch.start_cursor - batch.consumed_candidates
    return max(left, 1) if batch.has_more or batch.incomplete else 0


def ranked_facts(sources: Iterable[Finding]) -> list[v1.KeyFact]:
    """Best first, each sentence once."""
    pairs = [pair for finding in sources for pair in zip(finding.worths, finding.facts, strict=True)]
    distinct: dict[str, v1.KeyFact] = {}
    for _, fact in sorted(pairs, key=lambda pair: -pair[0]):
        distinct.setdefault(fact.text, fact)
    return list(distinct.values())


def entries(topic_summary: str, questions: Sequence[str], sources: Sequence[Finding]) -> list[Entry]:
    """One of each kind first, so that even a small packet is whole in outline."""
    facts = [("key_facts", {"text": f.text, "path": f.path, "line": f.line}) for f in ranked_facts(sources)]
    refs = [("source_refs", _ref(finding.source)) for finding in sources]
    bullets = [("experience_bullets", finding.contribution) for finding in sources]
    asked = [("open_questions", question) for question in questions]
    alternating = [entry for entry in chain(*zip_longest(refs[1:], facts[1:])) if entry]
    head = [("topic_summary", topic_summary), *asked[:1], *refs[:1], *facts[:1], *asked[1:], *bullets[:1]]
    return [*head, *alternating[: 2 * len(refs)], *bullets[1:], *alternating[2 * len(refs) :]]


def batch_entries(topic: str, findings: Findings, batch: v1.Batch) -> list[Entry]:
    cut = sum(finding.truncated for finding in findings.sources)
    questions = gaps(findings.missing_words, unread(batch), cut)
    return entries(summary(topic, batch.processed_docs, batch.matched_total), questions, findings.sources)


def fitted(wanted: Sequence[Entry], confidence: float, budget: Budget, share: float) -> v1.MemoryPacket:
    room = share - budget.share(f'"memory_packet":{{"confidence":{confidence}}}')
    taken: list[Entry] = []
    opened: set[str] = set()
    for field, value in wanted:
        price = budget.share(to_json(value) + ("," if field in opened else f'"{field}":[],'))
        if price <= room:
            room -= price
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
    freshness = {"freshness": v1.Freshness.Name(source.freshness)} if source.freshness else {}
    return {"path": source.path, "doc_hash": source.doc_hash, **freshness}
