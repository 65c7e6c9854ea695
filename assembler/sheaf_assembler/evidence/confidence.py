"""The chance that a batch holds the answer: a logistic model over how well its sentences meet the question.

No feature is in units of IDF, so the model holds for a collection of any size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from sheaf.ranking.model import MODEL
from sheaf_assembler.evidence.coverage import coverage
from sheaf_assembler.evidence.sentences import Sentences

# The rank of the document, and of the passage, over which the best one's lead is measured.
_RIVAL = 4


def confidence(stages: dict[str, dict[str, float]]) -> float:
    logit = sum(
        weight * features[name] for stage, features in stages.items() for name, weight in MODEL[stage].items()
    )
    return 1 / (1 + math.exp(-logit))


def confidence_stages(
    sentences: Sentences, scores: Sequence[float], picks: Sequence[list[int]]
) -> dict[str, dict[str, float]]:
    words = _features(sentences, scores, picks)
    if not (trust := sentences.meaning.trust):
        return {"confidence": words}
    ranked = [
        (excerpt.score, excerpt.nearness) for document in sentences.documents for excerpt in document.excerpts
    ]
    meaning = {
        "best_similarity": sentences.meaning.best_similarity,
        "unmatched_similarity": sentences.meaning.best_similarity * (1 - words["coverage"]),
        # Whether words and vectors agree on the best passage.
        "nearness_of_best": max(ranked, default=(0.0, 0.0))[1],
        **words,
    }
    return {
        "confidence": words,
        "confidence_meaning": {name: trust * value for name, value in meaning.items()},
    }


def _features(sentences: Sentences, scores: Sequence[float], picks: Sequence[list[int]]) -> dict[str, float]:
    """There must be a pick, if only of a document without text."""
    query, rows = sentences.query, [sentences.origin[row] for picked in picks for row in picked]
    passages = [[excerpt.score for excerpt in document.excerpts] for document in sentences.documents]
    documents = [max(some, default=0.0) for some in passages]
    best = max(range(len(picks)), key=documents.__getitem__)
    likely = [score * len(text) for score, text in zip(scores, sentences.text, strict=False)]
    shown = 0
    for picked in picks:
        for row in picked:
            shown |= sentences.terms[row] | sentences.above[row]
    return {
        "bias": 1.0,
        "coverage": coverage(sentences, picks[best]),
        "heading_coverage": query.coverage(sentences.above[max(rows, key=scores.__getitem__)])
        if rows
        else 0.0,
        "log_words_not_shown": math.log1p(query.words_outside(shown)),
        # As a count of the query's rarest term.
        "log_best_score": math.log1p(documents[best] / query.heaviest),
        "document_lead": _lead(documents[best], documents),
        "passage_lead": _lead(documents[best], [score for some in passages for score in some]),
        "share_of_likely_evidence": sum(likely[row] for row in rows) / (sum(likely) or 1.0),
    }


def _lead(best: float, scores: list[float]) -> float:
    rival = sorted(scores)[-_RIVAL] if len(scores) >= _RIVAL else 0.0
    return max(1 - rival / best, 0.0) if best else 0.0
