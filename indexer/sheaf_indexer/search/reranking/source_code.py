"""What only source code has to rank by: where a symbol is defined, and whether a file is a test or a copy."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from sheaf.ranking.model import MODEL
from sheaf.text.query import Query
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Ids, Scored, Scores
from sheaf_indexer.model.source_files import Role
from sheaf_indexer.search.dense import ByPassage
from sheaf_indexer.store import contents, files

_WEIGHTS = MODEL["code"]
_MOST_SYMBOLS, _MOST_DEFINITIONS = 6, 40
_SYMBOL = re.compile(r"(`?)([A-Za-z_$][\w$]*(?:(?:\.|::|#)[A-Za-z_$][\w$]*)*)(\(?)", re.ASCII)
_IDENTIFIER = re.compile(r"[_.$]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_KIND_WORDS = (
    r"defined|definition|declared|implement\w*|class|function|func|method|struct|interface|enum|trait"
)
_ASKS_FOR_DEFINITION = re.compile(rf"\b(?:{_KIND_WORDS})\b|정의|선언|함수|클래스|메서드", re.IGNORECASE)
_ASKS_FOR_USES = re.compile(
    r"\b(?:callers?|call sites?|usages?|(?:who|what) (?:calls|uses)|where\b.*\b(?:called|used)\W*$)"
    r"|호출하는|사용하는 곳",
    re.IGNORECASE,
)
_ASKS_FOR = {
    Role.CHANGELOG: re.compile(
        r"(?i)\b(?:change[sd]?|changelog|history|releases?d?|versions?|added|removed|fixed|deprecated|new|since|"
        r"v?\d+\.\d+)\b|변경|버전|릴리스"
    ),
    Role.TEST: re.compile(
        r"(?i)(?:\b|_)(?:(?:unit|conf)?test(?:s|ed|ing)?|specs?|fixtures?|mocks?)(?:\b|_)|테스트"
    ),
    Role.VENDORED: re.compile(r"(?i)vendor|third.?party|node_modules|site-packages|서드파티"),
    Role.OLD: re.compile(
        r"(?i)(?:\b|_)(?:old|older|legacy|deprecated|backup|archived?|bak|orig)(?:\b|_)|예전|구버전"
    ),
    Role.GENERATED: re.compile(
        r"(?i)\b(?:generated (?:code|files?|stubs?)|minified|lock ?file|dist)\b|_pb2|\.pb\.|자동 ?생성"
    ),
}


class _Sources(NamedTuple):
    has_definitions: bool
    by_role: dict[Role, frozenset[int]]


@cached(LRUCache(64), key=lambda snapshot: snapshot.collection.revision(), lock=threading.Lock())
def _sources(snapshot: Snapshot) -> _Sources:
    rows = files.roles(*snapshot.scope)
    by_role = {
        Role(role): frozenset(id for own, id in rows if own == role) for role in {row[0] for row in rows}
    }
    if not (has_definitions := contents.has_definitions(*snapshot.scope)):
        by_role.pop(Role.CHANGELOG, None)  # there is no code for it to be outdated by
    return _Sources(has_definitions, by_role)


class CodeSignals(NamedTuple):
    # From 0 to 1, for each passage that defines a symbol of the query, and what that adds to its score.
    defines: ByPassage
    lifts: ByPassage
    # Sets of documents, each with the factor on their scores.
    demoted: list[tuple[frozenset[int], float]]
    asks_for_generated: bool


def code_signals(snapshot: Snapshot, text: str, query: Query, words: Scored) -> CodeSignals:
    sources = _sources(snapshot)
    demoted = [
        (ids, _WEIGHTS[role.name.lower()])
        for role, ids in sources.by_role.items()
        if not _ASKS_FOR[role].search(text)
    ]
    signals = CodeSignals({}, {}, demoted, bool(_ASKS_FOR[Role.GENERATED].search(text)))
    if sources.has_definitions and not _ASKS_FOR_USES.search(text):
        _add_definitions(signals, snapshot, text, query, words)
    return signals


def _add_definitions(
    signals: CodeSignals, snapshot: Snapshot, text: str, query: Query, words: Scored
) -> None:
    """A lift is a multiple of what the symbol's own terms can score, so the question's other words still count."""
    weights = [(term.word, term.weight * idf) for term, (idf, _) in zip(query.terms, words.idfs, strict=True)]
    symbols = _symbols(text, {term.word for term in query.terms if term.selects})
    for symbol, sureness in islice(symbols, _MOST_SYMBOLS):
        spellings = [
            ".".join(symbol.split(".")[-2:]),
            symbol.rpartition(".")[2],
            symbol.lower(),
            symbol.title(),
        ]
        lookups = (
            contents.defining(*snapshot.scope, name, _MOST_DEFINITIONS) for name in dict.fromkeys(spellings)
        )
        found = next(filter(None, lookups), [])
        # A document that does not match has not passed the filter.
        matching = words.among([id for id, _ in found]) if found else set()
        weight = sum(weight for word, weight in weights if word in symbol or symbol in word)
        for id, passage in (pair for pair in found if pair[0] in matching):
            share = sureness / len(found) ** _WEIGHTS["namesakes"]
            signals.defines.setdefault(id, {})[passage] = share
            lifts = signals.lifts.setdefault(id, {})
            lifts[passage] = lifts.get(passage, 0.0) + _WEIGHTS["definition"] * share * weight


def _symbols(text: str, content_words: set[str]) -> Iterator[tuple[str, float]]:
    """The query's words that may be symbols, each with how surely. A plain word is one only if little else is asked."""
    others = [word for word in content_words if not _ASKS_FOR_DEFINITION.match(word)]
    is_lookup = len(others) <= 1 + bool(_ASKS_FOR_DEFINITION.search(text))
    seen = set()
    for match in _SYMBOL.finditer(text[:400]):
        symbol = re.sub("::|#", ".", match[2])
        if symbol in seen:
            continue
        seen.add(symbol)
        if match[1] or match[3] or _IDENTIFIER.search(symbol) or (is_lookup and symbol in others):
            yield symbol, 1.0
        elif match.start() and symbol.istitle() and symbol in others:
            yield symbol, _WEIGHTS["capitalised"]


def demoted(base: Scored, groups: list[tuple[frozenset[int], float]]) -> Scored:
    return _Demoted(base, groups) if groups else base


class _Demoted:
    """`base`, with a factor on the scores of some entries."""

    def __init__(self, base: Scored, groups: list[tuple[frozenset[int], float]]) -> None:
        self._base, self._groups, self.idfs = base, groups, base.idfs

    @property
    def total(self) -> int:
        return self._base.total

    def best(self, limit: int) -> tuple[Ids, Scores]:
        """Reads on until nothing that is left could be among the best."""
        fetched = 2 * limit
        while True:
            ids, own = self._base.best(fetched)
            scores = own * np.array(list(map(self._factor, ids.tolist())), np.float32)
            order = np.argsort(-scores, kind="stable")[:limit]
            if len(ids) < fetched or not limit or scores[order[-1]] >= own[-1]:
                return ids[order], scores[order]
            fetched *= 4

    def among(self, ids: Sequence[int]) -> set[int]:
        return self._base.among(ids)

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        return {
            id: (scores * np.float32(self._factor(id)), whole * self._factor(id))
            for id, (scores, whole) in self._base.passage_scores(ids).items()
        }

    def _factor(self, id: int) -> float:
        for ids, factor in self._groups:
            if id in ids:
                return factor
        return 1.0
