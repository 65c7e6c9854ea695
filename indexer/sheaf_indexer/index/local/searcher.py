"""BM25 over an immutable set of segments, as array arithmetic.

Statistics count live entries only, so a ranking does not depend on how the segments came about.
"""

from __future__ import annotations

import bisect
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sheaf.text.query import Origin, QueryTerm
from sheaf_indexer.index import bm25
from sheaf_indexer.index.local import term_dictionary, whoosh_codec
from sheaf_indexer.index.local.postings import FACET, UNRANKED
from sheaf_indexer.index.local.segment import Segment
from sheaf_indexer.index.local.term_cache import TermCache
from sheaf_indexer.index.local.word_list import LocalVocabulary
from sheaf_indexer.index.protocol import Ids, IndexDamagedError, Scores
from sheaf_indexer.model.filter import FacetFilter, path_test

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
# Bounds the arrays that a very long query needs at a time.
_TERMS_AT_ONCE = 48


class Part(NamedTuple):
    segment: Segment
    live: Mask


class _Weighted(NamedTuple):
    """What a term adds to the scores of live passages and, at the indices after those, to their entries'."""

    indices: Rows
    impacts: Scores
    idf: float


def _joined(arrays: Iterable[NDArray[Any]], dtype: type[np.generic]) -> NDArray[Any]:
    return np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype, casting="unsafe")


def _cache_key(term: QueryTerm) -> tuple[str, float]:
    """A typed term has one of a few weights, so it is kept with its weight applied."""
    return term.text, term.weight if term.origin is Origin.TYPED else 1.0


class Columns(Protocol):
    """Of a run of entries: for each its id, time, number of passages and key, and each passage's number of terms."""

    @property
    def ids(self) -> Ids: ...

    @property
    def times(self) -> Ids: ...

    @property
    def sizes(self) -> NDArray[np.int32]: ...

    @property
    def lengths(self) -> NDArray[np.int32]: ...

    @property
    def keys(self) -> Sequence[bytes]: ...


class Table:
    """The entries of all segments side by side. A row is an entry, live or not."""

    def __init__(self, segments: Sequence[Columns]) -> None:
        self._segments = segments
        self.ids = _joined((s.ids for s in segments), np.int64)
        self.times = _joined((s.times for s in segments), np.int64)
        self.sizes = _joined((s.sizes for s in segments), np.intp)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.lengths = _joined((s.lengths for s in segments), np.float32)
        self.whole_lengths = np.add.reduceat(self.lengths, self.starts, dtype=np.float64)
        self.row_of_passage = np.repeat(np.arange(len(self.ids), dtype=np.int32), self.sizes)
        self.bases = np.cumsum([0, *(len(s.lengths) for s in segments)])[:-1].tolist()

    def greatest(self, of_passages: NDArray[np.int32]) -> NDArray[np.int32]:
        """For each row."""
        if len(of_passages) > 2 * len(self.ids):
            return np.maximum.reduceat(of_passages, self.starts)
        # Most events are one passage, and `reduceat` pays for each row.
        greatest: NDArray[np.int32] = of_passages.take(self.starts)
        np.maximum.at(
            greatest, self.row_of_passage.take(self._later_passages), of_passages.take(self._later_passages)
        )
        return greatest

    @cached_property
    def _later_passages(self) -> Rows:
        return np.flatnonzero(self.row_of_passage[1:] == self.row_of_passage[:-1]) + 1

    @cached_property
    def keys(self) -> list[bytes]:
        return list(chain.from_iterable(segment.keys for segment in self._segments))

    @cached_property
    def by_key(self) -> Rows:
        return np.array(sorted(range(len(self.keys)), key=self.keys.__getitem__), np.intp)

    @cached_property
    def precedence(self) -> Ids:
        """Decides between equal scores: highest for the row with the first key."""
        precedence = np.empty(len(self.ids), np.int64)
        precedence[self.by_key[::-1]] = np.arange(len(self.ids))
        return precedence


