"""Evidence recall."""

from __future__ import annotations

import random
from dataclasses import dataclass

_SHINGLE_CHARS = 24


@dataclass(frozen=True)
class Question:
    text: str
    # Empty if the set does not answer the question.
    evidence: list[str]
    # The path of the document that holds the evidence. A conversation's questions have none.
    source: str = ""
    kind: str = ""
    # The messages before a follow-up, oldest first.
    history: tuple[str, ...] = ()


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _shingles(text: str) -> list[str]:
    width = min(_SHINGLE_CHARS, len(text))
    return [text[end - width : end] for end in range(width, len(text) + 1)]


def recall(question: Question, context: str) -> float:
    """What share of the evidence's 24-character windows `context` holds, ignoring white space."""
    shown = _squeezed(context)
    hits = [window in shown for gold in question.evidence for window in _shingles(_squeezed(gold))]
    return sum(hits) / max(len(hits), 1)


def seeded_sample(questions: list[Question], most: int) -> list[Question]:
    return random.Random(0).sample(questions, most) if len(questions) > most else questions
