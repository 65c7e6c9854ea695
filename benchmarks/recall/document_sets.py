"""Loads the sets whose questions are about documents."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.recall.measure import Question, seeded_sample

_SQUAD_QUESTIONS = 500
_SENTENCE_REACH = 200
_STOP = re.compile(r"[。！？\n]|[.!?](?=\s)")


@dataclass(frozen=True)
class DocumentSet:
    documents: dict[str, str]
    questions: list[Question]


def _load_chunking(folder: Path) -> DocumentSet:
    questions = []
    with (folder / "questions_df.csv").open(encoding="utf-8", newline="") as file:
        for record in csv.DictReader(file):
            evidence = [reference["content"] for reference in json.loads(record["references"])]
            questions.append(Question(record["question"], evidence, record["corpus_id"] + ".md"))
    return DocumentSet(
        {file.name: file.read_text("utf-8") for file in sorted(folder.glob("*.md"))}, questions
    )


def _sentence_around(paragraph: str, answer: str, stated_start: int) -> str:
    """An answer alone is often short enough to turn up by chance, so its sentence is the evidence."""
    # Some stated offsets are a little off.
    places = [found.start() for found in re.finditer(re.escape(answer), paragraph)] or [stated_start]
    start = min(places, key=lambda place: abs(place - stated_start))
    first, last = max(start - _SENTENCE_REACH, 0), start + len(answer) + _SENTENCE_REACH
    for stop in _STOP.finditer(paragraph, first, start):
        first = stop.end()
    if closing := _STOP.search(paragraph, start + len(answer) - 1, last):
        last = closing.end()
    return paragraph[first:last]


def _load_squad(file: Path) -> DocumentSet:
    """Articles that share a title make one document."""
    paths: dict[str, str] = {}
    blocks: dict[str, list[str]] = {}
    questions = []
    for article in json.loads(file.read_bytes())["data"]:
        title = article["title"].replace("_", " ")
        path = paths.setdefault(title, f"{len(paths):04}.md")
        for paragraph in article["paragraphs"]:
            text = paragraph["context"]
            blocks.setdefault(path, [f"# {title}"]).append(text)
            for asked in paragraph["qas"]:
                for answer in asked["answers"][:1]:
                    sentence = _sentence_around(text, answer["text"].strip(), answer["answer_start"])
                    questions.append(Question(asked["question"].strip(), [sentence], path))
    documents = {path: "\n\n".join(dict.fromkeys(texts)) + "\n" for path, texts in blocks.items()}
    return DocumentSet(documents, seeded_sample(questions, _SQUAD_QUESTIONS))


class DocumentSource(NamedTuple):
    read: Callable[[Path], DocumentSet]
    location: str
    language: str
    target: float

    def load(self, data: Path) -> DocumentSet:
        return self.read(data / self.location)


DOCUMENT_SETS = {
    "chunking": DocumentSource(_load_chunking, "chunking", "en", 0.81),
    "korquad": DocumentSource(_load_squad, "korquad/KorQuAD_v1.0_dev.json", "ko", 0.96),
    "xquad-zh": DocumentSource(_load_squad, "xquad/xquad.zh.json", "zh", 0.97),
    "xquad-de": DocumentSource(_load_squad, "xquad/xquad.de.json", "de", 0.94),
    "xquad-th": DocumentSource(_load_squad, "xquad/xquad.th.json", "th", 0.88),
}
