"""The sentence stage of ranking: how likely each sentence of the retrieved passages is to be evidence.

A budget holds only a few sentences of each passage, and BM25 cannot say which. So each sentence gets named features,
from its passage's score, its own query terms, its neighbours' and its form, and a linear model turns them into a
logit. Features that depend on the query are divided by their best value among the candidates, so all lie between 0
and 1 for any query in any language. A score, the exponential of the logit, is proportional to the chance that a
character of the sentence is evidence. It is always positive, and compares only among the same candidates.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from operator import or_

import numpy as np

from sheaf.ranking.model import MODEL, Features, Floats
from sheaf.text.sentences import Kind
from sheaf_assembler.evidence.sentences import NONE, Sentences

_LINK_TARGET = re.compile(r"\]\([^()\s]*\)|https?://\S+")


def score_sentences(sentences: Sentences, groups: Iterable[range]) -> list[float]:
    """A score for each row. Rows compete within their group, and in a group that matches nothing each scores 1."""
    scores = [1.0] * len(sentences.text)
    for rows in groups:
        if any(sentences.excerpt[row].score for row in rows):
            logits = MODEL.logits("sentence", sentence_features(sentences, rows))
            scores[rows.start : rows.stop] = np.exp(logits).tolist()
    return scores


def sentence_features(sentences: Sentences, rows: range) -> Features:
    query, among = sentences.query, slice(rows.start, rows.stop)
    texts, terms, kinds = sentences.text[among], sentences.terms[among], np.array(sentences.kind[among])
    before, after = (
        [0 if row == NONE else sentences.terms[row] for row in neighbours[among]]
        for neighbours in (sentences.previous, sentences.next)
    )
    best = max(map(query.weight, set(terms))) or 1.0
    return {
        "passage_score": _of_best([excerpt.score for excerpt in sentences.excerpt[among]]),
        "local_idf": _of_best(query.local_idf_weights(terms)),
        "idf_with_previous": _column(map(query.weight, map(or_, terms, before))) / best,
        "idf_of_next": _column(map(query.weight, after)) / best,
        "is_question": _column(text.rstrip()[-1] in "?？" for text in texts),
        "has_phrase": _column(map(query.has_phrase, texts)),
        "is_heading": (kinds == Kind.HEADING).astype(float),
        "is_code_or_table": (kinds == Kind.LINES).astype(float),
        # A table of contents matches well and says nothing.
        "link_share": _column(map(_link_share, texts)),
    }


def _column(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float64)


def _of_best(values: Sequence[float]) -> Floats:
    return _column(values) / (max(values) or 1.0)


def _link_share(text: str) -> float:
    return sum(map(len, _LINK_TARGET.findall(text))) / len(text) if "](" in text or "://" in text else 0.0
