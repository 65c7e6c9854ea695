"""A query's matches in their final order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf.text.query import Query
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Ids, Matches, Scores
from sheaf_indexer.model.document import GENERATED
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search import fusion
from sheaf_indexer.search.dense import ByPassage, Neighbours
from sheaf_indexer.search.excerpts import text_of
from sheaf_indexer.search.reranking import duplicates
from sheaf_indexer.search.reranking.hops import Hop, Source, hops_from
from sheaf_indexer.search.reranking.source_code import CodeSignals, demoted
from sheaf_indexer.store import files

_HOP, _DUPLICATES = MODEL["hop"], MODEL["duplicates"]
_SOURCES = 3
# Leaves space for the documents that change places, so that one request to the index serves.
_SPARE = 2 * duplicates.WINDOW


class Ranking:
    """`words` and `by_meaning` alone decide a walk in path order."""

    def __init__(
        self,
        snapshot: Snapshot,
        query: Query,
        facet_filter: FacetFilter,
        words: Matches,
        neighbours: Neighbours,
        code: CodeSignals,
    ) -> None:
        self._snapshot, self.query, self._filter = snapshot, query, facet_filter
        self.words, self.neighbours, self.code = words, neighbours, code
        self.by_meaning = fusion.lifts_of(neighbours, query, words)
        self.matches = demoted(fusion.lifted(fusion.lifted(words, self.by_meaning), code.lifts), code.demoted)
        # From 0 to 1, for the passages that a reranker has read.
        self.rerank_scores: ByPassage = {}
        self._fetched: tuple[int, Ids, Scores] | None = None
        self._passage_scores: dict[int, tuple[Scores, float]] = {}

    @property
    def total(self) -> int:
        return self.matches.total + len(self._joined)

    def best(self, limit: int) -> tuple[Ids, Scores]:
        """Best first, ties by path."""
        ids, scores = self._best(limit + _SPARE)
        if not (self._thinned or self.hops):
            return ids[:limit], scores[:limit]
        moved = [*self.hops, *(self._thinned.kept if self._thinned else ())]
        is_moved = np.isin(ids, moved, kind="sort")
        missing = sorted(set(moved).difference(ids[is_moved].tolist()))
        self.passage_scores(missing)
        ids = np.append(ids, np.array(missing, np.int64))
        scores = np.append(scores, np.array(list(map(self._own_score, missing)), np.float32))
        if self._thinned:
            scores[np.flatnonzero(~is_moved)] *= _DUPLICATES["demotion"]
        for id, hop in self.hops.items():
            scores[ids == id] += self.lift(hop, self._own_score(id))
        order = np.argsort(-scores, kind="stable")[:limit]
        return ids[order], scores[order]

    def reranked(self, scores: ByPassage, lifts: ByPassage) -> Ranking:
        other = Ranking(self._snapshot, self.query, self._filter, self.words, self.neighbours, self.code)
        other.matches, other.rerank_scores = fusion.lifted(other.matches, lifts), scores
        return other

    def among(self, ids: Sequence[int]) -> set[int]:
        return self.matches.among(ids) | self._joined.intersection(ids)

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        """As in `Matches`: before any lift or demotion."""
        if wanted := [id for id in ids if id not in self._passage_scores]:
            self._passage_scores |= self.matches.passage_scores(wanted)
        return {id: self._passage_scores[id] for id in ids if id in self._passage_scores}

    def factor(self, id: int) -> float:
        is_passed_over = self._thinned and id not in self._thinned.kept and id not in self.hops
        return _DUPLICATES["demotion"] if is_passed_over else 1.0

    def is_crowd(self, id: int) -> bool:
        """Whether it is one of more near-duplicates than a batch could hold."""
        return (
            self._thinned is not None and self._thinned.passed >= _DUPLICATES["crowd"] and self.factor(id) < 1
        )

    def lift(self, hop: Hop, own_score: float) -> float:
        """A hop takes no document past the best match, whose passage is what makes it relevant."""
        return max(min(hop.lift, _HOP["ceiling"] * self._sources[0].score - own_score), 0.0)

    @cached_property
    def hops(self) -> dict[int, Hop]:
        hops = hops_from(self._snapshot, self._sources)
        if not hops:
            return {}
        # A quoted phrase binds these too.
        allowed = self.matches.among(list(hops)) if self.query.phrases else hops
        passing = files.selected(*self._snapshot.scope, self._filter, list(allowed))
        self.passage_scores(list(passing))
        return {id: hop for id, hop in hops.items() if id in passing}

    @cached_property
    def _joined(self) -> set[int]:
        """The documents that only a hop reaches."""
        return self.hops.keys() - self.matches.among(list(self.hops)) if self.hops else set()

    @cached_property
    def _thinned(self) -> duplicates.Thinned | None:
        return duplicates.thinned(self._best_lists, self._signatures)

    @cached_property
    def _sources(self) -> list[Source]:
        ranked = self._thinned.kept if self._thinned else dict(zip(*self._best_lists(_SOURCES), strict=True))
        least = _HOP["source_from"] * max(ranked.values(), default=0.0)
        leading = {id: score for id, score in islice(ranked.items(), _SOURCES) if score >= least}
        found, bodies = (
            self.passage_scores(list(leading)),
            self._snapshot.bodies(self._snapshot.documents(list(leading))),
        )
        return [
            Source(id, text_of(bodies[id], int(found[id][0].argmax())), score)
            for id, score in leading.items()
            if id in bodies
        ]

    def _signatures(self, ids: Sequence[int]) -> dict[int, bytes]:
        if len(ids) > duplicates.WINDOW:
            found = files.signatures(*self._snapshot.scope, ids)
        else:
            # The whole rows of the first few are about to be read anyway.
            found = {file.id: file.signature for file in self._snapshot.documents(list(ids))}
        if self.code.asks_for_generated:
            return {id: signature for id, signature in found.items() if signature != GENERATED}
        return found

    def _own_score(self, id: int) -> float:
        scores, whole = self.passage_scores([id]).get(id, (np.zeros(1, np.float32), 0.0))
        return float(scores.max()) + whole

    def _best(self, limit: int) -> tuple[Ids, Scores]:
        if self._fetched is None or self._fetched[0] < limit:
            self._fetched = (limit, *self.matches.best(limit))
        return self._fetched[1][:limit], self._fetched[2][:limit]

    def _best_lists(self, limit: int) -> tuple[list[int], list[float]]:
        ids, scores = self._best(max(limit, _SPARE))
        return ids[:limit].tolist(), scores[:limit].tolist()
