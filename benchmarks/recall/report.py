"""Measures the chosen sets, and prints the tables."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import fmean

from benchmarks.processes import Served
from benchmarks.recall import confidence, conversations
from benchmarks.recall.collecting import Answer, collection_of
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, DocumentSet
from benchmarks.reporting import ABSENT, print_table, progress, some_of

# From a set's name, the server that measures it.
ServerFor = Callable[[str], AbstractContextManager[Served]]

_TARGETS = {
    "helpdesk": 0.54,
    "helpdesk: typo": 0.85,
    "helpdesk: steps": 0.85,
    "helpdesk: table": 0.95,
    "helpdesk: followup": 0.7,
    "mtrag": 0.76,
    "hotpotqa": 0.85,
    # These may not fall more than 0.01 under what release 0.1 finds.
    "clapnq": 0.932,
    "chunking": 0.828,
    "korquad": 0.967,
    "xquad-zh": 0.974,
    "xquad-de": 0.958,
    "xquad-th": 0.905,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds the question sets")
    sets = [*DOCUMENT_SETS, *CONVERSATION_SETS]
    parser.add_argument(
        "--sets", type=some_of(sets), default=sets, help=f"measure only these: {','.join(sets)}"
    )
    parser.add_argument("--no-confidence", action="store_true", help="leave out the tables of confidence")
    parser.add_argument("--no-compression", action="store_true", help="leave out the table of compression")


def print_all(server_for: ServerFor, arguments: argparse.Namespace, *, peers: bool) -> None:
    if names := [name for name in arguments.sets if name in DOCUMENT_SETS]:
        _print_documents(server_for, names, arguments, peers=peers)
    recalls, compressions = [], []
    for name in (name for name in arguments.sets if name in CONVERSATION_SETS):
        progress(f"Measuring {name}")
        loaded = CONVERSATION_SETS[name].load(arguments.data)
        with server_for(name) as served:
            recalls.append(conversations.recall_row(served, name, loaded, peers=peers))
            if not arguments.no_compression:
                compressions += conversations.compression_rows(served, name, loaded)
    if recalls:
        conversations.print_recall(recalls)
    if compressions:
        conversations.print_compression(compressions)


def _peer_recalls(data: DocumentSet, max_tokens: int) -> list[list[float]]:
    from benchmarks.recall.peers import stock_recalls, tuned_recalls

    return [peer(data, max_tokens) for peer in (stock_recalls, tuned_recalls)]


def _print_documents(
    server_for: ServerFor, names: list[str], arguments: argparse.Namespace, *, peers: bool
) -> None:
    whole, half = defaultdict[str, list[Answer]](list), defaultdict[str, list[Answer]](list)
    # By the name of a row, the recall of each question: the peers' and then Sheaf's.
    recalls: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for name in names:
        progress(f"Measuring {name}")
        source = DOCUMENT_SETS[name]
        data, row = source.load(arguments.data), source.part_of or name
        with server_for(name) as served:
            answers = _answers(served, data, source.max_tokens)
            if not arguments.no_confidence:
                half[row] += _answers(served, confidence.halved(data), source.max_tokens)
        whole[row] += answers
        beside = _peer_recalls(data, source.max_tokens) if peers else []
        for answer, *others in zip(answers, *beside, strict=True):
            kind = answer.question.kind and f"{row}: {answer.question.kind}"
            for each in filter(None, dict.fromkeys([row, name, kind]) if answer.question.evidence else ()):
                recalls[each].append((*others, answer.recall))
    print("Evidence recall in 500 tokens, and in 2,000 for mtrag\n")
    print_table(
        ["Set", "Questions", "LlamaIndex, stock", "LlamaIndex, tuned", "Sheaf", "Target", "Met"],
        [_recall_row(name, each) for name, each in recalls.items()],
    )
    if half:
        confidence.print_confidence(whole, half)


def _answers(served: Served, data: DocumentSet, max_tokens: int) -> list[Answer]:
    with collection_of(served, data.documents) as collection:
        return [collection.answer(question, max_tokens) for question in data.questions]


def _recall_row(name: str, recalls: list[tuple[float, ...]]) -> list[str]:
    means, target = [fmean(column) for column in zip(*recalls, strict=True)], _TARGETS.get(name)
    verdict = [str(target), "yes" if means[-1] >= target else "no"] if target else [ABSENT, ABSENT]
    return [
        name,
        str(len(recalls)),
        *[ABSENT] * (3 - len(means)),
        *(f"{mean:.3f}" for mean in means),
        *verdict,
    ]
