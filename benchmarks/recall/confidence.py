"""Whether confidence foretells recall, and falls when a collection does not hold the answer."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

from benchmarks.recall.collecting import Collection, collection_of
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, DocumentSet
from benchmarks.recall.measure import Question, seeded_sample
from benchmarks.reporting import ABSENT, print_table

_EDGES = (0.2, 0.4, 0.6, 0.8)
_UNCOVERED_QUESTIONS = 200


@dataclass(frozen=True)
class Confidences:
    # One for each of the set's questions, in order.
    covered: list[float]
    left_out: list[float]
    foreign: list[float]


def foreign_questions(name: str, data: Path) -> list[Question]:
    """The questions of the other sets in the same language, where there are any."""
    language = DOCUMENT_SETS[name].language
    questions = []
    for other, documents in DOCUMENT_SETS.items():
        if other != name and documents.language == language:
            questions += documents.load(data).questions
    for conversations in CONVERSATION_SETS.values():
        if conversations.language == language:
            questions += [question for each in conversations.load(data) for question in each.questions]
    return questions


def measure_confidence(whole: Collection, data: DocumentSet, foreign: list[Question]) -> Confidences:
    def uncovered(collection: Collection, questions: list[Question]) -> list[float]:
        return [collection.confidence(asked.text) for asked in seeded_sample(questions, _UNCOVERED_QUESTIONS)]

    kept = dict(list(data.documents.items())[::2])
    with collection_of(whole.served, kept) as half:
        left_out = uncovered(half, [question for question in data.questions if question.source not in kept])
    covered = [whole.confidence(question.text) for question in data.questions]
    return Confidences(covered, left_out, uncovered(whole, foreign))


def print_bands(confidences: Mapping[str, Confidences], recalls: Mapping[str, Sequence[float]]) -> None:
    pairs = {name: list(zip(each.covered, recalls[name], strict=True)) for name, each in confidences.items()}
    pairs["all"] = [pair for each in pairs.values() for pair in each]
    rows = []
    for name, each in pairs.items():
        bands: list[list[float]] = [[] for _ in range(len(_EDGES) + 1)]
        for confidence, recall in each:
            bands[bisect.bisect(_EDGES, confidence)].append(recall)
        rows.append([name, *(f"{fmean(band):.3f} ({len(band)})" if band else ABSENT for band in bands)])
    print("Recall by confidence (questions in brackets)\n")
    print_table(["Set", *(f"{low} to {high}" for low, high in pairwise((0, *_EDGES, 1)))], rows)


def print_coverage(confidences: Mapping[str, Confidences]) -> None:
    def centre(values: list[float]) -> str:
        return f"{fmean(values):.2f} / {median(values):.2f}" if values else ABSENT

    def gap(covered: list[float], uncovered: list[float]) -> str:
        if not uncovered:
            return ABSENT
        return f"{fmean(covered) - fmean(uncovered):.2f} / {median(covered) - median(uncovered):.2f}"

    rows = []
    for name, each in confidences.items():
        row = [name, centre(each.covered)]
        for uncovered in (each.left_out, each.foreign):
            row += [centre(uncovered), gap(each.covered, uncovered)]
        rows.append(row)
    print("Confidence (mean / median)\n")
    print_table(["Set", "Covered", "Source left out", "Gap", "From another set", "Gap"], rows)