class LocalSearcher:
    def __init__(self, parts: Sequence[Part], revision: int) -> None:
        self.parts, self.revision = parts, revision
        self.damaged = False
        self._passing: TermCache[tuple[str, ...], Mask] = TermCache()
        self._whole = weakref.proxy(self)
        self._terms: TermCache[tuple[str, float], _Weighted] | None = TermCache()

    @cached_property
    def table(self) -> Table:
        return Table([part.segment for part in self.parts])

    @cached_property
    def live(self) -> Mask:
        return _joined((part.live for part in self.parts), np.bool_)

    @cached_property
    def _totals(self) -> tuple[int, int, float]:
        """Live entries, their passages, and their terms."""
        table, live = self.table, self.live
        return int(live.sum()), int(table.sizes[live].sum()), float(table.whole_lengths[live].sum())

    @cached_property
    def _norms(self) -> tuple[Scores, Scores]:
        """Of passages, and of entries."""
        entry_count, passage_count, term_count = self._totals
        term_count, wholes = max(term_count, 1), self.table.whole_lengths.astype(np.float32)
        return (
            bm25.norms(self.table.lengths, term_count / passage_count),
            bm25.norms(wholes, term_count / entry_count, bm25.WHOLE_K1),
        )

    @cached_property
    def _by_id(self) -> tuple[Ids, Rows]:
        rows = np.flatnonzero(self.live)
        rows = rows[np.argsort(self.table.ids[rows], kind="stable")]
        return self.table.ids[rows], rows

    @cached_property
    def vocabulary(self) -> LocalVocabulary:
        return LocalVocabulary([words for part in self.parts if (words := part.segment.words)])

    def idfs(self, terms: Sequence[QueryTerm]) -> list[tuple[float, bool]]:
        return [(found.idf, len(found.indices) > 0) for found in self._weighted(list(map(_cache_key, terms)))]

    def rows_of(self, ids: Sequence[int]) -> dict[int, int]:
        known, rows = (column.data for column in self._by_id)
        found = {}
        for id in ids:
            if (at := bisect.bisect_left(known, id)) < len(known) and known[at] == id:
                found[id] = rows[at]
        return found

    def search(
        self,
        terms: Sequence[QueryTerm],
        facet_filter: FacetFilter,
        only: Ids | None = None,
        *,
        alone: bool = False,
    ) -> LocalMatches:
        selected = self._selected(facet_filter) if facet_filter else None
        scope = self._restricted(selected) if alone and selected is not None else self
        table = self.table
        scores = np.zeros(len(table.lengths) + len(table.ids), np.float32)
        passages, wholes = scores[: len(table.lengths)], scores[len(table.lengths) :]
        weighted = scope._weighted(list(map(_cache_key, terms)))
        scoring_only = []
        for term, found in zip(terms, weighted, strict=True):
            if term.origin is not Origin.TYPED:
                found = found._replace(impacts=found.impacts * np.float32(term.weight))
            if term.selects:
                np.add.at(scores, found.indices, found.impacts)
            else:
                scoring_only.append(found)
        # Every impact is above zero, and only selecting terms have been added so far.
        matching = wholes > 0
        for found in scoring_only:
            np.add.at(scores, found.indices, found.impacts)
        idfs = [(found.idf, len(found.indices) > 0) for found in weighted]
        if only is not None:
            matching = np.isin(table.ids, only) & self.live
        if selected is not None:
            matching &= selected
        return LocalMatches(self, passages, wholes, matching, idfs)

    def containing(self, terms: Iterable[str], facet_filter: FacetFilter) -> Ids:
        mask = self._selected(facet_filter)
        for term in terms:
            mask &= self._with_term(term) | self._with_term(UNRANKED + term)
        by_key = self.table.by_key
        return self.table.ids[by_key[mask[by_key]]]

    def _restricted(self, live: Mask) -> LocalSearcher:
        scope = LocalSearcher(self.parts, self.revision)
        # It is used once, so its terms are not worth caching.
        scope.table, scope.live, scope._terms = self.table, live, None
        scope._whole = self._whole
        return scope

    def _selected(self, facet_filter: FacetFilter) -> Mask:
        mask = self.live.copy()
        for facet in facet_filter.facets:
            mask &= self._with_term(FACET + facet)
        if facet_filter.any_facets:
            mask &= np.logical_or.reduce(
                [self._with_term(FACET + facet) for facet in facet_filter.any_facets]
            )
        if paths := facet_filter.paths:
            if (passing := self._passing.get(paths)) is None:
                passing = np.fromiter(map(path_test(paths), self.table.keys), np.bool_)
                self._passing.keep(paths, passing, len(passing))
            mask &= passing
        if facet_filter.after is not None:
            mask &= self.table.times >= facet_filter.after
        if facet_filter.before is not None:
            mask &= self.table.times < facet_filter.before
        return mask

    def _with_term(self, term: str) -> Mask:
        mask = np.zeros(len(self.live), np.bool_)
        indices, first = self._weighted([(term, 1.0)])[0].indices, len(self.table.lengths)
        mask[indices[indices.searchsorted(first) :] - first] = True
        return mask

    def _weighted(self, terms: list[tuple[str, float]]) -> list[_Weighted]:
        known = [self._terms.get(term) if self._terms else None for term in terms]
        if all(known):
            return known  # type: ignore[return-value]
        missing = list({term: None for term, found in zip(terms, known, strict=True) if not found})
        loaded: dict[tuple[str, float], _Weighted] = {}
        for start in range(0, len(missing), _TERMS_AT_ONCE):
            some = missing[start : start + _TERMS_AT_ONCE]
            loaded.update(zip(some, self._loaded(some), strict=True))
        if self._terms is not None:
            for term, found in loaded.items():
                self._terms.keep(term, found, 12 * len(found.indices))
        return [found or loaded[term] for found, term in zip(known, terms, strict=True)]

    def _loaded(self, terms: list[tuple[str, float]]) -> list[_Weighted]:
        try:
            try:
                postings = self._postings([term_dictionary.key_of(text) for text, _ in terms])
            except (ValueError, OSError):
                for part in self.parts:
                    part.segment.check()
                raise
        except IndexDamagedError:
            self._whole.damaged = True
            raise
        return self._weigh(*postings, [weight for _, weight in terms])

    def _postings(self, keys: list[int]) -> tuple[Rows, Scores, list[int]]:
        """Term after term: the passages that have it, in order, and how often. Also where each term's end."""
        by_segment = [part.segment.postings(keys) for part in self.parts]
        by_term = zip(*by_segment, strict=True) if by_segment else [()] * len(keys)
        return whoosh_codec.joined_postings(self.table.bases, by_term)

    def _weigh(
        self, passages: Rows, frequencies: Scores, ends: list[int], weights: list[float]
    ) -> list[_Weighted]:
        table = self.table
        entry_count, passage_count, _ = self._totals
        rows, bounds = table.row_of_passage.take(passages), np.array([0, *ends])
        if entry_count < len(table.ids):
            alive = self.live.take(rows).nonzero()[0]
            passages, frequencies, rows = passages.take(alive), frequencies.take(alive), rows.take(alive)
            bounds = alive.searchsorted(bounds)
        if not len(passages):
            return [_Weighted(passages, frequencies, bm25.idf(0, passage_count))] * len(weights)
        passage_norms, entry_norms = self._norms
        own = bm25.saturated(frequencies, passage_norms.take(passages))
        opens = np.empty(len(rows) + 1, np.bool_)
        np.not_equal(rows[1:], rows[:-1], out=opens[1:-1])
        opens[bounds] = True
        firsts = opens[:-1].nonzero()[0]
        entries = rows.take(firsts).astype(np.intp)
        totals = np.add.reduceat(frequencies, firsts)
        wholes = bm25.saturated(totals, entry_norms.take(entries), bm25.WHOLE_K1) * bm25.WHOLE_SHARE
        entries += len(table.lengths)
        weighted = []
        spans = zip(
            weights, pairwise(bounds.tolist()), pairwise(firsts.searchsorted(bounds).tolist()), strict=True
        )
        for weight, (start, end), (first, last) in spans:
            idf = bm25.idf(end - start, passage_count)
            impacts = np.concatenate((own[start:end], wholes[first:last]))
            impacts *= idf * weight
            weighted.append(
                _Weighted(np.concatenate((passages[start:end], entries[first:last])), impacts, idf)
            )
        return weighted


