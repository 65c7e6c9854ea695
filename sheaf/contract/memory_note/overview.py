"""What a note and a memory packet both say of a walk: its summary, its gaps and its best facts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sheaf import v1
from sheaf.internal.v1 import Finding
from sheaf.text.strings import counted, shortened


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
    pairs = [pair for finding in sources for pair in zip(finding.saliences, finding.facts, strict=True)]
    distinct: dict[str, v1.KeyFact] = {}
    for _, fact in sorted(pairs, key=lambda pair: -pair[0]):
        distinct.setdefault(fact.text, fact)
    return list(distinct.values())
