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
from operator import attrgetter, or_

import numpy as np

from sheaf.ranking.model import MODEL, Features, Floats
from sheaf.text.sentences import DEFINITION_KINDS, Kind
from sheaf_assembler.evidence.sentences import NONE, Sentences

# In UTF-8, where a character outside ASCII then counts once, by its first byte.
_NOT_LETTERS = bytes(byte for byte in range(0xC0) if byte > 0x7F or not chr(byte).isalpha())
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)|https?://\S+")
_LINK = re.compile(r"\[\[[^\[\]]*\]\]|\[[^\[\]]*\]\([^()\s]*\)|https?://\S+")


def score_sentences(sentences: Sentences, groups: Iterable[range]) -> list[float]:
    """A score for each row. Rows compete within their group, and in a group that matches nothing each scores 1."""
    scores = [1.0] * len(sentences.text)
    for rows in groups:
        if any(sentences.excerpt[row].score for row in rows):
            logits = MODEL.summed_logits(sentence_stages(sentences, rows))
            scores[rows.start : rows.stop] = np.exp(logits).tolist()
    return scores


def sentence_stages(sentences: Sentences, rows: range) -> dict[str, Features]:
    """What models add are stages of their own, so that the words' weights serve with and without them."""
    words, excerpts = sentence_features(sentences, rows), sentences.excerpt[rows.start : rows.stop]
    stages = {"sentence": words}
    if trust := sentences.meaning.trust:
        meaning = {"nearness": _column(map(attrgetter("nearness"), excerpts))}
        starts = sentences.start[rows.start : rows.stop]
        meaning["sentence_nearness"] = _column(
            excerpt.sentence_nearness.get(start, 0.0) for excerpt, start in zip(excerpts, starts, strict=True)
        )
        meaning |= {name: words[name] for name in MODEL["sentence_meaning"].keys() & words.keys()}
        stages["sentence_meaning"] = {name: trust * values for name, values in meaning.items()}
    if (reranked := _column(map(attrgetter("rerank_score"), excerpts))).any():
        stages["sentence_reranked"] = {"rerank_score": reranked}
    kinds = sentences.kind[rows.start : rows.stop]
    if max(kinds) in DEFINITION_KINDS or any(excerpt.defines for excerpt in excerpts):
        in_definition = _column(kind in DEFINITION_KINDS for kind in kinds)
        stages["sentence_code"] = {
            "defines_symbol": _column(map(attrgetter("defines"), excerpts)),
            "definition_when_asked": in_definition * sentences.query.asks_for_code,
            "is_doc_comment": _column(kind == Kind.DOC for kind in kinds),
        }
    return stages


def sentence_features(sentences: Sentences, rows: range) -> Features:
    query, among = sentences.query, slice(rows.start, rows.stop)
    texts, terms, kinds = sentences.text[among], sentences.terms[among], np.array(sentences.kind[among])
    before = [0 if row == NONE else sentences.terms[row] for row in sentences.previous[among]]
    excerpts = sentences.excerpt[among]
    scores = _column(map(attrgetter("score"), excerpts))
    best_score, best = scores.max() or 1.0, max(map(query.weight, set(terms))) or 1.0
    documents = np.array(sentences.document[among]) - sentences.document[rows.start]
    of_documents = np.zeros(documents[-1] + 2)
    np.maximum.at(of_documents, documents, scores / best_score)
    hops = _column(map(attrgetter("hop_score"), excerpts)) / best_score
    links = _column(map(_link_share, texts))
    return {
        "passage_score": scores / best_score,
        # The further the best document leads, the more of the budget it gets.
        "passage_score_by_lead": scores / best_score * (1 - np.sort(of_documents)[-2]),
        "document_score": of_documents[documents],
        "local_idf": _of_best(query.local_idf_weights(terms)),
        "idf_with_previous": _column(map(query.weight, map(or_, terms, before))) / best,
        "idf_with_headings": _of_best(list(map(query.weight, map(or_, terms, sentences.above[among])))),
        "history_idf": _of_best([query.weight(each & ~query.asked) for each in terms]),
        "hop_score": hops,
        # A link leads to its block, or else to the first sentence, which says what the thing that was named is.
        "hop_to_opening": _column(
            [hop and hop * _is_led_to(sentences, row) for row, hop in enumerate(hops.tolist(), rows.start)]
        ),
        "step_when_asked": (kinds == Kind.STEP) * float(query.asks_for_steps),
        "is_question": _column([text.rstrip()[-1] in "?？" for text in texts]),
        "has_phrase": _column(map(query.has_phrase, texts)) if query.phrases else np.zeros(len(texts)),
        "is_heading": (kinds == Kind.HEADING).astype(float),
        "is_code": ((kinds == Kind.LINES) | (kinds == Kind.CODE)).astype(float),
        # A table of contents matches well and says nothing.
        "link_share": links**2,
    }


def _is_led_to(sentences: Sentences, row: int) -> bool:
    if lines := sentences.documents[sentences.document[row]].linked_lines:
        return lines[0] <= sentences.span([row]).start_line <= lines[1]
    previous = sentences.previous[row]
    is_first = previous == NONE or sentences.kind[previous] == Kind.HEADING
    return is_first and sentences.kind[row] != Kind.HEADING and sentences.excerpt[row].ordinal == 0


def _column(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float64)


def _of_best(values: Sequence[float]) -> Floats:
    return _column(values) / (max(values) or 1.0)


def _link_share(text: str) -> float:
    """Of the letters that a reader sees."""
    if "](" not in text and "://" not in text and "[[" not in text:
        return 0.0
    seen, outside = (_letters(pattern.sub("", text)) for pattern in (_LINK_TARGET, _LINK))
    return 1 - outside / seen if seen else 1.0


def _letters(text: str) -> int:
    return len(text.encode().translate(None, _NOT_LETTERS))
