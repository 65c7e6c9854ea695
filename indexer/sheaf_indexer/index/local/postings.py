"""Inverts a batch of entries in memory, into whole posting lists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from sheaf.text import analyzer
from sheaf_indexer.index.bm25 import MAX_FREQUENCY
from sheaf_indexer.index.protocol import Entry

# No term of a text has white space, so these prefixes keep the three kinds apart in one field.
FACET = " "
UNRANKED = "\t"


@dataclass(frozen=True, slots=True)
class Inverted:
    terms: list[bytes]
    # Term `n` has the postings from `bounds[n]` to `bounds[n + 1]`.
    bounds: NDArray[np.int64]
    passages: NDArray[np.int32]
    frequencies: NDArray[np.uint8]
    # How many terms each passage has, and how many passages each entry.
    lengths: NDArray[np.int32]
    sizes: NDArray[np.int32]


def invert(entries: Sequence[Entry]) -> tuple[Inverted, list[str]]:
    """Analyses each distinct chunk of text once, and expands chunks to terms as arrays. Also gives the chunks."""
    chunk_numbers: dict[str, int] = defaultdict(count().__next__)
    occurrences: list[int] = []
    chunk_counts = []
    for entry in entries:
        for passage in entry.passages:
            chunks = passage.split()
            occurrences += map(chunk_numbers.__getitem__, chunks)
            chunk_counts.append(len(chunks))
    term_numbers: dict[str, int] = defaultdict(count().__next__)
    distinct = list(chunk_numbers)
    analysed = list(map(analyzer.chunk_terms, distinct))
    widths = np.fromiter(map(len, analysed), np.int32, len(analysed))
    expansions = np.fromiter(map(term_numbers.__getitem__, chain.from_iterable(analysed)), np.int32)
    del analysed, chunk_numbers

    occurring = np.fromiter(occurrences, np.int32, len(occurrences))
    del occurrences
    repeats = widths[occurring]
    firsts = (np.cumsum(widths, dtype=np.int32) - widths)[occurring]
    indices = np.repeat(firsts - (np.cumsum(repeats, dtype=np.int32) - repeats), repeats)
    indices += np.arange(len(indices), dtype=np.int32)
    passages = np.repeat(np.repeat(np.arange(len(chunk_counts), dtype=np.int32), chunk_counts), repeats)
    lengths = np.bincount(passages, minlength=len(chunk_counts)).astype(np.int32)

    sizes = np.array([len(entry.passages) for entry in entries], np.int32)
    marks = [
        [term_numbers[FACET + facet] for facet in entry.facets]
        + [term_numbers[UNRANKED + term] for term in _distinct_terms(entry.unranked)]
        for entry in entries
    ]
    marked = np.repeat(np.cumsum(sizes, dtype=np.int32) - sizes, [len(some) for some in marks])
    terms = np.concatenate([expansions[indices], np.fromiter(chain.from_iterable(marks), np.int32)])
    del indices
    names, keys = _sort_keys([term.encode() for term in term_numbers], terms, np.append(passages, marked))
    del terms, passages
    keys.sort()
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    frequencies = np.minimum(np.diff(starts, append=len(keys)), MAX_FREQUENCY).astype(np.uint8)
    return _from_sorted(names, keys[starts], frequencies, lengths, sizes), distinct


def _distinct_terms(text: str) -> set[str]:
    return set(chain.from_iterable(map(analyzer.chunk_terms, set(text.split()))))


def merge(parts: Sequence[tuple[Inverted, NDArray[np.bool_]]]) -> Inverted:
    """Joins inversions, keeping of each the entries that its mask marks."""
    term_numbers: dict[bytes, int] = defaultdict(count().__next__)
    terms, passages, frequencies, lengths, sizes = [], [], [], [], []
    base = 0
    for part, live in parts:
        live_passages = np.repeat(live, part.sizes)
        renumbered = np.cumsum(live_passages, dtype=np.int32) + (base - 1)
        kept = live_passages[part.passages]
        numbers = np.fromiter(map(term_numbers.__getitem__, part.terms), np.int32)
        terms.append(np.repeat(numbers, np.diff(part.bounds))[kept])
        passages.append(renumbered[part.passages[kept]])
        frequencies.append(part.frequencies[kept])
        lengths.append(part.lengths[live_passages])
        sizes.append(part.sizes[live])
        base += len(lengths[-1])
    names, keys = _sort_keys(list(term_numbers), np.concatenate(terms), np.concatenate(passages))
    order = np.argsort(keys, kind="stable")
    return _from_sorted(
        names, keys[order], np.concatenate(frequencies)[order], np.concatenate(lengths), np.concatenate(sizes)
    )


def _sort_keys(
    names: list[bytes], terms: NDArray[np.int32], passages: NDArray[np.int32]
) -> tuple[list[bytes], NDArray[np.int64]]:
    """The names in order, and for each posting a number that sorts by name and then by passage."""
    order = sorted(range(len(names)), key=names.__getitem__)
    ranks = np.empty(len(names), np.int64)
    ranks[order] = np.arange(len(names), dtype=np.int64) << 32
    keys = ranks[terms]
    keys |= passages
    return [names[number] for number in order], keys


def _from_sorted(
    names: list[bytes],
    keys: NDArray[np.int64],
    frequencies: NDArray[np.uint8],
    lengths: NDArray[np.int32],
    sizes: NDArray[np.int32],
) -> Inverted:
    bounds = np.searchsorted(keys, np.arange(len(names) + 1, dtype=np.int64) << 32)
    used = np.flatnonzero(np.diff(bounds))
    terms = [names[number] for number in used.tolist()]
    return Inverted(
        terms, np.append(bounds[used], len(keys)), keys.astype(np.int32), frequencies, lengths, sizes
    )
