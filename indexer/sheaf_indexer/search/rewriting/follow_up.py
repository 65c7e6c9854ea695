"""Adds the terms of the messages before a question, so that "and on Android?" finds its subject.

Newer and shorter messages count more. The terms are then scaled together, so that the best that history alone can
score is a set share of the best that the question scores. The first document must still reach a share of that best
by the question alone, or history is scaled down until it does. So history cannot put another subject first. Only for
a question that seems to lean on it does history select documents, and weigh more.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from sheaf.ranking.model import MODEL
from sheaf.text.query import Origin, Query, QueryTerm, parse_query
from sheaf.text.stopwords import EVERYDAY
from sheaf_indexer.index.protocol import Searcher
from sheaf_indexer.model.filter import FacetFilter

_WEIGHTS = MODEL["history"]
_MESSAGES = 6
_MESSAGE_CHARS = 1500
_TERMS_WEIGHED = 160
_TERMS_KEPT = 24
# How a question opens when it carries on from the last, and words that point back.
_CARRIES_ON = re.compile(
    r"^\W*(?:(?:ok(?:ay)?|great|thanks|yes|no)\W+)?"
    r"(?:and|but|also|so|then|(?:what|how) about|what if|same|und|et|y|e)[\s,]"
    r"|^\W*(?:그럼|그러면|그리고|근데|그런데|那|还有|では|じゃあ)",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:(?-i:[Ii]t)(?! (?:possible|take|ok))"
    r"|its|that|this|these|those|they|them|their|he|she|him|his|her|else|instead|too)\b"
    r"|그[거건게걸것]|이[거건게걸것]|거기|에서[는도]|[는은도](?:요|\s*어때요?)?\W*$|[它呢]|それ|その",
    re.IGNORECASE,
)


def history_terms(
    searcher: Searcher, text: str, query: Query, history: Sequence[str], facet_filter: FacetFilter
) -> list[QueryTerm]:
    asked = {term.text for term in query.terms}
    terms = [term for term in _weighed(history) if term.text not in asked]
    found = [(term, idf) for term, (idf, held) in zip(terms, searcher.idfs(terms), strict=True) if held]
    terms = [term for term, _ in sorted(found, key=lambda pair: -pair[0].weight * pair[1])[:_TERMS_KEPT]]
    if not (terms and (theirs := float(searcher.search(terms, facet_filter).best(1)[1].sum()))):
        return []
    alone = searcher.search(query.terms, facet_filter)
    own = float(alone.best(1)[1].sum())

    def scaled(share: float, *, selects: bool) -> list[QueryTerm]:
        # If the question matches nothing, history is all that there is to go by.
        return [
            term._replace(weight=share * (own or theirs) / theirs * term.weight, selects=selects)
            for term in terms
        ]

    leans = leans_on_history(text, query)
    if not own:
        return scaled(1.0, selects=True) if leans else []
    kind = "leaning" if leans else "standing_alone"
    steering, keeps = scaled(_WEIGHTS[kind], selects=leans), _WEIGHTS[f"{kind}_keeps"]
    first = searcher.search([*query.terms, *steering], facet_filter).best(1)[0].tolist()
    if all(scores.max() + whole >= keeps * own for scores, whole in alone.passage_scores(first).values()):
        return steering
    return scaled(1 - keeps, selects=leans)


def leans_on_history(text: str, query: Query) -> bool:
    words = {term.word for term in query.terms if term.selects and term.origin is Origin.TYPED}
    words = {word for word in words if word.lower() not in EVERYDAY}
    if _CARRIES_ON.search(text):
        return len(words) <= _WEIGHTS["words_carrying_on"]
    return not words or (len(words) <= _WEIGHTS["words_pointing_back"] and bool(_POINTS_BACK.search(text)))


def _weighed(history: Sequence[str]) -> list[QueryTerm]:
    weights: dict[str, float] = {}
    words: dict[str, str] = {}
    for age, message in enumerate(reversed(history[-_MESSAGES:])):
        # A message's subject is at its start, and its question often at its end.
        ends = (
            message
            if len(message) <= _MESSAGE_CHARS
            else f"{message[: _MESSAGE_CHARS - 500]} {message[-500:]}"
        )
        terms = [term for term in parse_query(ends).terms if term.selects]
        # A word such as "iOS" has a term for each of its parts, and counts once all the same.
        parts = Counter(term.word for term in terms if term.word.isascii())
        for term in terms:
            weight = (
                term.weight
                / max(parts[term.word], 1)
                * _WEIGHTS["older"] ** (age // 2)
                / math.pow(len(terms), _WEIGHTS["longer"])
            )
            weights[term.text] = weights.get(term.text, 0.0) + weight
            words.setdefault(term.text, term.word)
    heaviest = sorted(weights, key=lambda text: -weights[text])[:_TERMS_WEIGHED]
    return [QueryTerm(text, weights[text], words[text], True, Origin.HISTORY) for text in heaviest]
