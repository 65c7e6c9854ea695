"""Whether confidence tells a hit from a miss, and whether it is the chance that it claims to be."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np

from benchmarks.recall.collecting import Answer
from benchmarks.recall.document_sets import DocumentSet
from benchmarks.recall.measure import seeded_sample
from benchmarks.reporting import ABSENT, print_table

_EDGES = (0.2, 0.4, 0.6, 0.8)
_QUESTIONS = 120
_SMALL_COLLECTIONS, _SMALL_QUESTIONS = 8, 8
# Of a document in a small collection, so much on each side of the evidence.
_SMALL_REACH = 400


def halved(data: DocumentSet) -> DocumentSet:
    """Every other document, and some of the questions, of which about half then have no answer."""
    return DocumentSet(dict(list(data.documents.items())[::2]), seeded_sample(data.questions, _QUESTIONS))


def small_collections(data: DocumentSet) -> Iterator[DocumentSet]:
    """Each is a few short notes, which answer half of its questions."""
    answered = seeded_sample(
        [asked for asked in data.questions if asked.evidence], _SMALL_COLLECTIONS * _SMALL_QUESTIONS
    )
    for start in range(0, len(answered), _SMALL_QUESTIONS):
        questions, notes = answered[start : start + _SMALL_QUESTIONS], {}
        for asked in questions[::2]:
            text = data.documents[asked.source]
            at = max(text.find(asked.evidence[0].strip()), 0)
            notes[asked.source] = text[max(at - _SMALL_REACH, 0) : at + len(asked.evidence[0]) + _SMALL_REACH]
        yield DocumentSet(notes, questions)


def auc(answers: Sequence[Answer]) -> float:
    """The chance that a hit has a higher confidence than a miss. A tie counts half."""
    hits, misses = (
        np.array([a.confidence for a in answers if a.is_hit == wanted]) for wanted in (True, False)
    )
    return (
        float(np.sign(hits[:, None] - misses).mean() + 1) / 2 if len(hits) and len(misses) else float("nan")
    )


def print_confidence(
    mode: str, whole: Mapping[str, Sequence[Answer]], half: Mapping[str, Sequence[Answer]]
) -> None:
    def row(name: str, asked: Sequence[Answer], with_half: Sequence[Answer]) -> list[str]:
        bands: list[list[bool]] = [[] for _ in range(len(_EDGES) + 1)]
        for answer in (*asked, *with_half):
            bands[bisect.bisect(_EDGES, answer.confidence)].append(answer.is_hit)
        shares = (f"{fmean(band):.2f} ({len(band)})" if band else ABSENT for band in bands)
        return [name, f"{auc(asked):.3f}", f"{auc(with_half):.3f}", *shares]

    rows = [row(name, whole[name], half[name]) for name in half]
    rows.append(row("all", *([answer for name in half for answer in each[name]] for each in (whole, half))))
    print(f"Confidence, {mode}: its AUC, and the share of hits in each of its bands (batches in brackets)\n")
    bands = (f"{low} to {high}" for low, high in pairwise((0, *_EDGES, 1)))
    print_table(["Set", "AUC", "AUC, half the documents", *bands], rows)
