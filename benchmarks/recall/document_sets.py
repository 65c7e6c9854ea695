"""Loads the sets whose questions are about documents."""

from __future__ import annotations

import csv
import json
import re
import tarfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.recall.code_set import load_code
from benchmarks.recall.measure import Question, seeded_sample

_SQUAD_QUESTIONS = 500
_MTRAG_QUESTIONS = 300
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


def unpacked(archive: Path) -> dict[str, str]:
    with tarfile.open(archive) as tar:
        return {member.name: file.read().decode() for member in tar if (file := tar.extractfile(member))}


def _records(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _pooled(titled_paragraphs: Iterable[tuple[str, str]]) -> tuple[dict[str, str], dict[str, str]]:
    """A document for each title, and each title's path. Paths are numbers, so they give nothing away."""
    blocks: dict[str, list[str]] = {}
    for title, paragraph in titled_paragraphs:
        blocks.setdefault(title, [f"# {title}"]).append(paragraph.strip())
    paths = {title: f"{number:04}.md" for number, title in enumerate(sorted(blocks))}
    return {path: "\n\n".join(dict.fromkeys(blocks[title])) + "\n" for title, path in paths.items()}, paths


def _load_helpdesk(language: str, folder: Path) -> DocumentSet:
    files = unpacked(folder / "helpdesk.tar.xz")
    prefix = f"{language}/"
    questions = [
        Question(
            row["question"], row["evidence"], row.get("path", ""), row["kind"], (*row.get("history", ()),)
        )
        for row in json.loads((folder / "questions.json").read_bytes())
        if row["corpus"] == language
    ]
    return DocumentSet(
        {path.removeprefix(prefix): files[path] for path in files if path.startswith(prefix)}, questions
    )


def _load_clapnq(archive: Path) -> DocumentSet:
    """The evidence is the sentences that the first annotator to choose any chose."""
    files = unpacked(archive)
    answered, rest = (
        _records(files[f"annotated_data/dev/clapnq_dev_{kind}.jsonl"])
        for kind in ("answerable", "unanswerable")
    )
    documents, paths = _pooled((p["title"], p["text"]) for row in answered + rest for p in row["passages"])
    questions = []
    for row in answered:
        passage, choices = (
            row["passages"][0],
            filter(None, (out["selected_sentences"] for out in row["output"])),
        )
        evidence = list(filter(None, map(str.strip, next(choices, []))))
        if evidence and all(sentence in passage["text"] for sentence in evidence):
            questions.append(Question(row["input"], evidence, paths[passage["title"]]))
    return DocumentSet(documents, questions)


def _load_hotpotqa(archive: Path) -> DocumentSet:
    rows = json.loads(unpacked(archive)["data/hotpotqa_train.json"])
    documents, paths = _pooled((title, "".join(parts)) for row in rows for title, parts in row["context"])
    questions = []
    for row in rows:
        articles, facts = dict(row["context"]), row["supporting_facts"]
        evidence = [articles[title][number].strip() for title, number in facts]
        questions.append(Question(row["question"].strip(), evidence, paths[facts[0][0]]))
    return DocumentSet(documents, questions)


def _load_mtrag(archive: Path) -> DocumentSet:
    """Each passage is a document. The questions are the follow-ups that have an answer."""
    files = unpacked(archive)
    tasks = _records(files["mtragun-human/generation_tasks/reference.jsonl"])
    rated = json.loads(files["mtrag-human/evaluations/reference_subset_with_human_evaluations.json"])
    passages = [*rated["documents"], *(passage for task in tasks for passage in task["contexts"])]
    texts = sorted({passage["text"].strip() for passage in passages})
    paths = {text: f"{number:04}.md" for number, text in enumerate(texts)}
    questions = []
    for task in tasks:
        *history, asked = (turn["text"] for turn in task["input"])
        evidence = list(dict.fromkeys(passage["text"].strip() for passage in task["contexts"]))
        if history and evidence and task["answerability"][0] in ("ANSWERABLE", "PARTIAL"):
            questions.append(Question(asked.strip(), evidence, paths[evidence[0]], history=tuple(history)))
    documents = {path: text + "\n" for text, path in paths.items()}
    return DocumentSet(documents, seeded_sample(questions, _MTRAG_QUESTIONS))


def _load_code(package: str, file: Path) -> DocumentSet:
    return DocumentSet(*load_code(package, file))


class DocumentSource(NamedTuple):
    read: Callable[[Path], DocumentSet]
    location: str
    max_tokens: int = 500
    # The set with which it is reported, if not alone.
    part_of: str = ""
    model: str = "english"
    is_fitted_on: bool = True

    def load(self, data: Path) -> DocumentSet:
        return self.read(data / self.location)


DOCUMENT_SETS = {
    "helpdesk-en": DocumentSource(partial(_load_helpdesk, "en"), "helpdesk", part_of="helpdesk"),
    "helpdesk-ko": DocumentSource(
        partial(_load_helpdesk, "ko"), "helpdesk", part_of="helpdesk", model="multilingual"
    ),
    "mtrag": DocumentSource(_load_mtrag, "mtrag/mtrag.tar.xz", 2000),
    "hotpotqa": DocumentSource(_load_hotpotqa, "hotpotqa/hotpotqa.tar.xz"),
    "clapnq": DocumentSource(_load_clapnq, "clapnq/clapnq.tar.xz"),
    "chunking": DocumentSource(_load_chunking, "chunking"),
    "korquad": DocumentSource(_load_squad, "korquad/KorQuAD_v1.0_dev.json", model="multilingual"),
    "xquad-zh": DocumentSource(_load_squad, "xquad/xquad.zh.json", model="multilingual"),
    "xquad-de": DocumentSource(_load_squad, "xquad/xquad.de.json", model="multilingual"),
    "xquad-th": DocumentSource(_load_squad, "xquad/xquad.th.json", model="multilingual"),
    **{
        f"code-{package}": DocumentSource(
            partial(_load_code, package), "code/questions.json", 1000, part_of="code", is_fitted_on=False
        )
        for package in ("httpx", "click")
    },
}


def family(name: str) -> str:
    """The languages of one set are alike, so the fit leaves them out together."""
    return name.partition("-")[0]