class LocalMatches:
    def __init__(
        self,
        searcher: LocalSearcher,
        passages: Scores,
        wholes: Scores,
        matching: Mask,
        idfs: list[tuple[float, bool]],
    ) -> None:
        self._searcher, self._table = searcher, searcher.table
        self._passages, self._wholes, self._matching = passages, wholes, matching
        self.idfs = idfs
        self._ranked: tuple[Scores, Ids] | None = None

    @property
    def total(self) -> int:
        return int(np.count_nonzero(self._matching))

    def best(self, limit: int) -> tuple[Ids, Scores]:
        table = self._table
        if self._ranked is None:
            # Floats that are not negative order as their bits do, and integers reduce several times faster.
            scores = table.greatest(self._passages.view(np.int32)).view(np.float32)
            scores += self._wholes
            ranks = np.left_shift(scores.view(np.int32), 32, dtype=np.int64)
            ranks |= table.precedence
            self._ranked = scores, ranks.take(self._matching.nonzero()[0])
        scores, ranks = self._ranked
        if len(ranks) > limit:
            ranks.partition(-limit)
            ranks = ranks[-limit:]
        ranks.sort()
        rows = table.by_key[::-1][ranks[::-1] & 0xFFFFFFFF]
        return table.ids.take(rows), scores.take(rows)

    def in_key_order(self, after: bytes, limit: int) -> tuple[list[int], bytes]:
        table = self._table
        rest = table.by_key[bisect.bisect_right(table.by_key, after, key=table.keys.__getitem__) :]
        rows = rest[self._matching[rest]][:limit]
        return table.ids[rows].tolist(), table.keys[rows[-1]] if len(rows) else after

    def among(self, ids: Sequence[int]) -> set[int]:
        return {id for id, row in self._searcher.rows_of(ids).items() if self._matching[row]}

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        starts, sizes = self._table.starts.data, self._table.sizes.data
        return {
            id: (self._passages[starts[row] : starts[row] + sizes[row]], self._wholes.item(row))
            for id, row in self._searcher.rows_of(ids).items()
        }
